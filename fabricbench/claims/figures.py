"""What a test asserts: `throughput(a).reaches(2)`, `throughput(a) / throughput(b) >= 0.9`.

A claim samples when it is compared. It is true if it passes, and raises otherwise.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import decide, require_passed, restate
from fabricbench.claims.goals import goal_of
from fabricbench.claims.scaling import ScaledCheck
from fabricbench.errors import BadDeclaration, OutOfTime
from fabricbench.model.limits import ScaledFloor
from fabricbench.model.workloads import Direction, Form, Load, Metric, Workload
from fabricbench.sampling import timings
from fabricbench.sampling.protocol import Cell, Protocol
from fabricbench.stats.sequential import Prior

# What peaks usually vary by lets two or three builds clear a distant limit.
_DEVIATION_OF_A_PEAK, _DEVIATION_IN_TURNS, _DEGREES = 0.2, 0.1, 6
_SECONDS_TO_STORE = 15  # that --budget must have to spare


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

    def cell(self, form: Form = "peak") -> Cell:
        is_counted = self.fabric.bench.plan.target.clock == "instructions"
        return self.fabric.side, self.load("quiet" if is_counted else form)  # only that repeats

    @property
    def workload(self) -> Workload:
        return self.fabric.bench.run.registry.workload_of(self.metric)

    @property
    def definition(self) -> Metric:
        return self.fabric.bench.run.registry.metrics[self.metric]

    def reaches(self, limit: float) -> bool:
        """The peak is no worse than `limit`: no lower for a rate, no higher for a latency."""
        bench, cell, metric = self.fabric.bench, self.cell(), self.definition
        prior, at_most = _prior(bench, [cell]), not metric.higher_is_better
        check = PendingCheck("floor", self.fabric.name, metric, limit, prior, (cell,), (), at_most)
        if isinstance(limit, ScaledFloor) and bench.yardstick and bench.yardstick.serves(cell[1]):
            check = replace(check, prior=_prior(bench, [cell, bench.yardstick.cell]))
            check = ScaledCheck(**vars(check), floor=limit, yardstick=bench.yardstick.cell)
        return _decide([self], [check])

    def __truediv__(self, other: "Figure") -> "Ratio":
        if self.metric != other.metric or self.fabric.streams != other.fabric.streams:
            raise BadDeclaration("a ratio needs the same metric and streams on both sides")
        return Ratio(self, other)


@dataclass(frozen=True)
class Ratio(_NoClaim):
    top: Figure
    bottom: Figure
    published: float | None = None
    form: Form = "peak"

    def beside(self, published: float | None) -> "Ratio":
        """Show a published value of this ratio in the report. It is never a limit."""
        return replace(self, published=published)

    def of_peaks(self) -> "Ratio":
        return replace(self, form="peak")

    def on_one_core(self) -> "Ratio":
        """Finer, but only for fabrics of the same shape, such as one with and without rules."""
        return replace(self, form="quiet")

    def __ge__(self, limit: float) -> bool:
        return _decide([self.top, self.bottom], [self.pending_check(limit)])

    def __le__(self, limit: float) -> bool:
        return _decide([self.top, self.bottom], [replace(self.pending_check(limit), at_most=True)])

    def within(self, share: float) -> bool:
        """Each figure is at least `share` of the other."""
        both = self, Ratio(self.bottom, self.top, form=self.form)
        return _decide([self.top, self.bottom], [each.pending_check(share) for each in both])

    def pending_check(self, limit: float) -> PendingCheck:
        top, bottom = self.top, self.bottom
        subject = top.fabric.name
        if top.fabric != bottom.fabric:
            subject += f" / {bottom.fabric.topology.name}"
        if top.direction != bottom.direction:
            subject += f" over its {bottom.direction}"
        ours, theirs = top.cell(self.form), bottom.cell(self.form)
        prior = _prior(top.fabric.bench, [ours, theirs])
        check = PendingCheck("ratio", subject, top.definition, limit, prior, (ours,), (theirs,))
        return replace(check, published=self.published)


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
    return _decide([figure for each in ratios for figure in (each.top, each.bottom)], pending)


def _decide(figures: Sequence[Figure], pending: Sequence[PendingCheck]) -> bool:
    """Floors and ratios of the same figures have one protocol, and so share their samples.

    It starts with the single-core flows, which a later --baseline run compares with.
    """
    bench, stored = figures[0].fabric.bench, [each.cell("quiet") for each in figures]
    judged = (load for each in pending for _, load in (*each.tops, *each.bottoms))
    protocol = bench.protocol(_on_all_paths(bench, [*(load for _, load in stored), *judged]))
    is_chart = bench.is_lined_up and bench.plan.profile == "quick"
    has_prior = all(each.prior.degrees for each in pending)
    builds = timings.FLOOR_BUILDS if has_prior and not is_chart else timings.CHART_BUILDS
    checks = decide(bench, protocol, pending, goal_of(bench, protocol, builds), also=stored)
    if checks and pending[0].kind == "floor":
        _store_a_baseline(bench, protocol, stored)
    return require_passed(bench, checks)


def _store_a_baseline(bench: Bench, protocol: Protocol, cells: Sequence[Cell]) -> None:
    most = timings.STORED_BUILDS[bench.plan.target.clock]
    builds = min(most, timings.STORED_BUILDS_A_RUN // bench.run.tests)
    if not bench.sampler.lineup.is_heavy and bench.run.budget.allowance() > _SECONDS_TO_STORE:
        with suppress(OutOfTime):
            bench.sampler.collect(protocol, cells, max(1, builds))
        restate(bench, protocol)


def _on_all_paths(bench: Bench, loads: Sequence[Load]) -> list[Load]:
    """A round takes every path that its fabrics name, so that the tests of all share it."""
    topologies = [side.topology for side in bench.sides]
    named = [
        k.name for k in topologies[0].paths if all(k.name in t.known_paths for t in topologies)
    ]
    return [
        replace(load, direction=name)
        for load in loads
        for name in (named if load.direction in named else [load.direction])
    ]


def _prior(bench: Bench, cells: Sequence[Cell]) -> Prior:
    least = bench.timings.least_deviation
    if cells[0][1].form != "peak":
        return Prior(least=least)
    are_together = cells[1:] and len(bench.sampler.lineup.batches([k for k, _ in cells])) == 1
    if are_together and isinstance(bench.step(cells).timing, timings.Slicing):
        return Prior(_DEVIATION_IN_TURNS, _DEGREES, least)
    return Prior(_DEVIATION_OF_A_PEAK * math.sqrt(len(cells)), _DEGREES, least)
