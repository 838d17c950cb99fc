"""Compare a fabric with stored runs. They are not paired, so their drift sets the interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from fabricbench.claims import reasons
from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide
from fabricbench.claims.preflight import denial, never_carried, require_traffic
from fabricbench.claims.recording import mean_counts
from fabricbench.claims.surveying import survey
from fabricbench.errors import BadDeclaration, ClaimFailed
from fabricbench.model.details import Detail, StoredFigures
from fabricbench.model.notes import BaselineTcpLeftOut, DiffersFromBaseline
from fabricbench.model.omissions import Omission
from fabricbench.model.results import SUBJECT, Check, Measurement, Results
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, Load, Metric, Reading
from fabricbench.sampling.protocol import Readings, Samples
from fabricbench.sampling.questions import Goal
from fabricbench.stats.sequential import Estimate, Looks, Prior, estimate, variance

_DEVIATION_IF_GROSS = 0.12  # of the ratio of two runs
_FURTHEST_FROM_MEDIAN = math.log(2)  # of a sample whose logarithm has been damped


class _CoreSpeeds(NamedTuple):
    """The logarithm of the core's own speed, in each baseline and in each of this run's rounds."""

    stored: list[float]
    now: list[float]


@dataclass(frozen=True, eq=False, kw_only=True)
class _BaselineCheck(PendingCheck):
    """A check of this run's figure against the same figure in each baseline."""

    stored: Sequence[Measurement]
    drift: float
    """The deviation between runs, once they are corrected for the core's speed."""
    drift_uncorrected: float

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        """Damp the outliers only if that shows a fall which they hid. A pass must hold without."""
        damped = self._estimate(rounds, _damp_outliers)
        if damped.interval()[1] < self.limit:
            return damped
        return self._estimate(rounds, list)

    def old_figure(self, rounds: Sequence[Readings]) -> float:
        return self.metric.mean([measurement.value for measurement in self.stored])

    def details(self, rounds: Sequence[Readings]) -> Iterator[Detail]:
        speeds = self._core_speeds(rounds)
        speed_change = math.exp(fmean(speeds.now) - fmean(speeds.stored)) - 1 if speeds else None
        stored = tuple(measurement.value for measurement in self.stored)
        yield StoredFigures(self.mean(rounds, self.tops), stored, self.unit, speed_change)
        yield from super().details(rounds)

    def _estimate(
        self, rounds: Sequence[Readings], treat_outliers: Callable[[list[float]], list[float]]
    ) -> Estimate:
        """Estimate the change from the baselines' mean, with each figure over its core's speed."""
        speeds = self._core_speeds(rounds)
        drift = self.drift if speeds else self.drift_uncorrected
        speeds = speeds or _CoreSpeeds([0.0] * len(self.stored), [0.0] * len(rounds))
        new_logs = treat_outliers(
            [log - speed for log, speed in zip(self.logs(rounds), speeds.now, strict=True)]
        )

        sign = 1 if self.metric.higher_is_better else -1
        base = self.metric.base
        old_logs, old_means = [], []
        for measurement, speed in zip(self.stored, speeds.stored, strict=True):
            samples = [sample + base for sample in measurement.samples]
            raw_logs = [math.log(sample) for sample in samples if sample > 0] or [0]
            logs = treat_outliers(raw_logs)
            mean = math.log(measurement.value + base) + fmean(logs) - fmean(raw_logs)
            old_logs.append(logs)
            old_means.append(sign * mean - speed)

        prior = _error_between_runs(new_logs, old_logs, old_means, drift)
        return estimate([log - fmean(old_means) for log in new_logs], prior)

    def _core_speeds(self, rounds: Sequence[Readings]) -> _CoreSpeeds | None:
        """Return the core's speeds, unless one is missing or they were not all taken alike."""
        records: list[Measurement | Reading] = [*self.stored]
        records += [readings[self.tops[0]] for readings in rounds]
        methods = {record.settings.get(CPU_CALIBRATION) for record in records}
        policies = {record.settings.get(CPU_POLICY) for record in records} - {None}
        times = [record.counts.get(CPU_CALIBRATION, 0) for record in records]
        if len(methods) > 1 or len(policies) > 1 or not all(time > 0 for time in times):
            return None
        speeds = [-math.log(time) for time in times]
        return _CoreSpeeds(speeds[: len(self.stored)], speeds[len(self.stored) :])


