"""Measure the candidates of `fabricbench compare` until each pair is told apart or tied."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import goal_of
from fabricbench.claims.ranking import Duels, ranking_of
from fabricbench.claims.recording import record
from fabricbench.errors import DeadTraffic, FabricError, OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.results import Gap
from fabricbench.model.workloads import Load, Metric
from fabricbench.report import wording
from fabricbench.sampling.contest import Contest
from fabricbench.sampling.stopping import Goal
from fabricbench.stats.judge import COMPARISON_LOOKS, further_looks
from fabricbench.stats.ranking import difference

_SUSTAINED_LOOKS = (5,)  # such builds are dear, and fewer give no useful interval


def compare_candidates(fabric: Fabric, loads: Sequence[Load]) -> bool:
    """It is true whatever the order. A candidate that broke is raised, once the rest is stored."""
    bench, run = fabric.bench, fabric.bench.run
    comparison, cut_short = _Comparison(fabric, loads), None
    sustained = [k for k in loads if run.registry.workloads[k.workload].manner == "sustained"]
    try:
        comparison.settle([load for load in loads if load not in sustained], COMPARISON_LOOKS)
        comparison.settle(sustained, _SUSTAINED_LOOKS)
    except OutOfTime as error:
        cut_short = error
    contest, duels = comparison.contest, list(comparison.duels())
    if duels or contest.broken:
        cells = [(side, load) for load in loads for side in contest.carriers(load)]
        record(run, bench.test, bench.sampler, cells, checks=[])
        uncarried = [wording.of_load(k, k.workload) for k in loads if not contest.carriers(k)]
        run.results.rankings.append(ranking_of(fabric, duels, contest.broken, uncarried))
    if contest.broken:
        raise FabricError("\n".join(contest.broken.values()))
    if cut_short and not comparison.has_seen(loads):
        raise cut_short
    if not duels:
        raise DeadTraffic(
            next(iter(bench.sampler.dead.values()), "no workload suits these options")
        )
    return True


class _Comparison:
    def __init__(self, fabric: Fabric, loads: Sequence[Load]) -> None:
        self._bench = fabric.bench
        self._workloads = fabric.bench.run.registry.workloads
        self.contest = Contest(self._bench.sampler, fabric.topology, self._bench.on_round)
        self._seen: dict[Load, tuple[int, int]] = {}
        """For each load, the builds at its last look, and how many looks it could have."""
        sides = len(self.contest.sides)
        metrics = sum(len(self._workloads[load.workload].metrics) for load in loads)
        self._comparisons = self._bench.run.tests * metrics * sides * (sides - 1) // 2

    def settle(self, loads: Sequence[Load], usual: Sequence[int]) -> None:
        bench, start = self._bench, clock.monotonic()
        goal = goal_of(bench.run, bench.sampler, len(loads))
        looks = [*usual, *(further_looks(usual[-1]) if goal.precision else ())]
        for look in looks:
            self.contest.sample_until(look, loads)
            self._seen |= dict.fromkeys(loads, (look, len(looks)))
            spent = clock.monotonic() - start
            loads = [load for load in loads if self._is_open(load, goal, spent)]

    def has_seen(self, loads: Sequence[Load]) -> bool:
        return all(load in self._seen for load in loads)

    def duels(self) -> Iterator[Duels]:
        for load in filter(self.contest.carriers, self._seen):
            yield from (self._duels(load, k) for k in self._workloads[load.workload].metrics)

    def _is_open(self, load: Load, goal: Goal, spent: float) -> bool:
        metrics = self._workloads[load.workload].metrics
        may_decide = goal.may_decide(spent, self._seen[load][0])
        return any(
            (may_decide and gap.difference == "undecided") or goal.may_narrow(spent, gap.interval)
            for metric in metrics
            for gap in self._duels(load, metric).gaps.values()
        )

    def _duels(self, load: Load, metric: Metric) -> Duels:
        (builds, looks), sides = self._seen[load], self.contest.carriers(load)
        rounds, gaps = self.contest.rounds(load)[:builds], {}
        limit = self._bench.plan.limit_of_change(metric.name, load)
        for ours, theirs in permutations(sides, 2):
            check = PendingCheck("against", "", metric, load, ours, limit, (theirs, load))
            found = replace(check, as_speed=True).estimate(
                rounds, self._bench.schedule.least_spread
            )
            kind, interval = difference(replace(found, looks=looks), limit, self._comparisons)
            gaps[ours, theirs] = Gap(math.exp(found.mean), interval, kind)
        values = {
            k: metric.mean([each[k, load].values[metric.name] for each in rounds]) for k in sides
        }
        return Duels(load, metric, len(rounds), values, gaps)
