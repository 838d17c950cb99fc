"""One fabric on the target under test, and on its reference."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.model.workloads import Load, Metric, Workload
from fabricbench.sampling.rounds import Side
from fabricbench.stats.judge import COMPARISON_LOOKS, spread_of


@dataclass(frozen=True)
class Pair:
    fabric: Fabric
    theirs: Side

    @property
    def ours(self) -> Side:
        return self.fabric.side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.ours, self.theirs

    def workload(self, load: Load) -> Workload:
        return self.fabric.bench.run.registry.workloads[load.workload]

    def is_alive(self, load: Load) -> bool:
        return not any((side, load) in self.fabric.bench.sampler.dead for side in self.sides)

    def checks(self, loads: Iterable[Load]) -> list[PendingCheck]:
        return [
            self.check(load, metric) for load in loads for metric in self.workload(load).metrics
        ]

    def check(self, load: Load, metric: Metric) -> PendingCheck:
        return PendingCheck(
            kind="against",
            subject=self.fabric.name,
            metric=metric,
            load=load,
            side=self.ours,
            limit=self.fabric.bench.plan.limit_of_change(metric.name, load),
            over=(self.theirs, load),
            as_speed=True,
        )

    def ratios_when_fresh(self, check: PendingCheck) -> list[float]:
        """One for each pair of new builds."""
        fresh = self.check(replace(check.load, stage="fresh"), check.metric)
        return fresh.samples(self.fabric.bench.sampler.rounds(fresh.cells))

    def spread_when_fresh(self, check: PendingCheck) -> float:
        """How much the check's ratio differs between pairs of new builds."""
        # Later rounds take more turns, and so differ less.
        ratios = self.ratios_when_fresh(check)[: COMPARISON_LOOKS[0]]
        return spread_of(ratios) if ratios else 0