class _GrossCheck(_BaselineCheck):
    """A check on medians: three repeats cannot show a spread, and one hiccup must not decide."""

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        sign = 1 if self.metric.higher_is_better else -1
        medians = [median(measurement.samples) for measurement in self.stored]
        old = fmean(sign * math.log(value + self.metric.base) for value in medians)
        change = median(self.logs(rounds)) - old
        return estimate([change] * len(rounds), Prior(shared=_DEVIATION_IF_GROSS))


def compare_with_baselines(fabric: Fabric) -> list[Check]:
    """Measure the scheduled loads a fixed number of times, and judge them against --baseline."""
    bench = fabric.bench
    scheduled = fabric.along_its_paths(bench.scheduled.loads)
    loads = [member.load for member in scheduled]
    pending = [
        _check(fabric, load, metric)
        for load in loads
        for metric in bench.workload(load).metrics
        if not metric.is_exact  # only two sides that run together can agree exactly
    ]
    # A real network may drop fragments, say. If it still does, no baseline can have them.
    unstored: list[Load] = []
    if not bench.environment.builds_fabrics:
        unstored = list(dict.fromkeys(check.load for check in pending if not check.stored))
    denied = [load for load in loads if denial(fabric.topology, load, bench.workload(load))]
    uncarried = never_carried(bench, [*denied, *unstored], [fabric.side])
    excused = [load for load in unstored if load not in uncarried and _may_lack(fabric, load)]
    loads = [load for load in loads if load not in uncarried and load not in excused]
    pending = [check for check in pending if check.load in loads]
    _require_stored(fabric, pending)
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []

    require_traffic(bench, loads, uncarried)
    if not pending:
        raise BadDeclaration("a baseline holds no exact metric: compare those with --against")
    if bench.environment.builds_fabrics:
        protocol = bench.protocol(loads, [fabric.side])
    else:
        protocol = survey(fabric, loads)
    repeats = min(member.repeats.least for member in scheduled)
    checks = decide(bench, protocol, dict.fromkeys(pending, Goal(Looks.once(repeats), seconds=0)))
    coverage = record_coverage(fabric, {protocol: loads}, uncarried)
    coverage.omissions += [Omission.of_load("in_no_baseline", load) for load in excused]
    workloads = dict.fromkeys(bench.workload(load) for load in loads)
    coverage.omissions += [
        Omission("not_measured_by_baseline", metric.name)
        for workload in workloads
        for metric in workload.metrics
        if metric.is_exact
    ]
    _explain(fabric, checks, pending, bench.run.samples[protocol])
    return checks


def _check(fabric: Fabric, load: Load, metric: Metric) -> _BaselineCheck:
    plan, workload = fabric.bench.plan, fabric.bench.workload(load)
    drifts = plan.limits.section("baseline")
    uncorrected = drifts[fabric.bench.environment.key_of_uncorrected_drift]
    stored = [_stored(fabric, load, metric, baseline) for baseline in plan.baselines.values()]
    check_type = _GrossCheck if workload.is_gross else _BaselineCheck
    return check_type(
        kind="baseline",
        subject=fabric.name,
        metric=metric,
        limit=limit_of_change(plan, workload, metric, load),
        prior=Prior(),
        tops=((fabric.side, load),),
        as_speed=True,
        stored=[measurement for measurement in stored if measurement],
        drift=drifts.drift,
        drift_uncorrected=uncorrected,
    )


