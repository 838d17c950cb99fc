"""Compare a new Open vSwitch, kernel, OVN, tune script or policy file with what is installed."""

import platform
from dataclasses import replace

from fabricbench.cli.arguments import RunParser
from fabricbench.cli.project import with_defaults
from fabricbench.cli.run import start
from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.prefix import prefix_or_installed
from fabricbench.host.programs import require
from fabricbench.model.changes import CHANGE_KINDS
from fabricbench.model.options import Options
from fabricbench.model.policies import POLICY_KINDS
from fabricbench.model.run_description import RunDescription
from fabricbench.plugin.revision_options import is_revision, read_repository
from fabricbench.plugin.sides import read_against
from fabricbench.revisions.repository import SCHEME

_DAEMONS = {"ovs": "ovs-vswitchd", "ovn": "ovn-northd"}


def main(arguments: list[str]) -> int:
    return start(describe(arguments))


def describe(arguments: list[str]) -> RunDescription:
    """Return the run that `fabricbench gate` makes of its arguments and the project's file."""
    parser = RunParser(
        "gate",
        __doc__,
        "It runs the tests that such a change can affect, unless -k or a path selects others. "
        "The old side of a revision is its merge base with the main branch. Other arguments are "
        "pytest's, and fabricbench.toml has defaults. The exit status is 0 if all is no worse.",
    )
    _, typed = parser.parse_run(arguments)
    run = with_defaults(typed)
    against = list(run.options.against)
    for kind in _changes_without_old_side(typed.options, run.options):
        against.append(f"{kind}={_usual_old_side(kind, run.options)}")
    if not against:
        raise BadInput(
            "gate needs a change: give --ovs, --kernel, --ovn, --tune, --sysctl, --nftables, "
            "--iptables or --against self, here or in fabricbench.toml"
        )
    run = run.with_options(against=tuple(against), gate=True)
    return replace(run, selects_by_change=True, stops_at_failure=True)


def _changes_without_old_side(typed: Options, with_project: Options) -> list[str]:
    """Return the changes for which the gate must choose the old side itself."""
    if typed.against:
        return []
    # The file's `against` covers the file's changes. It knows nothing of one that is typed, which
    # both sides would then get.
    changes = typed if with_project.against else with_project
    old_parts = read_against(with_project.against)
    return [
        kind
        for kind in (*CHANGE_KINDS, *POLICY_KINDS)
        if getattr(changes, kind) is not None and kind not in old_parts
    ]


def _usual_old_side(kind: str, options: Options) -> str:
    """Return a revision's merge base, or else what this machine runs without the change."""
    new_side = getattr(options, kind)
    if is_revision(kind, new_side):
        return SCHEME + read_repository(options).merge_base(new_side.removeprefix(SCHEME))
    if kind in ("tune", *POLICY_KINDS):
        return "none"
    if kind == "kernel":
        return platform.release()
    try:
        return str(prefix_or_installed(kind, None, lambda: require(_DAEMONS[kind])).path)
    except MissingPrerequisite as error:
        raise BadInput(f"there is nothing to compare with: {error}, or give --against") from None
