"""A check that is yet to be made, and what some rounds say of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from fabricbench.errors import BadDeclaration
from fabricbench.model import verdicts
from fabricbench.model.details import (
    AsSpeed,
    BothFigures,
    ConnectionsHeld,
    Death,
    Detail,
    HeldBackByMaxRate,
    SenderAtItsLimit,
    Silence,
)
from fabricbench.model.results import Check, Figures, Kind, Way
from fabricbench.model.workloads import CONNECTIONS_HELD, SENDER_BOUND, SILENT_SECONDS, Load, Metric
from fabricbench.sampling.protocol import Cell, Readings, Side
from fabricbench.stats.sequential import Estimate, Judgement, Prior, estimate


@dataclass(frozen=True, eq=False)
class PendingCheck:
    """The question whether a metric of `tops`, or its ratio to that of `bottoms`, is in its limit.

    A cell is one load on one side. Several cells, such as the two directions of a workload, are
    pooled: their mean is judged.
    """

    kind: Kind
    subject: str
    metric: Metric
    limit: float
    prior: Prior
    tops: tuple[Cell, ...]
    bottoms: tuple[Cell, ...] = ()
    at_most: bool = False
    as_speed: bool = False
    """Turn a ratio of latencies over, so that below 1 is worse whatever the metric."""
    published: float | None = None

    def __post_init__(self) -> None:
        if self.metric.is_exact:
            raise BadDeclaration(f"{self.metric.name} is exact, so only --against can judge it")
        if not (isinstance(self.limit, int | float) and 0 <= self.limit < math.inf):
            raise BadDeclaration(f"a limit must be a finite number from 0, not {self.limit!r}")

    @property
    def cells(self) -> tuple[Cell, ...]:
        return *self.tops, *self.bottoms

    @property
    def side(self) -> Side:
        return self.tops[0][0]

    @property
    def load(self) -> Load:
        return self.tops[0][1]

    @property
    def unit(self) -> str:
        return self.metric.unit(self.side.connection.target.clock)

    @property
    def is_change(self) -> bool:
        return self.kind in ("against", "baseline")

    @property
    def _is_turned_over(self) -> bool:
        return self.as_speed and not self.metric.higher_is_better

    def with_limit_for(self, rounds: Sequence[Readings]) -> "PendingCheck":
        """Return the check with the limit that holds for these rounds. Most limits are fixed."""
        return self

    def logs(self, rounds: Sequence[Readings]) -> list[float]:
        """Return the logarithm of the judged figure in each round."""
        name = self.metric.name
        base = 0 if self.kind == "floor" else self.metric.base
        weight = (-1 if self._is_turned_over else 1) / len(self.tops)

        def total(readings: Readings, cells: Sequence[Cell]) -> float:
            return sum(math.log(readings[cell].values[name] + base) for cell in cells)

        return [
            weight * (total(readings, self.tops) - total(readings, self.bottoms))
            for readings in rounds
        ]

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        return estimate(self.logs(rounds), self.prior)

    def suspicion(self, rounds: Sequence[Readings]) -> float:
        """Return how much worse the new side looks so far: 0 is no change, and 1 the limit."""
        if self.kind != "against" or not 0 < self.limit < 1:
            return 0
        return fmean(self.logs(rounds)) / math.log(self.limit)

    def judge(self, estimated: Estimate, risks: tuple[float, float]) -> Judgement:
        """Judge an estimate at a look that may take these risks of a wrong pass and alarm."""
        return verdicts.judge_estimate(estimated, self.limit, risks, self.at_most, self.is_change)

    def details(self, rounds: Sequence[Readings]) -> Iterator[Detail]:
        """Yield what a reader should know beside the judged figure."""
        if self.bottoms:
            top, bottom = self.mean(rounds, self.tops), self.mean(rounds, self.bottoms)
            yield BothFigures(top, bottom, self.unit)
            if self._is_turned_over and self.kind == "ratio":
                yield AsSpeed()

        all_counts = [readings[self.tops[0]].counts for readings in rounds]
        silences = [counts[SILENT_SECONDS] for counts in all_counts if SILENT_SECONDS in counts]
        if silences:
            yield Silence(self.load.workload, min(silences))
        held = [counts[CONNECTIONS_HELD] for counts in all_counts if CONNECTIONS_HELD in counts]
        if held:
            yield ConnectionsHeld(min(held))

        sender_bound_sides = [
            cell[0]
            for cell in self.cells
            if fmean(readings[cell].counts.get(SENDER_BOUND, 0) for readings in rounds) >= 0.5
        ]
        for side in dict.fromkeys(sender_bound_sides):
            if side.environment.may_cap_the_sender:
                yield HeldBackByMaxRate(str(side))
            else:
                yield SenderAtItsLimit(side.topology.name)

    def mean(self, rounds: Sequence[Readings], cells: Sequence[Cell]) -> float:
        """Return these cells' mean as the ratio takes it, so that a reader can check the ratio."""
        name, base = self.metric.name, self.metric.base
        values = [readings[cell].values[name] for readings in rounds for cell in cells]
        mean = geometric_mean(value + base for value in values)
        return 0 if math.isclose(mean, base) else mean - base

    def old_figure(self, rounds: Sequence[Readings]) -> float:
        return self.mean(rounds, self.bottoms)

    def answered(self, test: str, judgement: Judgement, rounds: Sequence[Readings]) -> Check:
        """Return the check to record for a judgement of these rounds."""
        check = self._check(test, judgement, self._worst_load(rounds), tuple(self.details(rounds)))
        figures = None
        if self.is_change:
            new, old = self.mean(rounds, self.tops), self.old_figure(rounds)
            figures = Figures(new, old, self.unit, self.metric.higher_is_better, self.metric.base)
        return replace(check, spread=self.estimate(rounds).spread, figures=figures)

    def as_dead(self, test: str, repeats: int, load: Load, symptom: str) -> Check:
        """Return the check to record when the new side does not carry one of the loads."""
        check = self._check(test, verdicts.judge_dead(repeats), load, (Death(symptom),))
        return replace(check, is_dead=True)

    def _worst_load(self, rounds: Sequence[Readings]) -> Load:
        """Return the one of the pooled loads that did worst, after which the check is filed."""
        if len(self.tops) == 1:
            return self.load
        pairs = zip(self.tops, self.bottoms, strict=True)
        alone = [replace(self, tops=(top,), bottoms=(bottom,)) for top, bottom in pairs]
        return min(alone, key=lambda check: sum(check.logs(rounds))).load

    def _check(
        self, test: str, judgement: Judgement, load: Load, details: tuple[Detail, ...]
    ) -> Check:
        ways = [Way(pooled.direction, pooled.ip) for _, pooled in self.tops]
        return Check(
            test=test,
            kind=self.kind,
            metric=self.metric.name,
            value=judgement.value,
            interval=judgement.interval,
            limit=float(self.limit),
            verdict=judgement.verdict,
            subject=self.subject,
            unit=self.unit if self.kind == "floor" else "",
            form=load.form,
            direction=load.direction,
            instances=judgement.count,
            at_most=self.at_most,
            provisional=getattr(self.limit, "provisional", False),
            source=getattr(self.limit, "source", None),
            fabric=self.side.topology.name,
            published=self.published,
            ip=load.ip,
            stage=load.stage,
            workload=load.workload,
            pooled_ways=ways if len(ways) > 1 else [],
            details=details,
        )
