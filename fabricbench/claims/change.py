"""Did a change make a fabric slower? Compare it with another target, or with stored runs."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from fabricbench.claims.against import compare_targets
from fabricbench.claims.baseline import compare_with_baselines
from fabricbench.claims.bench import Fabric
from fabricbench.claims.comparing import compare_candidates
from fabricbench.claims.deciding import require_passed
from fabricbench.claims.figures import measure
from fabricbench.errors import BadDeclaration
from fabricbench.model.workloads import Direction, Load, Workload
from fabricbench.sampling.protocol import Side


def is_no_slower(fabric: Fabric) -> bool:
    """The claim of a test marked `change`, which runs only when a change is judged."""
    bench, run = fabric.bench, fabric.bench.run
    loads = [
        load
        for metric in bench.workloads
        for load in sorted(_loads(fabric, metric), key=attrgetter("ip", "form"))
    ]
    bench.note_a_claim()
    if not bench.plan.judges_a_change:
        raise BadDeclaration(
            "is_no_slower needs an old side: mark its test with pytest.mark.change"
        )
    if bench.plan.candidates:
        return compare_candidates(fabric, loads)
    if run.reference:
        theirs = Side(run.reference, fabric.topology)
        return require_passed(bench, compare_targets(fabric, theirs, loads))
    return require_passed(bench, compare_with_baselines(fabric, loads))


def _loads(fabric: Fabric, metric: str) -> Iterator[Load]:
    plan, workload = fabric.bench.plan, fabric.bench.run.registry.workload_of(metric)
    for direction in _directions(fabric, workload):
        figure = measure(fabric, metric, direction)
        if not plan.reference:
            yield figure.load("quiet")
            continue
        forms = workload.paired_forms[: 1 if fabric.bench.is_brief else None]
        loads = list(map(figure.load, forms))
        if 4 in plan.families:
            yield from loads
            loads = loads[:1] if workload.repeats_on_ipv6 else []
        if 6 in plan.families and workload.traffic:
            yield from (replace(load, ip=6) for load in loads)
        elif 4 not in plan.families and workload.manner != "in_turns":  # it has no family
            yield from loads


def _directions(fabric: Fabric, workload: Workload) -> list[Direction]:
    plan, topology = fabric.bench.plan, fabric.topology
    if not workload.has_directions:
        return topology.directions(["forward"]) if workload.traffic else ["forward"]
    # Floors, whose figures a baseline holds, go only forward along named paths.
    is_narrow = plan.baselines and topology.paths
    return topology.directions(["forward"] if is_narrow else plan.directions)
