"""Compare a fabric with stored runs. They are not paired, so their drift sets the interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from fabricbench.claims import reasons
from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide
from fabricbench.claims.pilot import denial, never_carried, require_traffic
from fabricbench.claims.recording import mean_counts
from fabricbench.claims.surveying import survey
from fabricbench.errors import ClaimFailed
from fabricbench.model.results import SUBJECT, Check, Measurement
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, Load, Metric, Reading
from fabricbench.report import wording
from fabricbench.sampling.protocol import Readings
from fabricbench.sampling.sampler import Goal
from fabricbench.sampling.timings import BASELINE_BUILDS, VISITS_IF_UNBROKEN
from fabricbench.stats.sequential import Estimate, Looks, Prior, estimate, variance

_DEVIATION_IF_GROSS = 0.12  # of the ratio of two runs
_FURTHEST = math.log(2)  # from its run's median


def compare_with_baselines(fabric: Fabric, loads: Sequence[Load]) -> list[Check]:
    bench, plan = fabric.bench, fabric.bench.plan
    pending = [_check(fabric, k, metric) for k in loads for metric in bench.workload(k).metrics]
    # A real network may drop fragments, say. If it still does, no baseline can have them.
    unstored = [k.load for k in pending if not k.stored and plan.target.existing]
    denied = [k for k in loads if denial(fabric.topology, k, bench.workload(k))]
    uncarried = never_carried(bench, [*denied, *unstored], [fabric.side])
    newer = [k for k in dict.fromkeys(unstored) if k not in uncarried and _may_lack(fabric, k)]
    pending = [each for each in pending if each.load not in (*uncarried, *newer)]
    if lacking := [each for each in pending if not each.stored]:
        names = (
            wording.traffic(each.metric.name, "quiet", each.load.direction) for each in lacking
        )
        raise ClaimFailed(
            f"{fabric.name}: no baseline has {'; '.join(names)}. Store one with the same selection "
            "and --metrics, and without --against."
        )
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []
    loads = [load for load in loads if load not in (*uncarried, *newer)]
    require_traffic(bench, loads, uncarried)
    if plan.target.existing:
        protocol, builds = survey(fabric, loads), VISITS_IF_UNBROKEN
    else:
        protocol, builds = bench.protocol(loads, [fabric.side]), BASELINE_BUILDS[plan.target.clock]
    checks = decide(bench, protocol, pending, Goal(Looks.once(builds), seconds=0))
    coverage = record_coverage(fabric, [protocol], uncarried)
    if newer:
        coverage.left_out["no baseline has it"] = [wording.of_load(k, k.workload) for k in newer]
    differences = _note_differences(fabric)
    by_traffic = {(each.metric.name, each.load.direction): each for each in pending}
    for check in checks:
        if check.verdict == "fail" and not check.is_dead:
            each = by_traffic[check.metric, check.direction]
            ours = mean_counts(bench.run.samples[protocol].readings(each.tops[0]))
            counts = reasons.differing_counts(ours, each.stored[-1].counts, "baseline")
            check.reasons = [*differences, *counts]
    return checks


def _may_lack(fabric: Fabric, load: Load) -> bool:
    """A baseline without what applications send still serves for the rest."""
    workload, named = fabric.bench.workload(load), fabric.bench.plan.request.metrics
    return workload.is_gross and workload.name not in named


def _note_differences(fabric: Fabric) -> list[str]:
    here, results, found = fabric.side.connection.environment, fabric.bench.run.results, []
    for path, stored in (plan := fabric.bench.plan).baselines.items():
        there = stored.environment[SUBJECT]
        if not plan.has_long_writes and any(k.has_long_writes for k in stored.measurements):
            results.note(f"The tcp of {path} is left out: it wrote more at a time than the others.")
        found += reasons.differing_environments(here, there, "baseline")
    for line in found:
        results.note(f"Differs in {line}.")
    return list(dict.fromkeys(found))


@dataclass(frozen=True, eq=False, kw_only=True)
class _BaselineCheck(PendingCheck):
    stored: Sequence[Measurement]
    drift: float
    """Between runs, once corrected for the core's speed."""
    drift_uncorrected: float

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        """Damping the outliers may show a fall that they hid. A pass must hold without."""
        damped = self._estimate(rounds, _winsorized)
        return damped if damped.interval()[1] < self.limit else self._estimate(rounds, list)

    def _estimate(
        self, rounds: Sequence[Readings], kept_of: Callable[[list[float]], list[float]]
    ) -> Estimate:
        """A few runs say little about the drift between runs, so the stated one is taken as
        known. The runs' own replaces it when it is larger, and is then trusted less."""
        sign, base = 1 if self.metric.higher_is_better else -1, self.metric.base
        speeds, runs = self._speeds(rounds), len(self.stored)
        then, now = speeds or ([0.0] * runs, [0.0] * len(rounds))
        drift = self.drift if speeds else self.drift_uncorrected
        now = kept_of([log - speed for log, speed in zip(self.logs(rounds), now, strict=True)])
        raw = [[math.log(k + base) for k in m.samples if k + base > 0] or [0] for m in self.stored]
        stored = list(map(kept_of, raw))
        before = [
            sign * (math.log(each.value + base) + fmean(kept) - fmean(logs)) - speed
            for each, kept, logs, speed in zip(self.stored, stored, raw, then, strict=True)
        ]
        # A stored run may have one build, so its builds are taken to vary at least as ours do.
        of_a_run = fmean(max(variance(now), variance(k)) / len(k) for k in stored)
        excess = max(0, variance(before) - of_a_run - drift**2) * (1 + 1 / runs)
        shared = drift**2 * (1 + 1 / runs) + excess + of_a_run / runs
        doubt = of_a_run / runs / max(1, len(now) - 1) + excess / max(1, runs - 1)
        prior = Prior(
            shared=math.sqrt(shared), shared_degrees=shared / doubt if doubt else math.inf
        )
        return estimate([each - fmean(before) for each in now], prior)

    def old_figure(self, rounds: Sequence[Readings]) -> float:
        return self.metric.mean([each.value for each in self.stored])

    def details(self, rounds: Sequence[Readings]) -> Iterator[str]:
        theirs = ", ".join(wording.number(each.value) for each in self.stored)
        text = f"{wording.number(self.mean(rounds, self.tops))} against {theirs} {self.unit}"
        if speeds := self._speeds(rounds):
            change = math.exp(fmean(speeds[1]) - fmean(speeds[0])) - 1
            text += f", corrected for a core speed of {change:+.0%}"
        yield text
        yield from super().details(rounds)

    def _speeds(self, rounds: Sequence[Readings]) -> tuple[list[float], list[float]] | None:
        """Logarithms of the core's speed in each baseline and each build, if they compare."""
        records: list[Measurement | Reading] = [*self.stored, *(k[self.tops[0]] for k in rounds)]
        names = {record.settings.get(CPU_CALIBRATION) for record in records}
        policies = {record.settings.get(CPU_POLICY) for record in records} - {None}
        if (
            len(names) > 1
            or len(policies) > 1
            or not all(k.counts.get(CPU_CALIBRATION, 0) > 0 for k in records)
        ):
            return None
        speeds = [-math.log(record.counts[CPU_CALIBRATION]) for record in records]
        return speeds[: len(self.stored)], speeds[len(self.stored) :]


