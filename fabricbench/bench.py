"""One test's fabrics: it samples them until its questions are decided, and keeps the record."""

import statistics
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from fabricbench.judge import LOOKS
from fabricbench.lab import Lab
from fabricbench.metrics import Load, Reading
from fabricbench.pace import Pace
from fabricbench.question import Question
from fabricbench.results import Check, Measurement
from fabricbench.station import Instance
from fabricbench.topology import Container, Topology, VirtualMachine
from fabricbench.topology.drawing import draw
from fabricbench.trial import Cell, Side, Trial

# Each further kind of traffic makes a round longer, so it adds to the budget.
_BUDGET_SHARE_PER_LOAD = 0.2
_BUDGETS_IF_HEAVY = 3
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
        """Run a command in one node of the instance that the next sample will use."""
        return self.bench.instance(self.side).run(node, *argv)


class Bench:
    """All fabrics of one test are built together and measured in alternation."""

    def __init__(
        self,
        lab: Lab,
        test: str,
        on_round: Callable[[], None] = lambda: None,
        probes: Sequence[str] = ("tcp",),
        pace: Pace | None = None,
    ) -> None:
        self.lab = lab
        self.test = test
        self.probes = probes
        """The metrics of this test: those asked for, or else its own."""
        self.pace = pace or lab.pace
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
            self._trial = self.lab.trial(tuple(sides), self.pace)
        return self._trial

    @property
    def proves_traffic_only(self) -> bool:
        return self.lab.plan.profile == "smoke"

    def stand(self) -> None:
        """Build the first instances, unless an earlier test has left samples to share."""
        if self.fabrics and not self.trial.has_carried_traffic:
            is_lone = len(self.trial.sides) == 1 and not self.lab.plan.site.kernel
            self.trial.stand(
                with_spare=is_lone and not (self.proves_traffic_only or self._is_heavy)
            )

    def instance(self, side: Side) -> Instance:
        self.trial.stand(next(batch for batch in self.trial.batches() if side in batch))
        return self.trial.instances[side]

    def close(self, wait: bool = True) -> None:
        trial, self._trial = self._trial, None
        if trial:
            trial.tear_down(wait)

    def decide(
        self, questions: Sequence[Question], also: Sequence[Load] = (), looks: Sequence[int] = LOOKS
    ) -> list[Check]:
        """Sample until every question is decided or the budget is spent, and record it all.

        The loads of `also` are measured along, to be stored, and not judged.
        """
        if self.proves_traffic_only:
            if not self.trial.has_carried_traffic:
                self.trial.check()
            return []
        pace, trial = self.pace, self.trial
        cells = [cell for question in questions for cell in question.cells]
        deadline = time.monotonic() + self._budget(len({load for _, load in cells}))
        looks = sorted({max(each, pace.least_instances) for each in looks})
        # A small run has the time to store a better baseline.
        stored = min(_MOST_STORED, _STORED_PER_RUN // self.lab.tests)
        stored = 1 if self._is_heavy else max(1, stored)
        checks: dict[Question, Check] = {}
        undecided, was_red = list(questions), False
        # Samples that an earlier test left are all used.
        shared = min(len(trial.rounds(each.cells)) for each in questions)
        for look in (each for each in looks if min(shared, looks[-1]) <= each):
            # The first look is for other tests to share. Later ones need only the open questions.
            wanted = [each.cells for each in undecided]
            self._sample(wanted, look, look == looks[0], dict.fromkeys(also, stored))
            for each in undecided:
                rounds, sharing = trial.rounds(each.cells)[:look], self.lab.tests * len(questions)
                checks[each] = each.answer(self.test, rounds, pace.least_spread, sharing)
            undecided = [each for each in undecided if checks[each].verdict == "inconclusive"]
            if not undecided or was_red or time.monotonic() > deadline:
                break
            if look >= pace.most_instances:
                break
            # Once a check has failed the test is red, and the others get just one more look.
            was_red = any(check.verdict == "fail" for check in checks.values())
        kept = [(question.side, load) for question in questions for load in also]
        self._sample([[cell] for cell in kept], stored, is_wide=True, along={})
        self._record([*cells, *kept])
        self.lab.results.checks += checks.values()
        return list(checks.values())

    def collect(self, cells: Sequence[Cell], instances: int) -> list[list[Reading]]:
        """The readings of each cell from at least so many instances, recorded and not judged."""
        self._sample([cells], max(instances, self.pace.least_instances), is_wide=False, along={})
        self._record(cells)
        return [self.trial.readings(*cell) for cell in cells]

    @property
    def _is_heavy(self) -> bool:
        """Whether a round takes many seconds to build."""
        topologies = [fabric.topology for fabric in self.fabrics]
        return any(t.every(VirtualMachine) or t.every(Container) or t.counted for t in topologies)

    def _budget(self, loads: int) -> float:
        budgets = len(self.trial.batches()) * (_BUDGETS_IF_HEAVY if self._is_heavy else 1)
        return self.pace.budget_seconds * budgets * (1 + _BUDGET_SHARE_PER_LOAD * (loads - 1))

    def _sample(
        self, wanted: Sequence[Sequence[Cell]], rounds: int, is_wide: bool, along: dict[Load, int]
    ) -> None:
        """Until each group of cells has been in so many rounds. `along` causes no round itself.

        A wide round has every fabric of the test, and every path that they all name.
        """
        trial = self.trial
        while cells := [c for group in wanted if len(trial.rounds(group)) < rounds for c in group]:
            sides = trial.sides if is_wide else list(dict.fromkeys(side for side, _ in cells))
            loads = [load for _, load in cells]
            loads += [each for each, n in along.items() if len(trial.readings(sides[0], each)) < n]
            self._on_round()
            trial.sample(
                list(dict.fromkeys(_on_all_paths(loads, sides) if is_wide else loads)), sides
            )

    def _record(self, cells: Iterable[Cell]) -> None:
        results = self.lab.results
        for side, load in dict.fromkeys(cells):
            readings, topology = self.trial.readings(side, load), side.topology
            if topology.digest not in results.fabrics:
                results.fabrics[topology.digest] = draw(topology)
            for metric in load.metrics:
                samples = [reading.values[metric.name] for reading in readings]
                measurement = Measurement(
                    test=self.test,
                    fabric=topology.name,
                    metric=metric.name,
                    unit=metric.unit(side.station.site.clock),
                    value=statistics.geometric_mean(samples),
                    samples=samples,
                    form=load.form,
                    direction=load.direction,
                    streams=load.streams,
                    site=side.station.name,
                    topology=topology.digest,
                    counts=mean_counts(readings),
                    settings=readings[0].settings,
                    offered=load.rate,
                    inventory=self.trial.inventories.get(side, {}),
                )
                results.measurements.append(measurement)


def mean_counts(readings: list[Reading]) -> dict[str, float]:
    names = [name for name in readings[0].counts if all(name in each.counts for each in readings)]
    return {name: statistics.fmean(each.counts[name] for each in readings) for name in names}


def _on_all_paths(loads: list[Load], sides: Collection[Side]) -> list[Load]:
    named = set.intersection(*({path.name for path in side.topology.paths} for side in sides))
    siblings = (replace(k, direction=name) for k in loads if k.direction in named for name in named)
    return [*loads, *siblings]
