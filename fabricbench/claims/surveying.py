"""Measure every workload of a fabric that may not carry them all, and hold some to minimums."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import decide, require_passed
from fabricbench.claims.figures import measure
from fabricbench.claims.goals import goal_of
from fabricbench.claims.preflight import never_carried, require_traffic
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic, OutOfTime
from fabricbench.model.limits import Limits, floor_key
from fabricbench.model.notes import LoadNotCarried, NoMinimum
from fabricbench.model.workloads import Direction, Load
from fabricbench.sampling.protocol import Protocol
from fabricbench.sampling.questions import Goal, Question
from fabricbench.schedule.making import visits
from fabricbench.schedule.repeats import FOR_A_CHART
from fabricbench.stats.sequential import Judgement, Looks, Prior, estimate

# At this standard error of a mean, the drift between runs is nearly all of the doubt.
_ERROR_IF_STEADY = 0.01


def carries_its_workloads(fabric: Fabric, direction: Direction, limits: Limits) -> bool:
    """Judge each metric that has a minimum in `limits`, and only record the others."""
    bench = fabric.bench
    figures = (measure(fabric, metric, direction) for metric in bench.workloads)
    loads = [
        figure.load("quiet")
        for figure in figures
        if figure.workload.has_directions or direction == "forward"
    ]
    bench.note_a_claim()
    if bench.proves_traffic_only:
        bench.check_traffic()
        return True

    uncarried = never_carried(bench, loads, [fabric.side])
    carried = [load for load in loads if load not in uncarried]
    if loads:
        require_traffic(bench, carried, uncarried)
    protocol = survey(fabric, carried)
    samples = bench.run.samples[protocol]
    record(bench, samples, [(fabric.side, load) for load in loads])
    if samples.deaths:
        raise DeadTraffic(next(iter(samples.deaths.values())))

    pending = list(_minimums(fabric, loads, limits))
    for check in pending:
        if check.load in uncarried:
            raise uncarried[check.load].as_error(check.load)
    for load, why in uncarried.items():
        bench.run.results.add_note(LoadNotCarried(fabric.name, load, why.reason, why.symptom))
    if not pending:
        bench.run.results.add_note(NoMinimum(fabric.name))
        return True
    goals = dict.fromkeys(pending, goal_of(bench, protocol, FOR_A_CHART))
    return require_passed(bench, decide(bench, protocol, goals))


def survey(fabric: Fabric, loads: Sequence[Load]) -> Protocol:
    """Visit a fabric with these loads as the schedule says, and return the visits' protocol.

    A short flow gets more repeats while they disagree. This never looks at a limit.
    """
    bench = fabric.bench
    phase = visits({load: bench.workload(load) for load in loads})
    protocol = bench.protocol([scheduled.load for scheduled in phase.loads], [fabric.side])
    fewest = min((scheduled.repeats.least for scheduled in phase.loads), default=0)
    bench.sampler.collect(protocol, [(fabric.side, load) for load in loads], fewest)
    questions = [
        Question(
            [(fabric.side, scheduled.load)],
            Goal(Looks.between(*scheduled.repeats)),
            partial(_judge_steadiness, fabric, protocol, scheduled.load),
        )
        for scheduled in phase.loads
    ]
    with suppress(OutOfTime):  # each load has enough repeats to be judged by now
        bench.sampler.sample_until(protocol, questions)
    return protocol


def _judge_steadiness(fabric: Fabric, protocol: Protocol, load: Load) -> Judgement:
    """Pass a load that has died, or whose mean further repeats would hardly improve."""
    samples = fabric.bench.run.samples[protocol]
    if (fabric.side, load) in samples.deaths:
        return Judgement("pass")
    metric = fabric.bench.workload(load).metrics[0]
    values = [reading.values[metric.name] for reading in samples.readings((fabric.side, load))]
    mean = estimate([math.log(value + metric.base) for value in values], Prior())
    return Judgement("inconclusive" if mean.error > _ERROR_IF_STEADY else "pass", count=mean.count)


def _minimums(fabric: Fabric, loads: Sequence[Load], limits: Limits) -> Iterator[PendingCheck]:
    """Yield a check for each metric of these loads that has a minimum. A cost has none."""
    prior = Prior(least=fabric.bench.timings.least_deviation)
    for load in loads:
        for metric in fabric.bench.workload(load).metrics:
            if metric.base or metric.is_exact:
                continue
            limit = limits.get(floor_key(metric, offloads=True))
            if limit is not None:
                cells = ((fabric.side, load),)
                at_most = not metric.higher_is_better
                yield PendingCheck("floor", fabric.name, metric, limit, prior, cells, (), at_most)
