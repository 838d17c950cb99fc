"""One test's fabrics: it samples them until its questions are decided, and keeps the record."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fabricbench.judge import LOOKS, Estimate, estimate, judge
from fabricbench.lab import Lab
from fabricbench.metrics import METRICS, Load, Reading
from fabricbench.results import Check, Kind, Measurement
from fabricbench.station import Instance
from fabricbench.topology import Topology
from fabricbench.trial import Side, Trial
from fabricbench.wording import number

# Each further kind of traffic makes a round longer, so it adds to the budget.
_BUDGET_SHARE_PER_LOAD = 0.2
_STORED_PER_RUN, _MOST_STORED = 36, 12  # instances


@dataclass(frozen=True)
class Fabric:
    """A topology on the site under test. Each sample of it comes from a new instance."""

    bench: "Bench"
    topology: Topology
    streams: int

    @property
    def side(self) -> Side:
        return Side(self.bench.lab.subject, self.topology)

    @property
    def name(self) -> str:
        return self.topology.name + (f", {self.streams} streams" if self.streams > 1 else "")

    def run(self, node: str, *argv: str) -> str:
        """Run a command in one namespace of the instance that the next sample will use."""
        return self.bench.instance(self.side).run(node, *argv)


@dataclass(frozen=True)
class Question:
    """Is a metric of `side`, or its ratio to that of `over`, within a limit?"""

    kind: Kind
    subject: str
    metric: str
    load: Load
    side: Side
    limit: float
    over: Side | None = None
    at_most: bool = False
    estimator: Callable[[list[float]], Estimate] | None = None
    """Replaces the usual estimate from the samples."""

    @property
    def sides(self) -> list[Side]:
        return [self.side, self.over] if self.over else [self.side]


class Bench:
    """All fabrics of one test are built together and measured in alternation."""

    def __init__(self, lab: Lab, test: str, on_round: Callable[[], None] = lambda: None) -> None:
        self.lab = lab
        self.test = test
        self.fabrics: list[Fabric] = []
        self._on_round = on_round
        self._trial: Trial | None = None

    def fabric(self, topology: Topology, streams: int = 1) -> Fabric:
        self.close()
        self.fabrics.append(Fabric(self, topology, streams))
        return self.fabrics[-1]

    @property
    def trial(self) -> Trial:
        if not self._trial:
            topologies = dict.fromkeys(fabric.topology for fabric in self.fabrics)
            sides = (Side(station, each) for each in topologies for station in self.lab.stations)
            self._trial = self.lab.trial(tuple(sides))
        return self._trial

    def stand(self) -> None:
        """Build the first instances, unless an earlier test has left samples to share."""
        if self.fabrics and not self.trial.has_samples:
            plan = self.lab.plan
            is_lone = len(self.trial.sides) == 1 and not plan.site.kernel
            self.trial.stand(with_spare=is_lone and plan.profile != "smoke")

    def instance(self, side: Side) -> Instance:
        self.trial.stand()
        return self.trial.instances[side]

    def close(self) -> None:
        trial, self._trial = self._trial, None
        if trial:
            trial.tear_down()

    def decide(
        self, questions: Sequence[Question], also: Sequence[Load] = (), looks: Sequence[int] = LOOKS
    ) -> list[Check]:
        """Sample until every question is decided or the budget is spent, and record it all.

        The loads of `also` are measured along, to be stored, and not judged.
        """
        if self.lab.plan.profile == "smoke":
            self.trial.check()
            return []
        pace = self.lab.pace
        loads = list(dict.fromkeys(question.load for question in questions))
        budget = pace.budget_seconds * (1 + _BUDGET_SHARE_PER_LOAD * (len(loads) - 1))
        deadline = time.monotonic() + budget
        # A small run has the time to store a better baseline.
        stored = dict.fromkeys(also, min(_MOST_STORED, max(1, _STORED_PER_RUN // self.lab.tests)))
        checks: dict[Question, Check] = {}
        undecided, was_red = list(questions), False
        # Samples that an earlier test left are all used.
        shared = min(len(self.trial.rounds(each.load, each.sides)) for each in questions)
        for look in (each for each in looks if shared <= each <= pace.most_instances):
            # The first look is for other tests to share. Later ones need only the open questions.
            needed = [side for question in undecided for side in question.sides]
            sides = self.trial.sides if look == looks[0] else list(dict.fromkeys(needed))
            self._sample(stored | {each.load: look for each in undecided}, sides, along=also)
            for question in undecided:
                checks[question] = self._check(question, look, len(questions))
            undecided = [each for each in undecided if checks[each].verdict == "inconclusive"]
            if not undecided or was_red or time.monotonic() > deadline:
                break
            # Once a check has failed the test is red, and the others get just one more look.
            was_red = any(check.verdict == "fail" for check in checks.values())
        self._sample(stored, self.trial.sides)
        for load in (*loads, *also):
            self._record(load)
        self.lab.results.checks += checks.values()
        return list(checks.values())

    def _sample(
        self, wanted: dict[Load, int], sides: list[Side], along: Sequence[Load] = ()
    ) -> None:
        """Until each load has its number of rounds. Those of `along` cause no round themselves."""
        while True:
            lacking = [
                load for load, n in wanted.items() if len(self.trial.rounds(load, sides)) < n
            ]
            if not set(lacking) - set(along):
                return
            self._on_round()
            self.trial.sample(lacking, sides)

    def _check(self, question: Question, look: int, questions: int) -> Check:
        load, metric = question.load, METRICS[question.metric]
        unit = metric.unit(self.lab.plan.site.clock)
        rounds = self.trial.rounds(load, question.sides)[:look]
        samples = [each[question.side].values[metric.name] for each in rounds]
        detail = ""
        if question.over:
            others = [each[question.over].values[metric.name] for each in rounds]
            both = (number(statistics.geometric_mean(each)) for each in (samples, others))
            detail = f"{' against '.join(both)} {unit}"
            samples = [ours / theirs for ours, theirs in zip(samples, others, strict=True)]
            if question.kind == "against" and not metric.higher_is_better:
                samples = [1 / ratio for ratio in samples]
        if question.estimator:
            found = question.estimator(samples)
        else:
            found = estimate(samples, self.lab.pace.least_spread)
        judgement = judge(found, question.limit, self.lab.tests * questions, question.at_most)
        return Check(
            test=self.test,
            kind=question.kind,
            metric=metric.name,
            value=judgement.value,
            interval=judgement.interval,
            limit=float(question.limit),
            verdict=judgement.verdict,
            subject=question.subject,
            unit=unit if question.kind == "floor" else "",
            form=load.form,
            direction=load.direction,
            instances=look,
            at_most=question.at_most,
            provisional=getattr(question.limit, "provisional", False),
            source=getattr(question.limit, "source", None),
            detail=detail,
        )

    def _record(self, load: Load) -> None:
        for side in self.trial.sides:
            readings = self.trial.readings(side, load)
            for metric in load.metrics:
                samples = [reading.values[metric.name] for reading in readings]
                measurement = Measurement(
                    test=self.test,
                    fabric=side.topology.name,
                    metric=metric.name,
                    unit=metric.unit(side.station.site.clock),
                    value=statistics.geometric_mean(samples),
                    samples=samples,
                    form=load.form,
                    direction=load.direction,
                    streams=load.streams,
                    site=side.station.name,
                    topology=side.topology.digest,
                    counts=mean_counts(readings),
                    settings=readings[0].settings,
                )
                self.lab.results.measurements.append(measurement)


def mean_counts(readings: list[Reading]) -> dict[str, float]:
    names = readings[0].counts
    return {name: statistics.fmean(each.counts[name] for each in readings) for name in names}
