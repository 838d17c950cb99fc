"""A check that is yet to be made, and its verdict from the rounds that have been sampled."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from fabricbench.errors import BadDeclaration
from fabricbench.model.results import Check, Kind
from fabricbench.model.workloads import SENDER_BOUND, Load, Metric
from fabricbench.report.wording import number
from fabricbench.sampling.rounds import Cell, Round, Side
from fabricbench.stats.judge import Estimate, Judgement, estimate, judge


@dataclass(frozen=True)
class PendingCheck:
    """Is a metric of `side`, or its ratio to that of `over`, within a limit?"""

    kind: Kind
    subject: str
    metric: Metric
    load: Load
    side: Side
    limit: float
    over: Cell | None = None
    at_most: bool = False
    as_speed: bool = False
    """Turn a ratio of latencies over, so that below 1 is worse whatever the metric."""
    estimator: Callable[[list[float]], Estimate] | None = None
    """Replaces the usual estimate from the samples."""
    published: float | None = None
    least_to_fail: int = 1
    """So many builds must have been seen before it fails."""
    further_looks: int = 0
    """Beyond those that its estimate allows for."""

    def __post_init__(self) -> None:
        if not (isinstance(self.limit, int | float) and 0 <= self.limit < math.inf):
            raise BadDeclaration(f"a limit must be a finite number from 0, not {self.limit!r}")

    @property
    def cells(self) -> list[Cell]:
        own = (self.side, self.load)
        return [own, self.over] if self.over else [own]

    def given(self, rounds: Sequence[Round]) -> "PendingCheck":
        """With the limit that holds for these rounds."""
        return self

    def samples(self, rounds: Sequence[Round]) -> list[float]:
        metric, (ours, *theirs) = self.metric, self._columns(rounds)
        if not theirs:
            return ours
        pairs = zip(ours, theirs[0], strict=True)
        return [((a + metric.base) / (b + metric.base)) ** self._power for a, b in pairs]

    def estimate(self, rounds: Sequence[Round], least_spread: float) -> Estimate:
        samples = self.samples(rounds)
        found = self.estimator(samples) if self.estimator else estimate(samples, least_spread)
        return replace(found, looks=found.looks + self.further_looks)

    def answer(self, test: str, rounds: list[Round], least_spread: float, checks: int) -> Check:
        """`checks` is how many share the run's false-alarm rate."""
        found = self.estimate(rounds, least_spread)
        judgement = judge(found, self.limit, checks, self.at_most)
        if judgement.verdict == "fail" and len(rounds) < self.least_to_fail:
            judgement = replace(judgement, verdict="inconclusive")
        check = self._check(test, judgement, len(rounds), "; ".join(self._details(rounds)))
        return replace(check, spread=found.spread)

    def as_dead(self, test: str, rounds: int, symptom: str) -> Check:
        check = self._check(test, Judgement(0, (0, 0), "fail"), rounds + 1, symptom)
        return replace(check, is_dead=True)

    @property
    def _power(self) -> int:
        return -1 if self.as_speed and not self.metric.higher_is_better else 1

    @property
    def _unit(self) -> str:
        return self.metric.unit(self.side.connection.target.clock)

    def _columns(self, rounds: Sequence[Round]) -> list[list[float]]:
        return [[each[cell].values[self.metric.name] for each in rounds] for cell in self.cells]

    def _details(self, rounds: Sequence[Round]) -> Iterator[str]:
        if self.over:
            both = (number(self.metric.mean(each)) for each in self._columns(rounds))
            yield f"{' against '.join(both)} {self._unit}"
            if self._power < 0 and self.kind == "ratio":
                yield "as a speed"
        for cell in self.cells:
            if statistics.fmean(each[cell].counts.get(SENDER_BOUND, 0) for each in rounds) < 0.5:
                continue
            if cell[0].connection.target.existing:
                yield f"--max-rate held the {cell[0].connection.name} back"
            else:
                yield f"on {cell[0].topology.name} the sender could go no faster"

    def _check(self, test: str, judgement: Judgement, builds: int, detail: str) -> Check:
        return Check(
            test=test,
            kind=self.kind,
            metric=self.metric.name,
            value=judgement.value,
            interval=judgement.interval,
            limit=float(self.limit),
            verdict=judgement.verdict,
            subject=self.subject,
            unit=self._unit if self.kind == "floor" else "",
            form=self.load.form,
            direction=self.load.direction,
            instances=builds,
            at_most=self.at_most,
            provisional=getattr(self.limit, "provisional", False),
            source=getattr(self.limit, "source", None),
            detail=detail,
            fabric=self.side.topology.name,
            published=self.published,
            ip=self.load.ip,
            stage=self.load.stage,
        )