def _winsorized(logs: Sequence[float]) -> list[float]:
    """One sample that a timeout has cut to a hundredth would otherwise outweigh twenty others."""
    middle = median(logs)
    return [min(max(each, middle - _FURTHEST), middle + _FURTHEST) for each in logs]


class _GrossCheck(_BaselineCheck):
    """Three visits cannot show a spread, and one with a hiccup must not decide."""

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        sign, base = 1 if self.metric.higher_is_better else -1, self.metric.base
        before = fmean(sign * math.log(median(each.samples) + base) for each in self.stored)
        change = median(self.logs(rounds)) - before
        return estimate([change] * len(rounds), Prior(shared=_DEVIATION_IF_GROSS))


def _check(fabric: Fabric, load: Load, metric: Metric) -> _BaselineCheck:
    plan = fabric.bench.plan
    limit, drifts = plan.limit_of_change(metric.name, load), plan.limits.section("baseline")
    if is_gross := fabric.bench.workload(load).is_gross:
        limit *= 1 - plan.limits.section("tolerance").brief
    check = PendingCheck("baseline", fabric.name, metric, limit, Prior(), ((fabric.side, load),))
    return (_GrossCheck if is_gross else _BaselineCheck)(
        **vars(replace(check, as_speed=True)),
        stored=list(_stored(fabric, load, metric)),
        drift=drifts.drift,
        drift_uncorrected=drifts[
            "drift_if_existing" if plan.target.existing else "drift_uncorrected"
        ],
    )


def _stored(fabric: Fabric, load: Load, metric: Metric) -> Iterator[Measurement]:
    """From each baseline that has it. One with a CPU calibration is best, as ours has one."""
    plan = fabric.bench.plan
    wanted = fabric.topology.digest, metric.name, load.form, load.direction, load.streams
    for results in plan.baselines.values():
        compared = {check.test for check in results.checks if check.kind == "against"}
        same = [
            each
            for each in results.measurements
            if (each.topology, each.metric, each.form, each.direction, each.streams) == wanted
            and (plan.has_long_writes or not each.has_long_writes)
            and each.test not in compared
            and each.value + metric.base > 0
        ]
        yield from sorted(same, key=lambda each: CPU_CALIBRATION not in each.counts)[:1]
