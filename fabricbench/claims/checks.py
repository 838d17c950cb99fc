"""A check that is yet to be made, and its verdict from the rounds that have been sampled."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from fabricbench.model.results import Check, Kind
from fabricbench.model.workloads import SENDER_BOUND, Load, Metric
from fabricbench.report.wording import number
from fabricbench.sampling.rounds import Cell, Round, Side
from fabricbench.stats.judge import Estimate, estimate, judge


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

    @property
    def cells(self) -> list[Cell]:
        own = (self.side, self.load)
        return [own, self.over] if self.over else [own]

    def answer(self, test: str, rounds: list[Round], least_spread: float, checks: int) -> Check:
        """`checks` is how many share the run's false-alarm rate."""
        metric = self.metric
        unit = metric.unit(self.side.connection.target.clock)
        columns = [[each[cell].values[metric.name] for each in rounds] for cell in self.cells]
        samples, details = columns[0], []
        if self.over:
            both = (number(statistics.geometric_mean(each)) for each in columns)
            details.append(f"{' against '.join(both)} {unit}")
            power = -1 if self.as_speed and not metric.higher_is_better else 1
            details += ["as a speed"] * (power < 0 and self.kind == "ratio")
            samples = [(ours / theirs) ** power for ours, theirs in zip(*columns, strict=True)]
        for cell in self.cells:
            if statistics.fmean(each[cell].counts.get(SENDER_BOUND, 0) for each in rounds) >= 0.5:
                details.append(f"on {cell[0].topology.name} the sender could go no faster")
        found = self.estimator(samples) if self.estimator else estimate(samples, least_spread)
        judgement = judge(found, self.limit, checks, self.at_most)
        return Check(
            test=test,
            kind=self.kind,
            metric=metric.name,
            value=judgement.value,
            interval=judgement.interval,
            limit=float(self.limit),
            verdict=judgement.verdict,
            subject=self.subject,
            unit=unit if self.kind == "floor" else "",
            form=self.load.form,
            direction=self.load.direction,
            instances=len(rounds),
            at_most=self.at_most,
            provisional=getattr(self.limit, "provisional", False),
            source=getattr(self.limit, "source", None),
            detail="; ".join(details),
            fabric=self.side.topology.name,
            published=self.published,
        )
