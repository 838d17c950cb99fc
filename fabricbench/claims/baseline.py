"""Compare a fabric with stored runs. They are not paired, so their drift sets the interval."""

import math
import statistics
from dataclasses import dataclass

from fabricbench.claims import reasons
from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.recording import mean_counts
from fabricbench.claims.surveying import sample_until_steady
from fabricbench.errors import ClaimFailed
from fabricbench.model.results import SUBJECT, Check, Measurement
from fabricbench.model.workloads import (
    CPU_CALIBRATION,
    Load,
    Metric,
    Reading,
)
from fabricbench.report import wording
from fabricbench.stats.judge import Estimate, estimate_drifting

# Drift, not sampling, limits the answer, so there is one look.
_BUILDS = {"wall": 9, "instructions": 3}


def compare_with_baselines(fabric: Fabric, loads: list[Load]) -> list[Check]:
    bench, plan = fabric.bench, fabric.bench.plan
    workloads = bench.run.registry.workloads
    pasts = [_Past(fabric, k, metric) for k in loads for metric in workloads[k.workload].metrics]
    if plan.target.existing:
        pasts = _without_what_never_passed(pasts)
    lacking = [past for past in pasts if not past.stored]
    if lacking:
        names = (
            wording.traffic(past.metric.name, "quiet", past.load.direction) for past in lacking
        )
        raise ClaimFailed(
            f"{fabric.name}: no baseline has {'; '.join(names)}. Store one with the same selection "
            "and --metrics, and without --against."
        )
    pending = [
        PendingCheck(
            kind="baseline",
            subject=fabric.name,
            metric=past.metric,
            load=past.load,
            side=fabric.side,
            limit=plan.limit_of_change(past.metric.name, past.load),
            estimator=past.estimate,
        )
        for past in pasts
    ]
    visits = {}
    if plan.target.existing and not bench.proves_traffic_only:
        visits = sample_until_steady(fabric, list(dict.fromkeys(k.load for k in pasts)))
    builds = [visits.get(k.load, _BUILDS[plan.target.clock]) for k in pasts]
    answers: dict[PendingCheck, Check] = {}
    for count in sorted(set(builds), reverse=True):
        group = [each for each, own in zip(pending, builds, strict=True) if own == count]
        decided = bench.decide(group, looks=[count], sharing=len(pending))
        answers |= zip(group, decided, strict=False)  # the smoke profile has no checks
    checks = [answers[each] for each in pending if answers]
    here = fabric.side.connection.environment
    for path, stored in plan.baselines.items():
        if (theirs := stored.environment[SUBJECT].get("addresses")) != here.get("addresses"):
            bench.run.results.note(f"Warning: {path} took another path, between {theirs}.")
    differences = dict.fromkeys(
        line
        for stored in plan.baselines.values()
        for line in reasons.differing_environments(here, stored.environment[SUBJECT], "baseline")
    )
    for line in differences:
        bench.run.results.note(f"Differs in {line}.")
    for past, check in zip(pasts, checks, strict=False):
        if check.is_dead:
            continue
        check.detail = "; ".join(filter(None, (past.detail(), check.detail)))
        if check.verdict == "fail":
            counts = mean_counts(past.readings), past.stored[-1].counts
            check.reasons = [*differences, *reasons.differing_counts(*counts, "baseline")]
    return checks


def _without_what_never_passed(pasts: list["_Past"]) -> list["_Past"]:
    """A real network may drop fragments, say. If it still does, no baseline can have them."""
    fabric, sampler = pasts[0].fabric, pasts[0].fabric.bench.sampler
    sampler.forgives = True
    unstored = [[(fabric.side, past.load)] for past in pasts if not past.stored]
    sampler.sample_until(1, unstored, fabric.bench.on_round, is_wide=True)
    return [past for past in pasts if past.stored or (fabric.side, past.load) not in sampler.dead]


@dataclass(frozen=True)
class _Past:
    """One metric of one fabric, now and in each baseline."""

    fabric: Fabric
    load: Load
    metric: Metric

    @property
    def readings(self) -> list[Reading]:
        return self.fabric.bench.sampler.readings(self.fabric.side, self.load)

    @property
    def stored(self) -> list[Measurement]:
        """From each baseline that has it. One with a CPU calibration is best, as ours has one."""
        load = self.load
        wanted = (
            self.fabric.topology.digest,
            self.metric.name,
            load.form,
            load.direction,
            load.streams,
        )
        found = []
        for results in self.fabric.bench.plan.baselines.values():
            compared = {check.test for check in results.checks if check.kind == "against"}
            same = [
                each
                for each in results.measurements
                if (each.topology, each.metric, each.form, each.direction, each.streams) == wanted
                and each.test not in compared
                and each.value + self.metric.base > 0
            ]
            found += sorted(same, key=lambda each: CPU_CALIBRATION not in each.counts)[:1]
        return found

    def estimate(self, samples: list[float]) -> Estimate:
        plan = self.fabric.bench.plan
        limits = plan.limits.section("baseline")
        sign = 1 if self.metric.higher_is_better else -1
        speeds = self._speeds()
        if speeds:
            then, now = speeds
            drift = limits.drift
        else:
            then, now = [0.0] * len(self.stored), [0.0] * len(samples)
            drift = limits.drift_if_existing if plan.target.existing else limits.drift_uncorrected
        base = self.metric.base
        return estimate_drifting(
            now=[sign * math.log(k + base) - s for k, s in zip(samples, now, strict=True)],
            before=[
                sign * math.log(k.value + base) - s for k, s in zip(self.stored, then, strict=True)
            ],
            least_drift=drift,
            stored=[
                [math.log(k + base) for k in each.samples if k + base > 0] or [0]
                for each in self.stored
            ],
        )

    def detail(self) -> str:
        ours = self.metric.mean([each.values[self.metric.name] for each in self.readings])
        theirs = ", ".join(wording.number(each.value) for each in self.stored)
        text = f"{wording.number(ours)} against {theirs} {self.stored[0].unit}"
        if speeds := self._speeds():
            change = math.exp(statistics.fmean(speeds[1]) - statistics.fmean(speeds[0])) - 1
            text += f", corrected for a core speed of {change:+.0%}"
        return text

    def _speeds(self) -> tuple[list[float], list[float]] | None:
        """Logarithms of the core's speed in each baseline and each build, if they compare."""
        records: list[Measurement | Reading] = [*self.stored, *self.readings]
        names = {record.settings.get(CPU_CALIBRATION) for record in records}
        if len(names) > 1 or not all(
            record.counts.get(CPU_CALIBRATION, 0) > 0 for record in records
        ):
            return None
        speeds = [-math.log(record.counts[CPU_CALIBRATION]) for record in records]
        return speeds[: len(self.stored)], speeds[len(self.stored) :]
