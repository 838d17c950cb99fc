"""Save a host's Open vSwitch, its rules and OVN's northbound database. It changes nothing."""

from argparse import Namespace
from collections.abc import Collection
from itertools import groupby

from fabricbench.agent.existing.login import command_at
from fabricbench.cli.arguments import Parser
from fabricbench.errors import BadInput, FabricError
from fabricbench.host.programs import output_of
from fabricbench.model.captured import Key
from fabricbench.plugin.between import read_end
from fabricbench.plugin.option_values import read_new_file
from fabricbench.replay.archive import write_archive
from fabricbench.replay.capture import Capture
from fabricbench.report.wording import some

_OF_TLS = ("--private-key", "--certificate", "--ca-cert")
_MOST_NAMES = 20


def main(arguments: list[str]) -> int:
    parser = Parser("capture", __doc__, "Then give the file to `fabricbench gate --replay`.")
    parser.add_argument("file", help="the archive to write, such as host.tar")
    parser.add_argument("--host", metavar="URL", help="ssh://user@host or docker://name")
    parser.add_argument("--sudo", action="store_true", help="run the tools there with sudo")
    parser.add_argument(
        "--northbound",
        metavar="DB",
        help="unix:SOCKET, tcp:IP:PORT or ssl:IP:PORT there, or a file here",
    )
    for option in _OF_TLS:
        parser.add_argument(option, dest=option, metavar="PEM", help="a file there, for ssl:")
    given = parser.parse_args(arguments)
    tls = _tls_options(given)
    path = read_new_file("FILE", given.file)
    end = None if given.host is None else read_end("--host", given.host.strip())
    if end and end.scheme == "netns":
        raise BadInput("--host takes ssh:// or docker://")

    def ask(argv: list[str]) -> bytes:
        command = ["sudo", "-n"] * given.sudo + argv
        try:
            return output_of(*(command_at(end, command) if end else command))
        except FabricError as error:
            advice = "; it takes root, or --sudo" * ("(Permission denied)" in str(error))
            raise FabricError(f"{end or 'this host'} cannot be read: {error}{advice}") from None

    capture = Capture(ask)
    capture.take_switch()
    has_database = capture.take_northbound(given.northbound, is_local=not end, tls=tls)
    write_archive(path, capture.files, capture.withheld)
    flows = [own.count(b"actions=") for k, own in capture.files.items() if k.endswith(".flows")]
    print(
        f"Wrote {path}: {len(flows)} bridge{'s' * (len(flows) > 1)}, {sum(flows):,} flows"
        + ", and OVN's northbound database" * has_database
    )
    _list_by_column(capture.withheld)
    if capture.runs_ovn and not has_database:
        print(
            "This host runs OVN, but reaches no northbound database: add --northbound. Without "
            "one, its flows are replayed with no ovn-controller."
        )
    return 0


def _tls_options(given: Namespace) -> list[str]:
    """Return the options for ovsdb-client, which needs all three for an `ssl:` remote."""
    files = {option: vars(given)[option] for option in _OF_TLS}
    missing = [option for option, file in files.items() if not file]
    if missing and (given.northbound or "").startswith("ssl:"):
        raise BadInput(
            f"--northbound={given.northbound} also needs {', '.join(missing)}: the files on the "
            "host that ovn-nbctl takes for it"
        )
    return [f"{option}={file}" for option, file in files.items() if file]


def _list_by_column(withheld: Collection[Key]) -> None:
    if withheld:
        print("It has no value of these keys, which its manifest.json lists too:")
    for (table, column), keys in groupby(sorted(withheld), lambda key: (key.table, key.column)):
        print(f"  {table} {column}: {some([key.name for key in keys], _MOST_NAMES)}")
