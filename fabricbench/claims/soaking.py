"""Record a soak as it goes, and judge each quarter against the old side and against the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, pairwise

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import note_what_was_held
from fabricbench.errors import DeadTraffic
from fabricbench.formatting import duration
from fabricbench.model import verdicts
from fabricbench.model.results import Check, Coverage, LoadMetric, Series, Soak, SoakFigure
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import CPU_CALIBRATION, Load, Metric, Reading, Stage
from fabricbench.registry.catalog import AT_REST, DAEMON_MEMORY, SOAK_WORKLOADS
from fabricbench.sampling.protocol import Readings, Side
from fabricbench.sampling.soak import Period, soak
from fabricbench.schedule.making import SOAK_SHARE
from fabricbench.stats.sequential import FALSE_ALARM, WRONG_PASS, Estimate, Prior

_MEMORY_LOAD = Load(AT_REST.name, "quiet")  # the daemons' memory is filed under this load
_QUARTERS = 4
_LEAST_DEVIATION_BETWEEN_BUILDS = 0.03
_DRIFT_OF_THE_MACHINE = 0.07  # over a soak, once corrected for the core's speed
_WEIGHT_OF_THE_PRIOR = 7  # a quarter may have just two periods, too few to show their noise

_Stretch = Sequence[Readings]
"""A stretch has the readings of some periods in a row, which are judged together."""


def judge_soak(
    fabric: Fabric,
    old: Side,
    noise: Mapping[PendingCheck, Estimate],
    idle: Sequence[Load],
    coverage: Coverage,
) -> list[Check]:
    """Soak one pair of builds, and record and return its checks.

    One pair cannot show how builds differ, so that is taken from the `noise` on new builds.
    """
    bench = fabric.bench
    deviations = {
        (check.load, check.metric): estimate.deviation
        for check, estimate in noise.items()
        if check.metric.name in SOAK_WORKLOADS
        and check.load.form == "quiet"
        and check.load.ip == bench.plan.families[0]
    }
    if not deviations:
        raise DeadTraffic("the old side carries none of the workloads that a soak would send")
    bench.run.budget.require(bench.scheduled.soak_seconds)
    busy = [load for load, _ in deviations]
    periods = _run_and_record(fabric, old, [*busy, *idle], coverage)
    quarters = _quarters([_with_memory(period) for period in periods])
    deviations[_MEMORY_LOAD, DAEMON_MEMORY] = 0

    stretches: dict[PendingCheck, Sequence[_Stretch]] = {}
    for (load, metric), deviation in deviations.items():
        between_builds = max(deviation, _LEAST_DEVIATION_BETWEEN_BUILDS)
        soaked = _check(fabric, load, metric, "soaked", old, between_builds)
        stretches[soaked] = [_paired(soaked, quarter, quarter) for quarter in quarters]
        decay = _check(fabric, load, metric, "decay", fabric.side, _DRIFT_OF_THE_MACHINE)
        stretches[decay] = [_paired(decay, quarter, quarters[0]) for quarter in quarters[1:]]
    alarm_share = SOAK_SHARE / (bench.run.tests * _QUARTERS * len(stretches))

    woken = periods[-1].woken
    for load in idle:
        metric = bench.workload(load).metrics[0]
        check = _check(fabric, load, metric, "soaked", old, _LEAST_DEVIATION_BETWEEN_BUILDS)
        stretches[check] = [[{check.tops[0]: woken[fabric.side, load], **woken}]]
    note_what_was_held(coverage, fabric, [woken], "soaked")
    return [
        bench.run.results.add_check(_worst(bench.test, check, of_check, alarm_share))
        for check, of_check in stretches.items()
    ]


def _quarters(periods: Sequence[Readings]) -> list[_Stretch]:
    edges = (len(periods) * number // _QUARTERS for number in range(_QUARTERS + 1))
    return [periods[first:last] for first, last in pairwise(edges)]


def _worst(
    test: str, check: PendingCheck, stretches: Sequence[_Stretch], alarm_share: float
) -> Check:
    """Return the check as its worst stretch has it. A soak counts as one repeat."""
    risks = WRONG_PASS, FALSE_ALARM * alarm_share
    judged = [(check.judge(check.estimate(stretch), risks), stretch) for stretch in stretches]
    judgement, stretch = verdicts.judge_soak(judged)
    return replace(check.answered(test, judgement, stretch), instances=1)


def _check(
    fabric: Fabric, load: Load, metric: Metric, stage: Stage, against: Side, shared_error: float
) -> PendingCheck:
    """Return the check of the new side at that stage, whose periods all share one error."""
    bench = fabric.bench
    at_stage = replace(load, stage=stage)
    # The daemons' memory is judged even if the target cannot run the workload that it is under.
    workload = bench.run.registry.declared[load.workload]
    return PendingCheck(
        "against",
        fabric.name,
        metric,
        limit_of_change(bench.plan, workload, metric, at_stage),
        Prior(_LEAST_DEVIATION_BETWEEN_BUILDS, _WEIGHT_OF_THE_PRIOR, shared=shared_error),
        tops=((fabric.side, at_stage),),
        bottoms=((against, load),),
        as_speed=True,
    )


def _paired(check: PendingCheck, judged: _Stretch, compared_with: _Stretch) -> _Stretch:
    """Pair the new side's periods with those that a check compares them with.

    Each of the new side's figures is corrected to the speed that the core had in its partner.
    """
    (top,), (bottom,) = check.tops, check.bottoms
    _, load = bottom
    pairs = []
    for now, then in zip(judged, cycle(compared_with)):
        reading, partner = now[check.side, load], then[bottom]
        core_slowdown = reading.counts.get(CPU_CALIBRATION, 1) / partner.counts.get(
            CPU_CALIBRATION, 1
        )
        value = reading.values[check.metric.name]
        corrected = (
            value * core_slowdown if check.metric.higher_is_better else value / core_slowdown
        )
        pairs.append({top: Reading({check.metric.name: corrected}), bottom: partner})
    return pairs


def _run_and_record(
    fabric: Fabric, old: Side, loads: Sequence[Load], coverage: Coverage
) -> list[Period]:
    """Run the soak, and store its series after every period, so that a kill loses little."""
    bench = fabric.bench
    record = Soak(bench.test, fabric.name, bench.scheduled.soak_seconds)
    bench.run.results.soaks.append(record)
    series: dict[tuple[SoakFigure, str], Series] = {}
    protocol = bench.protocol(loads, [fabric.side, old])
    periods = []
    try:
        for period in soak(bench.run, bench.sampler, protocol, record.planned_seconds):
            periods.append(period)
            record.seconds.append(period.seconds)
            for figure, unit, site, value in _figures(fabric, period):
                if (figure, site) not in series:
                    series[figure, site] = Series("", unit, site, figure=figure)
                    record.series.append(series[figure, site])
                series[figure, site].values.append(value)
            for (side, _), reading in period.readings.items():
                if side == fabric.side:
                    coverage.add(reading.carried)
            bench.on_round()
            bench.run.save()
    except DeadTraffic as error:
        lasted = duration(periods[-1].seconds if periods else 0)
        raise DeadTraffic(f"after {lasted} of the soak, {error}") from None
    return periods


def _figures(fabric: Fabric, period: Period) -> Iterator[tuple[SoakFigure, str, str, float]]:
    """Yield each figure of a period for the soak's chart, with its unit, its site and its value."""
    for side in period.cores:
        site, clock = side.connection.name, side.connection.target.clock
        for (reading_side, load), reading in period.readings.items():
            if reading_side == side:
                metric = fabric.bench.workload(load).metrics[0]
                value = reading.values[metric.name]
                yield LoadMetric(load, metric.name), metric.unit(clock), site, value
        yield "daemon_cpu", "cores", site, period.cores[side]
        yield "daemon_memory", DAEMON_MEMORY.wall_unit, site, period.megabytes[side]


def _with_memory(period: Period) -> Readings:
    """Return a period's readings, with the daemons' memory as one more of them."""
    memory = {
        (side, _MEMORY_LOAD): Reading({DAEMON_MEMORY.name: megabytes})
        for side, megabytes in period.megabytes.items()
    }
    return period.readings | memory
