"""Measure the candidates of `fabricbench compare` until each pair is told apart or tied."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations

from fabricbench.claims.against import in_order
from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.goals import goal_of
from fabricbench.claims.pilot import Uncarried, never_carried, no_traffic
from fabricbench.claims.ranking import Gaps, are_in_order, ranking_of
from fabricbench.claims.recording import record
from fabricbench.errors import (
    FabricError,
    Inconclusive,
    MissingPrerequisite,
    OutOfTime,
)
from fabricbench.model.results import Gap
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import Load, Metric, Workload
from fabricbench.sampling.protocol import Samples, Side
from fabricbench.sampling.timings import FRESH_BUILDS, RANKED_SUSTAINED_BUILDS
from fabricbench.stats.ranking import difference
from fabricbench.stats.sequential import Judgement, Looks, Prior

_Pair = tuple[Load, Metric, Side, Side]


def compare_candidates(fabric: Fabric, loads: Sequence[Load]) -> bool:
    """It is true whatever the order. A candidate that broke is raised, once the rest is stored."""
    bench, run = fabric.bench, fabric.bench.run
    sides = [Side(each, fabric.topology) for each in run.connections]
    dead = never_carried(bench, loads, sides)
    carried = [load for load in loads if load not in dead]
    dear = [load for load in carried if _is_dear(bench.workload(load))]
    dear.sort(key=lambda load: bench.workload(load).is_lasting)
    short = in_order(bench, [load for load in carried if load not in dear])
    metrics = sum(len(bench.workload(load).metrics) for load in carried)
    share = 1 / max(1, run.tests * metrics * math.comb(len(sides), 2))
    rows, undecided, cut_short = list[Gaps](), list[_Pair](), None
    for own, builds in ((short, FRESH_BUILDS), (dear, (RANKED_SUSTAINED_BUILDS,) * 2)):
        if not own:
            continue
        protocol = bench.protocol(own, sides)
        goal, samples = goal_of(bench, protocol, builds), run.samples[protocol]
        goal = replace(goal, skips_settled_steps=True)
        race = _Race(fabric, sides, own, samples, goal.looks, share)
        try:
            answers = bench.sampler.sample_until(protocol, goal, race.questions(), race.judge)
        except OutOfTime as error:
            cut_short = error
            break
        rows += race.rows()
        undecided += [pair for pair, each in answers.items() if each.verdict == "inconclusive"]
        record(bench, samples, [(side, load) for load in own for side in race.carriers(load)])
        for (_, load), symptom in samples.deaths.items():
            if not race.carriers(load):
                dead[load] = Uncarried("not_carried_by_old", symptom)
    faults = bench.sampler.lineup.broken
    # What every candidate lacks, the machine does.
    if all(isinstance(faults.get(side), MissingPrerequisite) for side in sides):
        raise faults[sides[0]]
    broken = {side: str(faults[side]) for side in sides if side in faults}
    if rows or broken:
        run.results.rankings.append(ranking_of(fabric, rows, broken, list(dead)))
    if broken:
        raise FabricError("\n".join(broken.values()))
    if cut_short or not rows:
        raise cut_short or no_traffic(dead)
    names = {
        metric.name
        for load, metric, ours, theirs in undecided
        if not (_is_coarse(bench, load, metric) or are_in_order(ours, theirs, rows))
    }
    if names:
        raise Inconclusive(
            f"{fabric.name}: the time ran out before the candidates were told apart "
            f"or tied on {', '.join(sorted(names))}. --budget gives more."
        )
    return True


def _is_dear(workload: Workload) -> bool:
    return workload.is_lasting or workload.is_gross


def _is_coarse(bench: Bench, load: Load, metric: Metric) -> bool:
    workload = bench.workload(load)
    return _is_dear(workload) or workload.is_noisy(load.form, metric)


@dataclass(frozen=True)
class _Race:
    """The candidates in one protocol. Each comparison has that `share` of the false-alarm rate."""

    fabric: Fabric
    sides: Sequence[Side]
    loads: Sequence[Load]
    samples: Samples
    looks: Looks
    share: float
    _rows_by_round: dict[int, list[Gaps]] = field(default_factory=dict)

    def carriers(self, load: Load) -> list[Side]:
        whole = (k for k in self.sides if k not in self.fabric.bench.sampler.lineup.broken)
        return [side for side in whole if (side, load) not in self.samples.deaths]

    def _first_unbroken(self) -> Side:
        """Return the candidate that stands for the old side: the first, unless that has broken."""
        broken = self.fabric.bench.sampler.lineup.broken
        return next(side for side in self.sides if side not in broken)

    def questions(self) -> dict[_Pair, list[tuple[Side, Load]]]:
        return {
            (load, metric, ours, theirs): [(ours, load), (theirs, load)]
            for load in self.loads
            for metric in self.fabric.bench.workload(load).metrics
            for ours, theirs in combinations(self.sides, 2)
        }

    def judge(self, pair: _Pair) -> Judgement:
        if not {*pair[2:]} <= {*self.carriers(pair[0])}:
            return Judgement("pass")
        gap, count = self._gap(*pair)
        # Two candidates that are in order need no more rounds, whatever else is undecided.
        is_open = gap.difference == "undecided" and not are_in_order(*pair[2:], self.rows())
        return Judgement("inconclusive" if is_open else "pass", gap.ratio, gap.interval, count)

    def rows(self) -> list[Gaps]:
        """Each look asks for them once for every undecided pair."""
        if (rounds := len(self.samples.rounds)) not in self._rows_by_round:
            self._rows_by_round[rounds] = list(self._measured_rows())
        return self._rows_by_round[rounds]

    def _measured_rows(self) -> Iterator[Gaps]:
        for load in self.loads:
            sides = self.carriers(load)
            rounds = self.samples.of([(side, load) for side in sides]) if sides else []
            for metric in self.fabric.bench.workload(load).metrics if rounds else ():
                values = {
                    side: metric.mean([each[side, load].values[metric.name] for each in rounds])
                    for side in sides
                }
                gaps = {each: self._gap(load, metric, *each)[0] for each in permutations(sides, 2)}
                is_coarse = _is_coarse(self.fabric.bench, load, metric)
                is_required = self._first_unbroken() in sides
                yield Gaps(load, metric, len(rounds), values, gaps, is_coarse, is_required)

    def _gap(self, load: Load, metric: Metric, ours: Side, theirs: Side) -> tuple[Gap, int]:
        bench, cells = self.fabric.bench, (((ours, load),), ((theirs, load),))
        limit = limit_of_change(bench.plan, bench.workload(load), metric, load)
        prior = Prior(least=bench.timings.least_deviation)
        check = PendingCheck("against", "", metric, limit, prior, *cells, as_speed=True)
        found = check.estimate(self.samples.of(check.cells))
        wrong_tie, false_alarm = self.looks.risks(found.count)
        kind, interval = difference(found, limit, (wrong_tie, false_alarm * self.share))
        return Gap(math.exp(found.mean), interval, kind), found.count
