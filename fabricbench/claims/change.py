"""The claim that a change has made a fabric no slower."""

from fabricbench.claims.against import compare_targets
from fabricbench.claims.baseline import compare_with_baselines
from fabricbench.claims.bench import Fabric
from fabricbench.claims.comparing import compare_candidates
from fabricbench.claims.deciding import require_passed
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
    for metric in bench.workloads:
        bench.run.registry.workload_of(metric)  # which refuses one that is unknown
    if bench.plan.candidates:
        return compare_candidates(fabric)
    if bench.run.old:
        old = Side(bench.run.old, fabric.topology)
        return require_passed(bench, compare_targets(fabric, old))
    return require_passed(bench, compare_with_baselines(fabric))
