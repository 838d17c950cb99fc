"""A check that is yet to be made, and what some rounds say of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from fabricbench.errors import BadDeclaration
from fabricbench.model.results import Check, Figures, Kind
from fabricbench.model.workloads import CONNECTIONS_HELD, SENDER_BOUND, SILENT_SECONDS, Load, Metric
from fabricbench.report import wording
from fabricbench.sampling.protocol import Cell, Readings, Side
from fabricbench.stats.sequential import Estimate, Judgement, Prior, estimate, judge


@dataclass(frozen=True, eq=False)
class PendingCheck:
    """Is a metric of `tops`, or its ratio to that of `bottoms`, within a limit?

    Several cells are twins, such as the two directions of a load, and their mean is judged.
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
    def is_change(self) -> bool:
        return self.kind in ("against", "baseline")

    def given(self, rounds: Sequence[Readings]) -> "PendingCheck":
        """With the limit that holds for these rounds."""
        return self

    def logs(self, rounds: Sequence[Readings]) -> list[float]:
        name, base = self.metric.name, self.metric.base * (self.kind != "floor")
        power = (-1 if self.as_speed and not self.metric.higher_is_better else 1) / len(self.tops)

        def total(readings: Readings, cells: Sequence[Cell]) -> float:
            return sum(math.log(readings[cell].values[name] + base) for cell in cells)

        return [power * (total(each, self.tops) - total(each, self.bottoms)) for each in rounds]

    def estimate(self, rounds: Sequence[Readings]) -> Estimate:
        return estimate(self.logs(rounds), self.prior)

    def judge(self, found: Estimate, risks: tuple[float, float]) -> Judgement:
        return judge(found, self.limit, risks, self.at_most, self.is_change)

    def details(self, rounds: Sequence[Readings]) -> Iterator[str]:
        if self.bottoms:
            both = (wording.number(self.mean(rounds, each)) for each in (self.tops, self.bottoms))
            yield f"{' against '.join(both)} {self.unit}"
            if self.as_speed and not self.metric.higher_is_better and self.kind == "ratio":
                yield "as a speed"
        counts = [each[self.tops[0]].counts for each in rounds]
        if silences := [each[SILENT_SECONDS] for each in counts if SILENT_SECONDS in each]:
            yield f"after {wording.duration(min(silences))} of silence"
        if held := [each[CONNECTIONS_HELD] for each in counts if CONNECTIONS_HELD in each]:
            yield f"{min(held):,.0f} connections held"
        for side in dict.fromkeys(
            cell[0]
            for cell in self.cells
            if fmean(each[cell].counts.get(SENDER_BOUND, 0) for each in rounds) >= 0.5
        ):
            if side.connection.target.existing:
                yield f"--max-rate held back {side}"
            else:
                yield f"on {side.topology.name} the sender could go no faster"

    def mean(self, rounds: Sequence[Readings], cells: Sequence[Cell]) -> float:
        """As the ratio takes it, so that a reader can work one out from the other."""
        base = self.metric.base
        mean = geometric_mean(
            each[k].values[self.metric.name] + base for each in rounds for k in cells
        )
        return 0 if math.isclose(mean, base) else mean - base

    def old_figure(self, rounds: Sequence[Readings]) -> float:
        return self.mean(rounds, self.bottoms)

    @property
    def unit(self) -> str:
        return self.metric.unit(self.side.connection.target.clock)

    def answered(self, test: str, judgement: Judgement, rounds: Sequence[Readings]) -> Check:
        twins = zip(self.tops, self.bottoms, strict=False)
        alone = [replace(self, tops=(top,), bottoms=(bottom,)) for top, bottom in twins] or [self]
        worst = min(alone, key=lambda each: sum(each.logs(rounds)))
        check = self._check(test, judgement, worst.load, "; ".join(self.details(rounds)))
        check.spread = self.estimate(rounds).spread
        if self.is_change:
            both, metric = (self.mean(rounds, self.tops), self.old_figure(rounds)), self.metric
            check.figures = Figures(*both, self.unit, metric.higher_is_better, metric.base)
        return check

    def as_dead(self, test: str, builds: int, load: Load, symptom: str) -> Check:
        check = self._check(test, Judgement("fail", 0, (0, 0), builds), load, symptom)
        check.is_dead = True
        return check

    def _check(self, test: str, judgement: Judgement, load: Load, detail: str) -> Check:
        twins = [wording.of_load(each, self.metric.name) for _, each in self.tops]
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
            detail=detail,
            fabric=self.side.topology.name,
            published=self.published,
            ip=load.ip,
            stage=load.stage,
            pooled=twins if twins[1:] else [],
        )
