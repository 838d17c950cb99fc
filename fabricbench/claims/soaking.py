"""Record a soak as it goes, and judge each quarter against the reference and against the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, pairwise

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import note_what_was_held
from fabricbench.errors import DeadTraffic
from fabricbench.model.bundled_workloads import DAEMON_MEMORY, SOAK_WORKLOADS
from fabricbench.model.results import Check, Coverage, Series, Soak
from fabricbench.model.workloads import CPU_CALIBRATION, Load, Metric, Reading, Stage
from fabricbench.report import wording
from fabricbench.sampling.protocol import Readings, Side
from fabricbench.sampling.soak import Period, soak
from fabricbench.stats.sequential import FALSE_ALARM, WRONG_PASS, Estimate, Prior

_MEMORY = Load("idle_cpu", "quiet")
_QUARTERS = 4
_LEAST_DEVIATION = 0.03  # between pairs of builds
_DRIFT = 0.07  # of the machine over a soak, once corrected for the core's speed
_DEGREES = 7  # a quarter may have two periods, which are taken to agree as builds do
_WORST_FIRST = ("fail", "inconclusive", "pass")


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
        found = min(judged, key=lambda k: (_WORST_FIRST.index(k[0].verdict), k[0].value))
        return replace(check.answered(bench.test, *found), instances=1)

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
    bench.run.results.checks += checks
    return checks


def _check(
    fabric: Fabric, load: Load, metric: Metric, stage: Stage, over: Side, shared: float
) -> PendingCheck:
    own, prior = replace(load, stage=stage), Prior(_LEAST_DEVIATION, _DEGREES, shared=shared)
    limit, tops = fabric.bench.plan.limit_of_change(metric.name, own), ((fabric.side, own),)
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
    series: dict[tuple[str, str, str], Series] = {}
    protocol = bench.protocol(loads, [fabric.side, theirs])
    try:
        for period in soak(bench.run, bench.sampler, protocol, record.planned_seconds):
            periods.append(period)
            for name, unit, site, value in _figures(fabric, period):
                series.setdefault((name, unit, site), Series(name, unit, site)).values.append(value)
            record.seconds, record.series = [k.seconds for k in periods], list(series.values())
            for (side, _), reading in period.readings.items():
                coverage.add(reading.carried if side == fabric.side else {})
            bench.on_round()
            bench.run.save()
    except DeadTraffic as error:
        lasted = wording.duration(periods[-1].seconds if periods else 0)
        raise DeadTraffic(f"after {lasted} of the soak, {error}") from None
    return periods


def _figures(fabric: Fabric, period: Period) -> Iterator[tuple[str, str, str, float]]:
    for side in period.cores:
        site, clock = side.connection.name, side.connection.target.clock
        for load in (load for own, load in period.readings if own == side):
            metric = fabric.bench.workload(load).metrics[0]
            value = period.readings[side, load].values[metric.name]
            yield wording.of_load(load, metric.name), metric.unit(clock), site, value
        yield "daemons' CPU", "cores", site, period.cores[side]
        yield "daemons' memory", DAEMON_MEMORY.wall_unit, site, period.megabytes[side]


def _with_memory(period: Period) -> Readings:
    memory = period.megabytes.items()
    return period.readings | {(k, _MEMORY): Reading({DAEMON_MEMORY.name: mb}) for k, mb in memory}
