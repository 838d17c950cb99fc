"""The claim that a change has made a fabric no slower."""

from fabricbench.claims.against import compare_targets
from fabricbench.claims.baseline import compare_with_baselines
from fabricbench.claims.bench import Fabric
from fabricbench.claims.comparing import compare_candidates
from fabricbench.claims.deciding import require_passed
from fabricbench.claims.walking import judge_walks
from fabricbench.errors import BadDeclaration
from fabricbench.sampling.protocol import Side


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
    if bench.plan.candidates:
        return compare_candidates(fabric)
    if bench.run.old:
        old = Side(bench.run.old, fabric.topology)
        checks = judge_walks(fabric, old, walks) if walks else compare_targets(fabric, old)
        return require_passed(bench, checks)
    return require_passed(bench, compare_with_baselines(fabric))