def _stored(fabric: Fabric, load: Load, metric: Metric, baseline: Results) -> Measurement | None:
    """Return a baseline's measurement of a load, with the core's speed if any has that."""
    wanted = fabric.topology.digest, metric.name, load.form, load.direction, load.streams
    paired_tests = {check.test for check in baseline.checks if check.kind == "against"}
    usable = []
    for stored in baseline.measurements:
        if (
            stored.topology,
            stored.metric,
            stored.form,
            stored.direction,
            stored.streams,
        ) != wanted:
            continue
        if stored.has_long_writes and not fabric.bench.plan.has_long_writes:
            continue
        if stored.test not in paired_tests and stored.value + metric.base > 0:
            usable.append(stored)
    return min(usable, key=lambda stored: CPU_CALIBRATION not in stored.counts, default=None)


def _may_lack(fabric: Fabric, load: Load) -> bool:
    """Tell whether the baselines still serve without a load, as without applications' traffic."""
    workload = fabric.bench.workload(load)
    return workload.is_gross and workload.name not in fabric.bench.plan.request.metrics


def _require_stored(fabric: Fabric, pending: Sequence[_BaselineCheck]) -> None:
    """Fail the test if any of these checks has nothing to be compared with."""
    names = []
    for check in pending:
        if not check.stored:
            name, direction = check.metric.name, check.load.direction
            names.append(name if direction == "forward" else f"{name}, {direction}")
    if names:
        raise ClaimFailed(
            f"{fabric.name}: no baseline has {'; '.join(names)}. Store one with the same selection "
            "and --metrics, and without --against."
        )


def _explain(
    fabric: Fabric, checks: Sequence[Check], pending: Sequence[_BaselineCheck], samples: Samples
) -> None:
    """Note how this machine differs from the baselines', and give each failed check its reasons."""
    plan, results = fabric.bench.plan, fabric.bench.run.results
    changed_facts = []
    for path, baseline in plan.baselines.items():
        has_long_writes = any(stored.has_long_writes for stored in baseline.measurements)
        if has_long_writes and not plan.has_long_writes:
            results.add_note(BaselineTcpLeftOut(path))
        here, there = fabric.side.connection.environment, baseline.environment[SUBJECT]
        changed_facts += reasons.changed_facts(here, there)
    changed_facts = list(dict.fromkeys(changed_facts))
    for fact in changed_facts:
        results.add_note(DiffersFromBaseline(fact))

    by_traffic = {(check.metric.name, check.load.direction): check for check in pending}
    for check in checks:
        if check.verdict == "fail" and not check.is_dead:
            question = by_traffic[check.metric, check.direction]
            new_counts = mean_counts(samples.readings(question.tops[0]))
            changed_counts = reasons.changed_counts(new_counts, question.stored[-1].counts)
            results.baseline_reasons[check.position] = [*changed_facts, *changed_counts]


def _error_between_runs(
    new_logs: Sequence[float],
    old_logs: Sequence[Sequence[float]],
    old_means: Sequence[float],
    drift: float,
) -> Prior:
    """Return the error that all of this run's samples share against the baselines' mean.

    A few runs say little about the drift between runs, so the stated one is taken as known. If
    the baselines differ by more, that excess is added, and is trusted less.
    """
    runs = len(old_means)
    # A stored run may have one repeat, so its repeats are taken to vary at least as ours do.
    noise_of_a_run = fmean(max(variance(new_logs), variance(logs)) / len(logs) for logs in old_logs)
    # Drift counts once for this run, and once more, averaged, for the baselines.
    times_counted = 1 + 1 / runs
    excess = max(0, variance(old_means) - noise_of_a_run - drift**2) * times_counted
    shared_variance = drift**2 * times_counted + excess + noise_of_a_run / runs
    # Each part that was estimated weighs in over its degrees of freedom.
    doubt = noise_of_a_run / runs / max(1, len(new_logs) - 1) + excess / max(1, runs - 1)
    degrees = shared_variance / doubt if doubt else math.inf
    return Prior(shared=math.sqrt(shared_variance), shared_degrees=degrees)


def _damp_outliers(logs: Sequence[float]) -> list[float]:
    """Winsorize: one sample that a timeout has cut to a hundredth would outweigh twenty others."""
    lowest, highest = median(logs) - _FURTHEST_FROM_MEDIAN, median(logs) + _FURTHEST_FROM_MEDIAN
    return [min(max(log, lowest), highest) for log in logs]
