"""Measure every workload of a fabric that may not carry them all, and hold some to floors."""

import math
from collections.abc import Sequence
from contextlib import suppress

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import decide, require_passed
from fabricbench.claims.figures import measure
from fabricbench.claims.goals import goal_of
from fabricbench.claims.pilot import never_carried, require_traffic
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic, OutOfTime
from fabricbench.model.limits import Limits, floor_key
from fabricbench.model.notes import LoadNotCarried, NoMinimum
from fabricbench.model.workloads import Direction, Load
from fabricbench.sampling.protocol import Cell, Protocol
from fabricbench.sampling.sampler import Goal
from fabricbench.sampling.timings import CHART_BUILDS, VISITS, VISITS_IF_UNBROKEN
from fabricbench.stats.sequential import Judgement, Looks, Prior, estimate

_STEADY = 0.01  # a mean's standard error, at which the drift between runs is nearly all the doubt


def survey(fabric: Fabric, loads: Sequence[Load]) -> Protocol:
    """A short flow gets more builds while they disagree. This never looks at a limit."""
    bench = fabric.bench

    def length(load: Load) -> int:
        workload = bench.workload(load)
        if workload.is_gross:
            return 2 + (workload.manner == "idle")
        return bool(traffic.amount) + traffic.is_unbroken if (traffic := workload.traffic) else 0

    def steadiness(cell: Cell) -> Judgement:
        metric, readings = bench.workload(cell[1]).metrics[0], samples.readings(cell)
        if cell in samples.deaths or length(cell[1]):
            return Judgement("pass")
        found = estimate([math.log(k.values[metric.name] + metric.base) for k in readings], Prior())
        return Judgement("inconclusive" if found.error > _STEADY else "pass", count=found.count)

    protocol = bench.protocol(sorted(loads, key=length), [fabric.side])
    samples, cells = bench.run.samples[protocol], [(fabric.side, load) for load in loads]
    bench.sampler.collect(protocol, cells, VISITS_IF_UNBROKEN)
    questions = {cell: [cell] for cell in cells if length(cell[1]) < 2}
    with suppress(OutOfTime):
        bench.sampler.sample_until(protocol, Goal(Looks.between(*VISITS)), questions, steadiness)
    return protocol


def carries_its_workloads(fabric: Fabric, direction: Direction, limits: Limits) -> bool:
    """Each metric that has a floor in `limits` is judged, and the others are only recorded."""
    bench, workloads = fabric.bench, fabric.bench.run.registry.workloads
    loads = [
        measure(fabric, name, direction).load("quiet")
        for name in bench.workloads
        if workloads[name].has_directions or direction == "forward"
    ]
    bench.note_a_claim()
    if bench.proves_traffic_only:
        bench.check_traffic()
        return True
    prior = Prior(least=bench.timings.least_deviation)
    pending = [
        PendingCheck(
            "floor",
            fabric.name,
            k,
            limit,
            prior,
            ((fabric.side, load),),
            (),
            not k.higher_is_better,
        )
        for load in loads
        for k in workloads[load.workload].metrics
        if not k.base and (limit := limits.get(floor_key(k, offloads=True))) is not None
    ]
    dead = never_carried(bench, loads, [fabric.side])
    carried = [load for load in loads if load not in dead]
    if loads:
        require_traffic(bench, carried, dead)
    protocol = survey(fabric, carried)
    samples = bench.run.samples[protocol]
    record(bench, samples, [(fabric.side, load) for load in loads])
    if samples.deaths:
        raise DeadTraffic(next(iter(samples.deaths.values())))
    for check in pending:
        if check.load in dead:
            raise dead[check.load].as_error(check.load)
    for load, why in dead.items():
        bench.run.results.add_note(LoadNotCarried(fabric.name, load, why.reason, why.symptom))
    if not pending:
        bench.run.results.add_note(NoMinimum(fabric.name))
        return True
    goal = goal_of(bench, protocol, CHART_BUILDS)
    return require_passed(bench, decide(bench, protocol, pending, goal))
