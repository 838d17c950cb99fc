"""What a test asserts: `throughput(a).reaches(2)`, or `throughput(a) / throughput(b) >= 0.9`.

A claim takes its samples when it is compared. It is true if it passes, and raises otherwise.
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
from fabricbench.environments.timings import Slicing
from fabricbench.errors import BadDeclaration, OutOfTime
from fabricbench.model.limits import ScaledFloor
from fabricbench.model.workloads import Direction, Form, Load, Metric, Workload
from fabricbench.sampling.protocol import Cell, Protocol
from fabricbench.schedule.repeats import FOR_A_CHART, FOR_A_MINIMUM, STORED_REPEATS_OF_A_RUN
from fabricbench.stats.sequential import Prior

# Knowing what figures at full speed usually vary by lets two repeats clear a distant limit.
_DEVIATION_AT_FULL_SPEED = 0.2
_DEVIATION_OF_A_RATIO_IN_TURNS = 0.1
_WEIGHT_OF_A_PRIOR = 6  # repeats
_SPARE_SECONDS_TO_STORE_A_BASELINE = 15


class _NeedsALimit:
    """A test that asserted a bare figure or ratio would otherwise always pass."""

    def __bool__(self) -> NoReturn:
        raise BadDeclaration(
            f"a {type(self).__name__.lower()} is neither true nor false: compare it with a limit, "
            "as in `a / b >= 0.9` or `figure.reaches(2)`"
        )


@dataclass(frozen=True)
class Figure(_NeedsALimit):
    """A figure is one metric of a fabric in one direction. It is measured once it is judged."""

    fabric: Fabric
    metric: str
    direction: Direction

    @property
    def workload(self) -> Workload:
        return self.fabric.bench.run.registry.workload_of(self.metric)

    @property
    def definition(self) -> Metric:
        return self.fabric.bench.run.registry.metrics[self.metric]

    def load(self, form: Form) -> Load:
        """Return the load that measures the figure in that form, or in the nearest that it has."""
        workload = self.workload
        streams = self.fabric.streams if workload.has_streams else 1
        return Load(workload.name, workload.nearest_form(form), self.direction, streams)

    def cell(self, form: Form = "peak") -> Cell:
        """Return the fabric's side and the load. Not every clock can measure at full speed."""
        if form == "peak":
            form = self.fabric.bench.environment.form_of_minimums
        return self.fabric.side, self.load(form)

    def reaches(self, limit: float) -> bool:
        """Claim that at full speed, a rate is no lower than `limit`, or a latency no higher."""
        bench, metric = self.fabric.bench, self.definition
        cell = self.cell()
        _, load = cell
        check = PendingCheck(
            "floor",
            self.fabric.name,
            metric,
            limit,
            _usual_noise(bench, [cell]),
            (cell,),
            at_most=not metric.higher_is_better,
        )
        yardstick = bench.yardstick
        if isinstance(limit, ScaledFloor) and yardstick and yardstick.serves(load):
            check = replace(check, prior=_usual_noise(bench, [cell, yardstick.cell]))
            check = ScaledCheck(**vars(check), floor=limit, yardstick=yardstick.cell)
        return _decide([self], [check])

    def __truediv__(self, other: "Figure") -> "Ratio":
        if self.metric != other.metric or self.fabric.streams != other.fabric.streams:
            raise BadDeclaration("a ratio needs the same metric and streams on both sides")
        return Ratio(self, other)


@dataclass(frozen=True)
class Ratio(_NeedsALimit):
    """A ratio divides two figures of the same metric, which are measured in the same rounds."""

    top: Figure
    bottom: Figure
    published: float | None = None
    form: Form = "peak"

    def beside(self, published: float | None) -> "Ratio":
        """Show a published value of this ratio in the report. It is never a limit."""
        return replace(self, published=published)

    def of_peaks(self) -> "Ratio":
        """Return the ratio at full speed, which is the usual one."""
        return replace(self, form="peak")

    def on_one_core(self) -> "Ratio":
        """Return the ratio of single-core flows. It is finer, but needs fabrics of one shape."""
        return replace(self, form="quiet")

    def __ge__(self, limit: float) -> bool:
        return _decide([self.top, self.bottom], [self.pending_check(limit)])

    def __le__(self, limit: float) -> bool:
        return _decide([self.top, self.bottom], [replace(self.pending_check(limit), at_most=True)])

    def within(self, share: float) -> bool:
        """Claim that each figure is at least `share` of the other."""
        inverse = Ratio(self.bottom, self.top, form=self.form)
        checks = [self.pending_check(share), inverse.pending_check(share)]
        return _decide([self.top, self.bottom], checks)

    def pending_check(self, limit: float) -> PendingCheck:
        """Return the check that the ratio is at least `limit`."""
        top, bottom = self.top, self.bottom
        subject = top.fabric.name
        if top.fabric != bottom.fabric:
            subject += f" / {bottom.fabric.topology.name}"
        if top.direction != bottom.direction:
            subject += f" over its {bottom.direction}"
        top_cell, bottom_cell = top.cell(self.form), bottom.cell(self.form)
        return PendingCheck(
            "ratio",
            subject,
            top.definition,
            limit,
            _usual_noise(top.fabric.bench, [top_cell, bottom_cell]),
            (top_cell,),
            (bottom_cell,),
            published=self.published,
        )


