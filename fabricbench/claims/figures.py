"""What a test asserts: `throughput(a).reaches(2)`, `throughput(a) / throughput(b) >= 0.9`.

A claim samples when it is compared. It is true if it passes, and raises otherwise.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.scaling import following
from fabricbench.errors import BadDeclaration, ClaimFailed, Inconclusive
from fabricbench.model.limits import ScaledFloor
from fabricbench.model.results import Check
from fabricbench.model.workloads import Direction, Form, Load, Metric, Workload
from fabricbench.report import wording
from fabricbench.stats.judge import LOOKS, PEAK_LOOKS, PEAK_SPREAD, estimate_peak


class _NoClaim:
    def __bool__(self) -> NoReturn:
        raise BadDeclaration(
            f"a {type(self).__name__.lower()} is neither true nor false: compare it with a limit, "
            "as in `a / b >= 0.9` or `figure.reaches(2)`"
        )


@dataclass(frozen=True)
class Figure(_NoClaim):
    fabric: Fabric
    metric: str
    direction: Direction

    def load(self, form: Form) -> Load:
        workload = self.workload
        streams = self.fabric.streams if workload.has_streams else 1
        return Load(
            workload.name,
            form if form in workload.forms else workload.paired_forms[0],
            self.direction,
            streams,
        )

    @property
    def workload(self) -> Workload:
        return self.fabric.bench.run.registry.workload_of(self.metric)

    @property
    def definition(self) -> Metric:
        return self.fabric.bench.run.registry.metrics[self.metric]

    def reaches(self, limit: float) -> bool:
        """The peak is no worse than `limit`: no lower for a rate, no higher for a latency."""
        fabric, bench = self.fabric, self.fabric.bench
        check = PendingCheck(
            kind="floor",
            subject=fabric.name,
            metric=self.definition,
            load=self.load("quiet"),
            side=fabric.side,
            limit=limit,
            at_most=not self.definition.higher_is_better,
        )
        if bench.plan.target.clock == "instructions":  # where only the quiet form repeats
            return uphold(bench, bench.decide([check]))
        peak = replace(check, load=self.load("peak"), estimator=estimate_peak)
        yardstick = bench.sampler.yardstick
        if isinstance(limit, ScaledFloor) and yardstick and yardstick.serves(peak.load):
            peak = following(peak, limit, yardstick.cell)
        # Two builds clear a floor, but make a ragged chart.
        looks = LOOKS if bench.sampler.lineup and bench.plan.profile == "quick" else PEAK_LOOKS
        # The quiet form is what a later --baseline run compares with.
        return uphold(bench, bench.decide([peak], also=[check.load], looks=looks))

    def __truediv__(self, other: "Figure") -> "Ratio":
        if self.metric != other.metric or self.fabric.streams != other.fabric.streams:
            raise BadDeclaration("a ratio needs the same metric and streams on both sides")
        return Ratio(self, other)


@dataclass(frozen=True)
class Ratio(_NoClaim):
    top: Figure
    bottom: Figure
    published: float | None = None
    form: Form = "quiet"

    def beside(self, published: float | None) -> "Ratio":
        """Show a published value of this ratio in the report. It is never a limit."""
        return replace(self, published=published)

    def of_peaks(self) -> "Ratio":
        """Coarse, but from samples that floors have already taken: enough to see a collapse."""
        return replace(self, form="peak")

    def __ge__(self, limit: float) -> bool:
        return _decide(self.top.fabric.bench, [self.pending_check(limit)])

    def __le__(self, limit: float) -> bool:
        return _decide(self.top.fabric.bench, [replace(self.pending_check(limit), at_most=True)])

    def within(self, share: float) -> bool:
        """Each figure is at least `share` of the other."""
        both = [
            self.pending_check(share),
            Ratio(self.bottom, self.top, form=self.form).pending_check(share),
        ]
        return _decide(self.top.fabric.bench, both)

    def pending_check(self, limit: float) -> PendingCheck:
        top, bottom, load = self.top, self.bottom, self.top.load(self.form)
        subject = top.fabric.name
        if top.fabric != bottom.fabric:
            subject += f" / {bottom.fabric.topology.name}"
        if top.direction != bottom.direction:
            subject += f" over its {bottom.direction}"
        of_two_peaks = partial(estimate_peak, spread=math.sqrt(2) * PEAK_SPREAD)
        return PendingCheck(
            kind="ratio",
            subject=subject,
            metric=top.definition,
            load=load,
            side=top.fabric.side,
            limit=limit,
            over=(bottom.fabric.side, bottom.load(self.form)),
            estimator=of_two_peaks if load.form == "peak" else None,
            published=self.published,
        )


def measure(fabric: Fabric, metric: str, direction: Direction = "forward") -> Figure:
    fabric.bench.run.registry.workload_of(metric)
    fabric.topology.path(direction)
    fabric.bench.owes_a_claim = True
    return Figure(fabric, metric, direction)


def throughput(fabric: Fabric, direction: Direction = "forward") -> Figure:
    return measure(fabric, "tcp", direction)


def keeps(share: float, *ratios: Ratio) -> bool:
    """In each ratio, the top keeps `share` of the bottom's speed; for a latency, it is turned over.

    They are judged on the same builds.
    """
    pending = [replace(ratio.pending_check(share), as_speed=True) for ratio in ratios]
    return _decide(ratios[0].top.fabric.bench, pending)


def _decide(bench: Bench, pending: list[PendingCheck]) -> bool:
    are_peaks = all(each.load.form == "peak" for each in pending)
    return uphold(bench, bench.decide(pending, looks=PEAK_LOOKS if are_peaks else LOOKS))


def uphold(bench: Bench, checks: list[Check]) -> bool:
    """Raise unless every check has passed."""
    target = bench.plan.target
    datapath = "" if target.existing else f"; {target.datapath} datapath"
    lines = []
    for check in sorted(checks, key=lambda check: check.verdict):
        if check.verdict != "pass":
            undecided = "inconclusive: " if check.verdict == "inconclusive" else ""
            lines.append(f"{undecided}{wording.sentence(check)}{datapath}")
            # A comparison of two targets has one diagnosis, in the run's summary.
            reasons = () if check.kind == "against" else check.reasons
            lines += [line for each in reasons if (line := f"    {each}") not in lines]
            lines += [f"    {check.advice}"] if check.advice else []
    if any(check.verdict == "fail" for check in checks):
        raise ClaimFailed("\n".join(lines))
    if lines:
        raise Inconclusive("\n".join(lines))
    return True
