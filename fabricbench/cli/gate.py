"""Compare a new Open vSwitch, kernel, OVN or tune script with what is installed."""

import platform

from fabricbench.cli import run
from fabricbench.cli.arguments import Parser, has_selection
from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.prefix import given_or_installed
from fabricbench.host.programs import require

# Whose tests a change can affect, by their marker `upgrade`.
_PARTS = {"ovs": ["ovs"], "ovn": ["ovn"], "kernel": ["ovs", "kernel"], "tune": ["ovs", "kernel"]}
_DAEMONS = {"ovs": "ovs-vswitchd", "ovn": "ovn-northd"}


def main(arguments: list[str]) -> int:
    parser = Parser(
        "gate",
        __doc__,
        "It runs the tests that such a change can affect, unless -k or a path selects others. "
        "Other arguments are those of `fabricbench run`. The exit status is 0 if all is no worse.",
    )
    parser.add_argument("--ovs", metavar="PREFIX")
    parser.add_argument("--ovn", metavar="PREFIX")
    parser.add_argument("--kernel", help="a package, build tree or installed version")
    parser.add_argument("--tune", metavar="SCRIPT")
    parser.add_argument("--replay", metavar="PATH", help="gate a twin of your own host")
    parser.add_argument(
        "--against", action="append", default=[], metavar="KEY=VALUE", help="another reference"
    )
    parser.add_argument(
        "--soak", metavar="TIME", help="also runs all workloads on the loaded switch"
    )
    given = vars(parser.parse_known_args(arguments)[0])
    named = {each.partition("=")[0].strip().lower() for each in given["against"]}
    changed = [key for key in _PARTS if (key in named if named else given[key] is not None)]
    if not (changed or named):
        raise BadInput("gate needs a change: give --ovs, --kernel, --ovn, --tune or --against self")
    against = [] if named else [f"--against={key}={_installed(key)}" for key in changed]
    parts = dict.fromkeys(part for key in changed or ["tune"] for part in _PARTS[key])
    parts |= {"soak": None} if given["soak"] and "ovs" in parts else {}
    tests = " or ".join(f"upgrade(of='{each}')" for each in parts)
    tests = tests if given["replay"] is None else "replay"
    selection = [] if has_selection(arguments) else ["-m", tests]
    return run.main([*arguments, *against, *selection, "--gate"])


def _installed(key: str) -> str:
    if key not in _DAEMONS:
        return platform.release() if key == "kernel" else "none"
    try:
        return str(given_or_installed(key, None, lambda: require(_DAEMONS[key])).path)
    except MissingPrerequisite as error:
        raise BadInput(f"there is nothing to compare with: {error}, or give --against") from None
