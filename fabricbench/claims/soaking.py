"""Record a soak as it goes, and judge its end against the reference and against its start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.pair import Pair
from fabricbench.errors import DeadTraffic
from fabricbench.model.bundled_workloads import DAEMON_MEMORY, SOAK_WORKLOADS
from fabricbench.model.results import Check, Coverage, Series, Soak
from fabricbench.model.workloads import CPU_CALIBRATION, Load, Metric, Reading, Stage
from fabricbench.report import wording
from fabricbench.sampling.rounds import Round
from fabricbench.sampling.soak import Period, soak
from fabricbench.stats.judge import estimate_one_build, lasting_spread

_MEMORY = Load("idle_cpu", "quiet")
_LEAST_SPREAD = 0.03  # between pairs of builds
_DRIFT = 0.07  # of the machine over a soak, once corrected for the core's speed


def soaked_loads(pair: Pair, loads: Sequence[Load]) -> list[Load]:
    plan = pair.fabric.bench.plan
    quiet = [k for k in loads if k.form == "quiet" and k.ip == plan.families[0]]
    return [load for load in quiet if plan.soak_seconds and load.workload in SOAK_WORKLOADS]


def judge_soak(pair: Pair, loads: Sequence[Load], sharing: int, coverage: Coverage) -> list[Check]:
    bench = pair.fabric.bench
    bench.run.budget.require(bench.plan.soak_seconds)
    periods = _run(pair, loads, coverage)
    quarter = len(periods) // 4
    first, last = periods[:quarter], periods[-quarter:]
    checks = []
    judged = [(load, pair.workload(load).metrics[0]) for load in loads]
    for load, metric in [*judged, (_MEMORY, DAEMON_MEMORY)]:
        for pending, rounds in (
            _against_reference(pair, load, metric, last),
            _against_start(pair, load, metric, first, last),
        ):
            check = pending.answer(bench.test, rounds, 0, bench.run.tests * sharing)
            checks.append(replace(check, instances=1))
    bench.run.results.checks += checks
    return checks


def _run(pair: Pair, loads: Sequence[Load], coverage: Coverage) -> list[Period]:
    bench, periods = pair.fabric.bench, []
    record = Soak(bench.test, pair.fabric.name, bench.plan.soak_seconds)
    bench.run.results.soaks.append(record)
    series: dict[tuple[str, str, str], Series] = {}
    try:
        for period in soak(bench.sampler, pair.sides, loads, record.planned_seconds):
            periods.append(period)
            for name, unit, site, value in _figures(pair, period):
                series.setdefault((name, unit, site), Series(name, unit, site)).values.append(value)
            record.seconds, record.series = [k.seconds for k in periods], list(series.values())
            for (side, _), reading in period.readings.items():
                coverage.add(reading.carried if side == pair.ours else {})
            bench.on_round()
            bench.run.save()
    except DeadTraffic as error:
        lasted = wording.duration(periods[-1].seconds if periods else 0)
        raise DeadTraffic(f"after {lasted} of the soak, {error}") from None
    return periods


def _figures(pair: Pair, period: Period) -> Iterator[tuple[str, str, str, float]]:
    for side in pair.sides:
        site, clock = side.connection.name, side.connection.target.clock
        for load in (load for own, load in period.readings if own == side):
            metric = pair.workload(load).metrics[0]
            value = period.readings[side, load].values[metric.name]
            yield wording.of_load(load, metric.name), metric.unit(clock), site, value
        yield "daemons' CPU", "cores", site, period.cores[side]
        yield "daemons' memory", DAEMON_MEMORY.wall_unit, site, period.megabytes[side]


def _against_reference(
    pair: Pair, load: Load, metric: Metric, last: Sequence[Period]
) -> tuple[PendingCheck, list[Round]]:
    ratios = [] if load == _MEMORY else pair.ratios_when_fresh(pair.check(load, metric))
    spread = lasting_spread(ratios) if ratios else 0
    check = _check(pair, load, metric, "soaked", max(spread, _LEAST_SPREAD))
    return check, [
        {(side, check.load): _readings(each)[side, load] for side in pair.sides} for each in last
    ]


def _against_start(
    pair: Pair, load: Load, metric: Metric, first: Sequence[Period], last: Sequence[Period]
) -> tuple[PendingCheck, list[Round]]:
    check = replace(_check(pair, load, metric, "decay", _DRIFT), over=(pair.ours, load))
    rounds = []
    for before, after in zip(first, last, strict=True):
        then, now = (_readings(each)[pair.ours, load] for each in (before, after))
        slower = now.counts.get(CPU_CALIBRATION, 1) / then.counts.get(CPU_CALIBRATION, 1)
        value = now.values[metric.name] * (slower if metric.higher_is_better else 1 / slower)
        rounds.append(dict(zip(check.cells, (Reading({metric.name: value}), then), strict=True)))
    return check, rounds


def _check(pair: Pair, load: Load, metric: Metric, stage: Stage, spread: float) -> PendingCheck:
    check = pair.check(replace(load, stage=stage), metric)
    return replace(check, estimator=partial(estimate_one_build, spread=spread))


def _readings(period: Period) -> Round:
    memory = period.megabytes.items()
    return period.readings | {(k, _MEMORY): Reading({DAEMON_MEMORY.name: mb}) for k, mb in memory}
