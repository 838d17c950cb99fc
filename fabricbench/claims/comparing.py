"""Measure the candidates of `fabricbench compare` until each pair is told apart or tied."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, permutations
from typing import NamedTuple

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.goals import goal_of
from fabricbench.claims.paired_checks import usual_noise
from fabricbench.claims.preflight import never_carried, no_traffic
from fabricbench.claims.ranking import Gaps, are_in_order, ranking_of
from fabricbench.claims.recording import record
from fabricbench.errors import FabricError, Inconclusive, MissingPrerequisite, OutOfTime
from fabricbench.model.results import Gap
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.uncarried import Uncarried
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.questions import Question
from fabricbench.schedule.values import ScheduledLoad
from fabricbench.stats.ranking import difference
from fabricbench.stats.sequential import Judgement


class _Duel(NamedTuple):
    """A duel compares two candidates on one metric of one load."""

    scheduled: ScheduledLoad
    metric: Metric
    first: Side
    second: Side


def compare_candidates(fabric: Fabric) -> bool:
    """Record the candidates' ranking, and return True whatever its order.

    If a candidate broke or the time ran out, that is raised once the rest has been recorded.
    """
    bench = fabric.bench
    sides = [Side(connection, fabric.topology) for connection in bench.run.connections]
    loads = [scheduled.load for scheduled in fabric.along_its_paths(bench.scheduled.loads)]
    uncarried = never_carried(bench, loads, sides)
    metrics = sum(len(bench.workload(load).metrics) for load in loads if load not in uncarried)
    duels = bench.run.tests * metrics * math.comb(len(sides), 2)

    rows: list[Gaps] = []
    undecided: list[_Duel] = []
    out_of_time = None
    for phase in bench.scheduled.phases:
        placed = fabric.along_its_paths(phase.loads)
        carried = [scheduled for scheduled in placed if scheduled.load not in uncarried]
        race = _Race(fabric, sides, carried, alarm_share=1 / max(1, duels), earlier_rows=rows)
        try:
            undecided += race.run()
        except OutOfTime as error:
            out_of_time = error
            break
        rows = race.rows()
        uncarried |= race.dead_on_all()

    _record_ranking(fabric, sides, rows, uncarried)
    if out_of_time:
        raise out_of_time
    if not rows:
        raise no_traffic(uncarried)
    still_open = {
        duel.metric.name for duel in undecided if not are_in_order(duel.first, duel.second, rows)
    }
    if still_open:
        raise Inconclusive(
            f"{fabric.name}: the time ran out before the candidates were told apart "
            f"or tied on {', '.join(sorted(still_open))}. --budget gives more."
        )
    return True


def _record_ranking(
    fabric: Fabric, sides: Sequence[Side], rows: Sequence[Gaps], uncarried: Mapping[Load, Uncarried]
) -> None:
    """Record the order of the candidates that ran, and raise the errors of those that broke."""
    faults = fabric.bench.sampler.group.broken
    # What every candidate lacks, the machine does.
    if all(isinstance(faults.get(side), MissingPrerequisite) for side in sides):
        raise faults[sides[0]]
    broken = {side: str(faults[side]) for side in sides if side in faults}
    if rows or broken:
        ranking = ranking_of(fabric, rows, broken, list(uncarried))
        fabric.bench.run.results.rankings.append(ranking)
    if broken:
        raise FabricError("\n".join(broken.values()))


class _Race:
    """A race runs all candidates through one phase. Each duel has `alarm_share` of the alarms."""

    def __init__(
        self,
        fabric: Fabric,
        sides: Sequence[Side],
        loads: Sequence[ScheduledLoad],
        alarm_share: float,
        earlier_rows: Sequence[Gaps],
    ) -> None:
        self._bench = bench = fabric.bench
        self._sides = sides
        self._loads = loads
        self._alarm_share = alarm_share
        self._earlier_rows = earlier_rows
        self._protocol = bench.scheduled_protocol(loads, sides, may_skip_steps=True)
        self._samples = bench.run.samples[self._protocol]
        self._goals = {
            scheduled: goal_of(bench, self._protocol, scheduled.repeats) for scheduled in loads
        }
        self._rows_by_round: dict[int, list[Gaps]] = {}

    def run(self) -> list[_Duel]:
        """Measure and record the loads, and return the undecided duels that may decide an order."""
        questions = {}
        for scheduled, metric in self._metrics():
            for first, second in combinations(self._sides, 2):
                duel = _Duel(scheduled, metric, first, second)
                cells = [(first, scheduled.load), (second, scheduled.load)]
                questions[duel] = Question(
                    cells, self._goals[scheduled], partial(self._judge, duel)
                )
        answers = self._bench.sampler.sample_until(self._protocol, list(questions.values()))
        loads = (scheduled.load for scheduled in self._loads)
        carried = [(side, load) for load in loads for side in self._carriers(load)]
        record(self._bench, self._samples, carried)
        return [
            duel
            for duel, question in questions.items()
            if answers[question].verdict == "inconclusive"
            and not self._is_coarse(duel.scheduled, duel.metric)
        ]

    def rows(self) -> list[Gaps]:
        """Return the rows of the earlier phases, and of this one so far."""
        rounds = len(self._samples.rounds)
        if rounds not in self._rows_by_round:  # each look asks once for every undecided duel
            measured = (self._row(scheduled, metric) for scheduled, metric in self._metrics())
            self._rows_by_round[rounds] = [*self._earlier_rows, *filter(None, measured)]
        return self._rows_by_round[rounds]

    def dead_on_all(self) -> dict[Load, Uncarried]:
        return {
            load: Uncarried("not_carried_by_old", symptom)
            for (_, load), symptom in self._samples.deaths.items()
            if not self._carriers(load)
        }

    def _metrics(self) -> Iterator[tuple[ScheduledLoad, Metric]]:
        """Yield each load's metrics. An exact one says nothing of which candidate is faster."""
        for scheduled in self._loads:
            for metric in self._bench.workload(scheduled.load).metrics:
                if not metric.is_exact:
                    yield scheduled, metric

    def _unbroken(self) -> list[Side]:
        return [side for side in self._sides if side not in self._bench.sampler.group.broken]

    def _carriers(self, load: Load) -> list[Side]:
        return [side for side in self._unbroken() if (side, load) not in self._samples.deaths]

    def _is_coarse(self, scheduled: ScheduledLoad, metric: Metric) -> bool:
        """Tell whether a row can show a gross difference, but seldom that there is none."""
        is_noisy = self._bench.workload(scheduled.load).is_noisy(scheduled.load.form, metric)
        return is_noisy or scheduled.grade in ("application", "lasting")

    def _judge(self, duel: _Duel) -> Judgement:
        """Pass a duel that needs no more repeats, whichever candidate has won it."""
        carriers = self._carriers(duel.scheduled.load)
        if duel.first not in carriers or duel.second not in carriers:
            return Judgement("pass")
        gap, repeats = self._gap(duel)
        is_open = gap.difference == "undecided" and self._may_change_the_order(duel, gap)
        return Judgement("inconclusive" if is_open else "pass", gap.ratio, gap.interval, repeats)

    def _may_change_the_order(self, duel: _Duel, gap: Gap) -> bool:
        """Tell whether further repeats of an undecided duel are worth their time."""
        if self._is_coarse(duel.scheduled, duel.metric):
            # A tie needs no proof there, so only what looks like a real difference is pursued.
            half_tolerance = -math.log(self._limit(duel)) / 2
            if abs(math.log(gap.ratio)) <= half_tolerance:
                return False
        return not are_in_order(duel.first, duel.second, self.rows())

    def _limit(self, duel: _Duel) -> float:
        load = duel.scheduled.load
        return limit_of_change(self._bench.plan, self._bench.workload(load), duel.metric, load)

    def _row(self, scheduled: ScheduledLoad, metric: Metric) -> Gaps | None:
        """Return one metric between every two candidates that carry it, if any has measured it."""
        load = scheduled.load
        sides = self._carriers(load)
        rounds = self._samples.of([(side, load) for side in sides])
        if not (sides and rounds):
            return None
        values = {
            side: metric.mean([readings[side, load].values[metric.name] for readings in rounds])
            for side in sides
        }
        gaps = {}
        for first, second in permutations(sides, 2):
            gaps[first, second], _ = self._gap(_Duel(scheduled, metric, first, second))
        # The first candidate stands for the old side, so the others must carry what it does.
        is_required = self._unbroken()[0] in sides
        is_coarse = self._is_coarse(scheduled, metric)
        return Gaps(load, metric, len(rounds), values, gaps, is_coarse, is_required)

    def _gap(self, duel: _Duel) -> tuple[Gap, int]:
        """Return the first candidate's speed over the second's, and the repeats behind that."""
        bench, load, metric = self._bench, duel.scheduled.load, duel.metric
        limit = self._limit(duel)
        prior = usual_noise(bench, duel.scheduled, metric)
        tops, bottoms = ((duel.first, load),), ((duel.second, load),)
        check = PendingCheck("against", "", metric, limit, prior, tops, bottoms, as_speed=True)
        estimate = check.estimate(self._samples.of(check.cells))
        wrong_tie, false_alarm = self._goals[duel.scheduled].looks.risks(estimate.count)
        kind, interval = difference(estimate, limit, (wrong_tie, false_alarm * self._alarm_share))
        return Gap(math.exp(estimate.mean), interval, kind), estimate.count
