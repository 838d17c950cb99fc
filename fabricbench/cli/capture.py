"""Save a host's Open vSwitch, its rules and OVN's northbound database. It changes nothing."""

from argparse import Namespace
from collections.abc import Collection
from functools import partial
from itertools import groupby

from fabricbench.agent.existing.login import command_at
from fabricbench.cli.arguments import Parser
from fabricbench.errors import BadInput, FabricError
from fabricbench.formatting import counted, some
from fabricbench.host.programs import output_of
from fabricbench.model.captured import Key
from fabricbench.model.existing import End
from fabricbench.plugin.between import read_end
from fabricbench.plugin.option_values import read_new_file
from fabricbench.replay.archive import write_archive
from fabricbench.replay.capture import Capture

_TLS_OPTIONS = ("--private-key", "--certificate", "--ca-cert")
_MOST_NAMES = 20


def main(arguments: list[str]) -> int:
    parsed = _parser().parse_args(arguments)
    tls = _tls_options(parsed)
    path = read_new_file("FILE", parsed.file)
    host = None if parsed.host is None else read_end("--host", parsed.host.strip())
    if host and host.scheme == "netns":
        raise BadInput("--host takes ssh:// or docker://")

    capture = Capture(partial(_output_at, host, parsed.sudo))
    capture.take_switch()
    has_database = capture.take_northbound(parsed.northbound, is_local=not host, tls=tls)
    write_archive(path, capture.files, capture.withheld)

    dumps = [content for name, content in capture.files.items() if name.endswith(".flows")]
    flow_count = sum(dump.count(b"actions=") for dump in dumps)
    contents = f"{counted(len(dumps), 'bridge')}, {flow_count:,} flows"
    if has_database:
        contents += ", and OVN's northbound database"
    print(f"Wrote {path}: {contents}")
    _print_withheld_keys(capture.withheld)
    if capture.runs_ovn and not has_database:
        print(
            "This host runs OVN, but reaches no northbound database: add --northbound. Without "
            "one, its flows are replayed with no ovn-controller."
        )
    return 0


def _parser() -> Parser:
    parser = Parser("capture", __doc__, "Then give the file to `fabricbench gate --replay`.")
    parser.add_argument("file", help="the archive to write, such as host.tar")
    parser.add_argument("--host", metavar="URL", help="ssh://user@host or docker://name")
    parser.add_argument("--sudo", action="store_true", help="run the tools there with sudo")
    parser.add_argument(
        "--northbound",
        metavar="DB",
        help="unix:SOCKET, tcp:IP:PORT or ssl:IP:PORT there, or a file here",
    )
    for option in _TLS_OPTIONS:
        parser.add_argument(option, dest=option, metavar="PEM", help="a file there, for ssl:")
    return parser


def _output_at(host: End | None, with_sudo: bool, command: list[str]) -> bytes:
    """Run a command on that host, or on this one, and return what it prints."""
    if with_sudo:
        command = ["sudo", "-n", *command]
    try:
        return output_of(*(command_at(host, command) if host else command))
    except FabricError as error:
        message = f"{host or 'this host'} cannot be read: {error}"
        if "(Permission denied)" in str(error):  # as Open vSwitch's tools put it
            message += "; it takes root, or --sudo"
        raise FabricError(message) from None


def _tls_options(parsed: Namespace) -> list[str]:
    """Return the options for ovsdb-client, which needs all three for an `ssl:` remote."""
    files = {option: vars(parsed)[option] for option in _TLS_OPTIONS}
    missing = [option for option, file in files.items() if not file]
    if missing and (parsed.northbound or "").startswith("ssl:"):
        raise BadInput(
            f"--northbound={parsed.northbound} also needs {', '.join(missing)}: the files on the "
            "host that ovn-nbctl takes for it"
        )
    return [f"{option}={file}" for option, file in files.items() if file]


def _print_withheld_keys(withheld: Collection[Key]) -> None:
    """List, by column, the keys whose values were left out since they could be secrets."""
    if withheld:
        print("It has no value of these keys, which its manifest.json lists too:")
    for (table, column), keys in groupby(sorted(withheld), lambda key: (key.table, key.column)):
        print(f"  {table} {column}: {some([key.name for key in keys], _MOST_NAMES)}")