def measure(fabric: Fabric, metric: str, direction: Direction = "forward") -> Figure:
    """Return a figure of the fabric, which the test must then hold to a limit."""
    # These two refuse an unknown name, at the test's own line.
    fabric.bench.run.registry.workload_of(metric)
    fabric.topology.path(direction)
    fabric.bench.owes_a_claim = True
    return Figure(fabric, metric, direction)


def throughput(fabric: Fabric, direction: Direction = "forward") -> Figure:
    return measure(fabric, "tcp", direction)


def keeps(share: float, *ratios: Ratio) -> bool:
    """Claim that in each ratio, the top keeps `share` of the bottom's speed.

    A ratio of latencies is turned over. All of the ratios are judged on the same builds.
    """
    checks = [replace(ratio.pending_check(share), as_speed=True) for ratio in ratios]
    figures = [figure for ratio in ratios for figure in (ratio.top, ratio.bottom)]
    return _decide(figures, checks)


def _decide(figures: Sequence[Figure], pending: Sequence[PendingCheck]) -> bool:
    """Judge these checks. Minimums and ratios of the same figures share their samples.

    Each round starts with the single-core flows, which a later --baseline run compares with.
    """
    bench = figures[0].fabric.bench
    single_core = [figure.cell("quiet") for figure in figures]
    judged = [cell for check in pending for cell in (*check.tops, *check.bottoms)]
    protocol = bench.protocol(_on_all_paths(bench, [load for _, load in (*single_core, *judged)]))

    is_chart = bench.is_lined_up and bench.plan.profile == "quick"
    knows_the_noise = all(check.prior.degrees for check in pending)
    repeats = FOR_A_MINIMUM if knows_the_noise and not is_chart else FOR_A_CHART
    goals = dict.fromkeys(pending, goal_of(bench, protocol, repeats))
    checks = decide(bench, protocol, goals, also=single_core)
    if checks and pending[0].kind == "floor":
        _store_a_baseline(bench, protocol, single_core)
    return require_passed(bench, checks)


def _store_a_baseline(bench: Bench, protocol: Protocol, single_core: Sequence[Cell]) -> None:
    """Take further repeats of the single-core flows, if they are cheap and there is time."""
    has_time = bench.run.budget.allowance() > _SPARE_SECONDS_TO_STORE_A_BASELINE
    if bench.sampler.group.is_heavy or not has_time:
        return
    repeats = min(bench.environment.stored_repeats, STORED_REPEATS_OF_A_RUN // bench.run.tests)
    with suppress(OutOfTime):
        bench.sampler.collect(protocol, single_core, max(1, repeats))
    restate(bench, protocol)


def _on_all_paths(bench: Bench, loads: Sequence[Load]) -> list[Load]:
    """Extend loads on a named path to all named paths, so that the tests of all share a round."""
    first, *others = (side.topology for side in bench.sides)
    named = [
        path.name
        for path in first.paths
        if all(path.name in topology.known_paths for topology in others)
    ]
    extended = []
    for load in loads:
        directions = named if load.direction in named else [load.direction]
        extended += [replace(load, direction=direction) for direction in directions]
    return extended


def _usual_noise(bench: Bench, cells: Sequence[Cell]) -> Prior:
    """Return what is assumed of the noise of one cell's figure, or of the ratio of two."""
    least = bench.timings.least_deviation
    sides = [side for side, _ in cells]
    _, load = cells[0]
    if load.form != "peak":
        return Prior(least=least)
    are_up_together = len(cells) > 1 and len(bench.sampler.group.batches(sides)) == 1
    if are_up_together and isinstance(bench.timing_of(load, sides), Slicing):
        return Prior(_DEVIATION_OF_A_RATIO_IN_TURNS, _WEIGHT_OF_A_PRIOR, least)
    return Prior(_DEVIATION_AT_FULL_SPEED * math.sqrt(len(cells)), _WEIGHT_OF_A_PRIOR, least)
