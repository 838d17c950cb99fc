"""Measure every workload of a fabric that may not carry them all, and hold some to floors."""

import math
import statistics
from contextlib import suppress

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.figures import measure, uphold
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic, OutOfTime
from fabricbench.model.limits import Limits, floor_key
from fabricbench.model.workloads import Direction, Load
from fabricbench.report import wording

_BUILDS, _BUILDS_IF_UNBROKEN = 6, 3  # each of those takes up to ten seconds
_FURTHER_BUILDS = (9, 13, 17, 24)
_STEADY = 0.01  # a mean's standard error, at which the drift between runs is nearly all the doubt


def builds_for(fabric: Fabric, load: Load) -> int:
    """Of a run that is stored, or compared with one."""
    traffic = fabric.bench.run.registry.workloads[load.workload].traffic
    return _BUILDS_IF_UNBROKEN if traffic and traffic.is_unbroken else _BUILDS


def sample_until_steady(fabric: Fabric, loads: list[Load]) -> dict[Load, int]:
    """The builds that each load gets. A short flow has more while its builds disagree.

    This never looks at a limit or a baseline, so the verdict still has one look.
    """
    bench, sampler, side = fabric.bench, fabric.bench.sampler, fabric.side
    workloads = bench.run.registry.workloads

    def sample(chosen: list[Load], builds: int) -> None:
        sampler.sample_until(builds, [[(side, k)] for k in chosen], bench.on_round, is_wide=True)

    def is_unsteady(load: Load) -> bool:
        workload, readings = workloads[load.workload], sampler.readings(side, load)
        if len(readings) < _BUILDS or (workload.traffic and workload.traffic.amount):
            return False
        metric = workload.metrics[0]
        logs = [math.log(each.values[metric.name] + metric.base) for each in readings]
        return statistics.stdev(logs) > _STEADY * math.sqrt(len(logs))

    with suppress(OutOfTime):
        sample([k for k in loads if builds_for(fabric, k) == _BUILDS], _BUILDS)
        for builds in _FURTHER_BUILDS:
            bench.run.budget.require_spare(_BUILDS * sampler.last_round_seconds)
            sample([k for k in loads if is_unsteady(k)], builds)
    return {k: max(builds_for(fabric, k), len(sampler.readings(side, k))) for k in loads}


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
    sample_until_steady(fabric, loads)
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
