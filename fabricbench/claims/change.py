"""The claim that a change has made a fabric no slower."""

from dataclasses import replace

from fabricbench.claims.against import compare_targets
from fabricbench.claims.baseline import compare_with_baselines
from fabricbench.claims.bench import Fabric
from fabricbench.claims.comparing import compare_candidates
from fabricbench.claims.deciding import require_passed
from fabricbench.claims.reaching import reachable_part
from fabricbench.claims.walking import judge_walks
from fabricbench.errors import BadDeclaration, BadInput
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.connection import AgentConnection


def is_no_slower(fabric: Fabric) -> bool:
    """Compare the fabric with the old side or with baselines, or rank the candidates on it.

    This is the claim of a test marked `change`, which runs only when a change is judged.
    """
    bench = fabric.bench
    bench.note_a_claim()
    if not bench.plan.judges_a_change:
        raise BadDeclaration(
            "is_no_slower needs an old side: mark its test with pytest.mark.change"
        )
    workloads = [bench.run.registry.workload_of(metric) for metric in bench.workloads]
    walks = [workload.name for workload in workloads if workload.manner == "walk"]
    if walks and not (bench.is_brief and len(walks) == len(workloads)):
        raise BadDeclaration(f"{walks[0]} is a walk: give it a test of its own, marked `brief`")
    only_reaches = any(workload.manner == "reach" for workload in workloads)
    if only_reaches and not (len(workloads) == 1 and fabric.topology.reachability):
        raise BadDeclaration(
            "reachability needs a test of its own, and a topology that has `reachability`"
        )
    if bench.checks_reachability_of(fabric):
        fabric = reachable_part(fabric)
    _require_an_applied_change(bench.run)
    if only_reaches:
        return True
    if bench.plan.candidates:
        return compare_candidates(fabric)
    if bench.run.old:
        old = Side(bench.run.old, fabric.topology)
        checks = judge_walks(fabric, old, walks) if walks else compare_targets(fabric, old)
        return require_passed(bench, checks)
    return require_passed(bench, compare_with_baselines(fabric))


def _require_an_applied_change(run: Run) -> None:
    """Refuse to pass two sides that differ only in settings which neither of them was given."""
    if not run.old or run.plan.candidates or run.new.target == run.old.target:
        return
    if replace(run.new.target, sysctl=None) != replace(run.old.target, sysctl=None):
        return
    has_skipped_some = run.new.settings_not_applied or run.old.settings_not_applied
    if has_skipped_some and _applied_settings(run.new) == _applied_settings(run.old):
        raise BadInput(
            "all that --sysctl changes holds for the whole machine, so nothing was compared: "
            "add --kernel=$(uname -r), which applies it in a guest"
        )


def _applied_settings(connection: AgentConnection) -> dict[str, str | None]:
    lines = connection.target.sysctl.sysctl_lines() if connection.target.sysctl else []
    skipped = {line.number for line in connection.settings_not_applied}
    return {line.key: line.value for line in lines if line.number not in skipped}
