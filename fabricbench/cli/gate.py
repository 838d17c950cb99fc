"""Compare a new Open vSwitch, kernel, OVN or tune script with what is installed."""

import platform
from argparse import Namespace
from collections.abc import Sequence

from fabricbench.cli import run
from fabricbench.cli.arguments import Parser, has_selection
from fabricbench.cli.project import with_defaults
from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.prefix import given_or_installed
from fabricbench.host.programs import require
from fabricbench.plugin import revision_options
from fabricbench.revisions.repository import SCHEME

# Whose tests a change can affect, by their marker `upgrade`.
_PARTS = {"ovs": ["ovs"], "ovn": ["ovn"], "kernel": ["ovs", "kernel"], "tune": ["ovs", "kernel"]}
_DAEMONS = {"ovs": "ovs-vswitchd", "ovn": "ovn-northd"}


def main(arguments: list[str]) -> int:
    parser = Parser(
        "gate",
        __doc__,
        "It runs the tests that such a change can affect, unless -k or a path selects others. "
        "Other arguments are those of `fabricbench run`, and fabricbench.toml has defaults. The "
        "exit status is 0 if all is no worse.",
    )
    for each in ("--ovs", "--ovn"):
        parser.add_argument(each, help="a prefix, packages, a build tree or git:REVISION")
    parser.add_argument("--kernel", help="those, or an installed version")
    parser.add_argument("--tune", metavar="SCRIPT")
    parser.add_argument("--replay", metavar="PATH", help="gate a twin of your own host")
    parser.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="the old side; a revision's is its merge base with the main branch",
    )
    for option, (name, about) in revision_options.OPTIONS.items():
        parser.add_argument(option, metavar=name, help=about)
    parser.add_argument(
        "--soak", metavar="TIME", help="also runs all workloads on the loaded switch"
    )
    parser.add_argument(
        "--skip-if-same",
        action="store_true",
        help="exit with 0 if both sides hold the same programs, as after a change to the docs",
    )
    typed, arguments = parser.parse_known_args(arguments)[0], with_defaults(arguments)
    given = parser.parse_known_args(arguments)[0]
    named = {each.partition("=")[0].strip().lower() for each in given.against}
    # The file's reference knows nothing of a change that is typed, which both sides would get.
    changing = typed if named else given
    others = [k for k in _PARTS if getattr(changing, k) is not None and not typed.against]
    changed = [each for each in _PARTS if each in named or each in others]
    if not (changed or named):
        raise BadInput(
            "gate needs a change: give --ovs, --kernel, --ovn, --tune or --against self, here or "
            "in fabricbench.toml"
        )
    against = [f"--against={key}={_reference(key, given)}" for key in others if key not in named]
    selection = [] if has_selection(arguments) else usual_selection(changed or ["tune"], arguments)
    return run.main([*arguments, *against, *selection, "--gate"])


def usual_selection(changed: Sequence[str], arguments: Sequence[str]) -> list[str]:
    options = {each.partition("=")[0] for each in arguments}
    parts = dict.fromkeys(part for key in changed for part in _PARTS[key])
    parts |= {"soak": None} if "--soak" in options and "ovs" in parts else {}
    tests = " or ".join(f"upgrade(of='{each}')" for each in parts)
    return ["-m", "replay" if "--replay" in options else tests]


def _reference(key: str, given: Namespace) -> str:
    if revision_options.is_revision(key, text := getattr(given, key)):
        repository = revision_options.read_repository(given)
        return SCHEME + repository.merge_base(text.removeprefix(SCHEME))
    if key not in _DAEMONS:
        return platform.release() if key == "kernel" else "none"
    try:
        return str(given_or_installed(key, None, lambda: require(_DAEMONS[key])).path)
    except MissingPrerequisite as error:
        raise BadInput(f"there is nothing to compare with: {error}, or give --against") from None
