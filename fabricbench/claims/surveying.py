"""Measure every workload of a fabric that may not carry them all, and hold some to floors."""

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.figures import measure, uphold
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic
from fabricbench.model.limits import Limits, floor_key
from fabricbench.model.workloads import Direction, Load
from fabricbench.report import wording

_BUILDS, _BUILDS_IF_UNBROKEN = 6, 3  # each of those takes up to ten seconds


def builds_for(fabric: Fabric, load: Load) -> int:
    """Of a run that is stored, or compared with one."""
    traffic = fabric.bench.run.registry.workloads[load.workload].traffic
    return _BUILDS_IF_UNBROKEN if traffic and traffic.is_unbroken else _BUILDS


def carries_its_workloads(fabric: Fabric, direction: Direction, limits: Limits) -> bool:
    """Each metric that has a floor in `limits` is judged, and the others are only recorded."""
    bench, workloads = fabric.bench, fabric.bench.run.registry.workloads
    if bench.proves_traffic_only:
        return uphold(bench, bench.decide([]))
    loads = [
        measure(fabric, name, direction).load("quiet")
        for name in bench.workloads
        if workloads[name].has_directions or direction == "forward"
    ]
    bench.note_a_claim()
    pending = [
        PendingCheck(
            "floor",
            fabric.name,
            metric,
            load,
            fabric.side,
            limit,
            at_most=not metric.higher_is_better,
        )
        for load in loads
        for metric in workloads[load.workload].metrics
        if not metric.base and (limit := limits.get(floor_key(metric, offloads=True))) is not None
    ]
    bench.sampler.forgives = True
    for builds in sorted({builds_for(fabric, load) for load in loads}):
        wanted = [[(fabric.side, k)] for k in loads if builds_for(fabric, k) >= builds]
        bench.sampler.sample_until(builds, wanted, bench.on_round, is_wide=True)
    judged = {each.load for each in pending}
    others = [(fabric.side, load) for load in loads if load not in judged]
    record(bench.run, bench.test, bench.sampler, others, checks=[])
    dead = {k: symptom for k in loads if (symptom := bench.sampler.dead.get((fabric.side, k)))}
    if loads and len(dead) == len(loads):
        raise DeadTraffic(dead[loads[0]])
    for load, symptom in dead.items():
        what = wording.of_load(load, load.workload)
        bench.run.results.note(f"{fabric.name} does not carry {what}: {symptom}.")
    if not pending:
        bench.run.results.note(
            f"No metric of this run has a floor on {fabric.name}. A pass there means only that "
            "the traffic got through: --baseline or --against judges its speed."
        )
    return uphold(bench, bench.decide(pending) if pending else [])
