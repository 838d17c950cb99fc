"""Record a soak as it goes, and judge each quarter against the reference and against the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, pairwise

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import note_what_was_held
from fabricbench.errors import DeadTraffic
from fabricbench.formatting import duration
from fabricbench.model import verdicts
from fabricbench.model.bundled_workloads import DAEMON_MEMORY, SOAK_WORKLOADS, WORKLOADS
from fabricbench.model.results import Check, Coverage, LoadMetric, Series, Soak, SoakFigure
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import CPU_CALIBRATION, Load, Metric, Reading, Stage
from fabricbench.sampling.protocol import Readings, Side
from fabricbench.sampling.soak import Period, soak
from fabricbench.stats.sequential import FALSE_ALARM, WRONG_PASS, Estimate, Prior

_MEMORY = Load("idle_cpu", "quiet")
_QUARTERS = 4
_LEAST_DEVIATION = 0.03  # between pairs of builds
_DRIFT = 0.07  # of the machine over a soak, once corrected for the core's speed
_DEGREES = 7  # a quarter may have two periods, which are taken to agree as builds do


def judge_soak(
    fabric: Fabric,
    theirs: Side,
    noise: Mapping[PendingCheck, Estimate],
    idle: Sequence[Load],
    share: float,
    coverage: Coverage,
) -> list[Check]:
    """`noise` is that of the checks on new builds. One pair cannot show how builds differ."""
    bench = fabric.bench
    deviations = {
        (k.load, k.metric): found.deviation
        for k, found in noise.items()
        if k.metric.name in SOAK_WORKLOADS
        and (k.load.form, k.load.ip) == ("quiet", bench.plan.families[0])
    }
    if not deviations:
        raise DeadTraffic("the old side carries none of the workloads that a soak would send")
    bench.run.budget.require(bench.plan.soak_seconds)
    periods = _run(fabric, theirs, [*(load for load, _ in deviations), *idle], coverage)
    rounds = [_with_memory(each) for each in periods]
    edges = (len(rounds) * n // _QUARTERS for n in range(_QUARTERS + 1))
    quarters = [rounds[first:last] for first, last in pairwise(edges)]
    deviations[_MEMORY, DAEMON_MEMORY] = 0
    risks = WRONG_PASS, FALSE_ALARM * share / (bench.run.tests * 2 * _QUARTERS * len(deviations))

    def worst(check: PendingCheck, stretches: Sequence[Sequence[Readings]]) -> Check:
        judged = [(check.judge(check.estimate(each), risks), each) for each in stretches]
        judgement, stretch = verdicts.judge_soak(judged)
        return replace(check.answered(bench.test, judgement, stretch), instances=1)

    checks = []
    for (load, metric), deviation in deviations.items():
        soaked = _check(fabric, load, metric, "soaked", theirs, max(deviation, _LEAST_DEVIATION))
        decay = _check(fabric, load, metric, "decay", fabric.side, _DRIFT)
        against_start = (zip(each, cycle(quarters[0])) for each in quarters[1:])
        checks += [
            worst(soaked, [[_beside(soaked, k, k) for k in each] for each in quarters]),
            worst(decay, [[_beside(decay, *k) for k in each] for each in against_start]),
        ]
    woken = periods[-1].woken
    for load in idle:
        metric = bench.workload(load).metrics[0]
        check = _check(fabric, load, metric, "soaked", theirs, _LEAST_DEVIATION)
        checks.append(worst(check, [[woken | {check.tops[0]: woken[fabric.side, load]}]]))
    note_what_was_held(coverage, fabric, [woken], "soaked")
    return [bench.run.results.add_check(check) for check in checks]


def _check(
    fabric: Fabric, load: Load, metric: Metric, stage: Stage, over: Side, shared: float
) -> PendingCheck:
    own, prior = replace(load, stage=stage), Prior(_LEAST_DEVIATION, _DEGREES, shared=shared)
    # The daemons' memory is judged even if the target cannot run the workload of `_MEMORY`.
    workload = fabric.bench.run.registry.workloads.get(load.workload) or WORKLOADS[load.workload]
    limit, tops = limit_of_change(fabric.bench.plan, workload, metric, own), ((fabric.side, own),)
    check = PendingCheck("against", fabric.name, metric, limit, prior, tops, ((over, load),))
    return replace(check, as_speed=True)


def _beside(check: PendingCheck, now: Readings, then: Readings) -> Readings:
    """The subject `now`, at the core's speed of `then`, and what it is compared with."""
    (top,), (bottom,), name = check.tops, check.bottoms, check.metric.name
    ours, theirs = now[check.side, bottom[1]], then[bottom]
    slower = ours.counts.get(CPU_CALIBRATION, 1) / theirs.counts.get(CPU_CALIBRATION, 1)
    value = ours.values[name] * (slower if check.metric.higher_is_better else 1 / slower)
    return {top: Reading({name: value}), bottom: theirs}


def _run(fabric: Fabric, theirs: Side, loads: Sequence[Load], coverage: Coverage) -> list[Period]:
    bench, periods = fabric.bench, []
    record = Soak(bench.test, fabric.name, bench.plan.soak_seconds)
    bench.run.results.soaks.append(record)
    series: dict[tuple[SoakFigure, str], Series] = {}
    protocol = bench.protocol(loads, [fabric.side, theirs])
    try:
        for period in soak(bench.run, bench.sampler, protocol, record.planned_seconds):
            periods.append(period)
            for figure, unit, site, value in _figures(fabric, period):
                if (figure, site) not in series:
                    series[figure, site] = Series("", unit, site, figure=figure)
                series[figure, site].values.append(value)
            record.seconds, record.series = [k.seconds for k in periods], list(series.values())
            for (side, _), reading in period.readings.items():
                coverage.add(reading.carried if side == fabric.side else {})
            bench.on_round()
            bench.run.save()
    except DeadTraffic as error:
        lasted = duration(periods[-1].seconds if periods else 0)
        raise DeadTraffic(f"after {lasted} of the soak, {error}") from None
    return periods


def _figures(fabric: Fabric, period: Period) -> Iterator[tuple[SoakFigure, str, str, float]]:
    for side in period.cores:
        site, clock = side.connection.name, side.connection.target.clock
        for load in (load for own, load in period.readings if own == side):
            metric = fabric.bench.workload(load).metrics[0]
            value = period.readings[side, load].values[metric.name]
            yield LoadMetric(load, metric.name), metric.unit(clock), site, value
        yield "daemon_cpu", "cores", site, period.cores[side]
        yield "daemon_memory", DAEMON_MEMORY.wall_unit, site, period.megabytes[side]


def _with_memory(period: Period) -> Readings:
    memory = period.megabytes.items()
    return period.readings | {(k, _MEMORY): Reading({DAEMON_MEMORY.name: mb}) for k, mb in memory}
