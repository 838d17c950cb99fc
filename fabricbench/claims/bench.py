"""One test's fabrics. The bench has them sampled, judged and recorded, and does none of it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.deciding import Claim
from fabricbench.claims.recording import record
from fabricbench.errors import OutOfTime
from fabricbench.model.limits import Limits
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load, Reading
from fabricbench.sampling.lineup import Lineup
from fabricbench.sampling.rounds import Cell, Side
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.schedule import Schedule
from fabricbench.sampling.yardstick import Yardstick, bare_veth
from fabricbench.stats.judge import LOOKS
from fabricbench.target.builds import Build
from fabricbench.topology import Topology

_STORED_PER_RUN, _MOST_STORED = 36, 12  # builds
_SECONDS_TO_STORE = 15


@dataclass(frozen=True)
class Fabric:
    """A topology on the target under test. Each sample of it comes from a new build."""

    bench: "Bench"
    topology: Topology
    streams: int

    @property
    def side(self) -> Side:
        return Side(self.bench.run.subject, self.topology)

    @property
    def name(self) -> str:
        return self.topology.name + (f", {self.streams} streams" if self.streams > 1 else "")

    def run(self, node: str, *argv: str) -> str:
        """Run a command in one node of the build that the next sample will use."""
        return self.bench.next_build(self.side).run(node, *argv)


class Bench:
    """All fabrics of one test are built together and measured in alternation."""

    def __init__(
        self,
        run: Run,
        test: str,
        on_round: Callable[[], None] = lambda: None,
        workloads: Sequence[str] = ("tcp",),
        schedule: Schedule | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.run = run
        self.plan = replace(run.plan, limits=limits or run.plan.limits)
        self.test = test
        self.workloads = workloads
        """Those that --metrics asked for, or else the test's own."""
        self.schedule = schedule or run.schedule
        self.fabrics: list[Fabric] = []
        self.on_round = on_round
        self.owes_a_claim = False
        """A figure has been taken since the last was decided."""
        self.has_decided = False
        self._sampler: Sampler | None = None
        self._lineup: Lineup | None = None
        self._yardstick: Yardstick | None = None

    def fabric(self, topology: Topology, streams: int = 1) -> Fabric:
        self.close()
        self.fabrics.append(Fabric(self, topology, streams))
        return self.fabrics[-1]

    def line_up(
        self, groups: Iterable[Iterable[Topology]], without_peaks: Collection[Topology] = ()
    ) -> None:
        """Measure the fabrics of all of a chart's tests in the same rounds, this one's among them.

        Those of a group are up together, as a ratio needs. Each test gives the same line-up.
        """
        # A change is judged fabric by fabric. An emulated guest is too small and slow for so many.
        if self.plan.judges_a_change or self.proves_traffic_only or self.plan.target.emulated:
            return
        self.close()
        target = self.run.subject
        sides = [[Side(target, each) for each in group] for group in groups]
        self._lineup = Lineup(sides, {Side(target, each) for each in without_peaks})

    def add_yardstick(self, limits: Limits, offloads: bool = True) -> None:
        """Measure a bare veth pair beside the peaks, for `limits.scaled_floor` to follow."""
        # In an emulated guest, the emulator sets a fabric's share of it.
        if self.plan.judges_a_change or self.plan.target.emulated:
            return
        self.close()
        workloads = limits.scaled_metrics(offloads)
        self._yardstick = Yardstick(Side(self.run.subject, bare_veth(offloads)), workloads)

    @property
    def sides(self) -> list[Side]:
        """This test's own."""
        topologies = dict.fromkeys(fabric.topology for fabric in self.fabrics)
        return [Side(target, each) for each in topologies for target in self.run.connections]

    @property
    def sampler(self) -> Sampler:
        if not self._sampler:
            own, lineup = self.sides, self._lineup
            if lineup and not ({*own} <= {*lineup.sides} and len(lineup.sides) > 1):
                lineup = None
            sides = lineup.sides if lineup else own
            schedule = self.schedule.for_lineup() if lineup else self.schedule
            self._sampler = self.run.sampler(tuple(sides), schedule, lineup, self._yardstick)
            if self._sampler.lineup:
                self._sampler.lineup.start_test(own)
        return self._sampler

    @property
    def proves_traffic_only(self) -> bool:
        return self.plan.profile == "smoke"

    def build(self) -> None:
        """Make the first builds, unless an earlier test has left samples to share."""
        if not self.fabrics or self.plan.candidates:  # of which one may break, and the rest go on
            return
        sampler = self.sampler
        if sampler.lineup:
            sampler.lineup.raise_unreported()
            if not sampler.has_carried_traffic:
                self.next_build(self.sides[0])
        elif not sampler.has_carried_traffic:
            is_lone = len(sampler.sides) == 1 and not self.plan.target.kernel
            sampler.build(with_spare=is_lone and not (self.proves_traffic_only or sampler.is_heavy))

    def next_build(self, side: Side) -> Build:
        sampler = self.sampler
        sampler.sparing_others(
            lambda: sampler.build(next(batch for batch in sampler.batches() if side in batch))
        )
        return sampler.builds[side]

    def close(self, wait: bool = True) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            sampler.tear_down(wait)
            for fault in sampler.lineup.faults if sampler.lineup else ():
                self.run.results.note(f"A chart's rounds went on without {fault}")

    def note_a_claim(self) -> None:
        self.owes_a_claim, self.has_decided = False, True

    def decide(
        self,
        pending: Sequence[PendingCheck],
        also: Sequence[Load] = (),
        looks: Sequence[int] = LOOKS,
        sharing: int | None = None,
    ) -> list[Check]:
        """Sample until every check is decided or the budget is spent, and record it all.

        The loads of `also` are measured along, to be stored, and not judged. The test's share of
        the false-alarm rate is split over `sharing` checks, if it has more than these.
        """
        sampler = self.sampler
        self.note_a_claim()
        if self.proves_traffic_only:
            if not sampler.has_carried_traffic:
                sampler.check()
            return []
        if sampler.lineup:
            sampler.lineup.raise_unreported({each.load.workload for each in pending})
        along = dict.fromkeys(also, self._builds_to_store)
        claim = Claim(
            self.test, self.run, self.plan, sampler, self.on_round, sharing or len(pending)
        )
        checks = claim.decide(pending, looks, along)
        kept = [(each.side, load) for each in pending for load in also]
        groups = [[cell] for cell in kept]
        with suppress(OutOfTime):
            sampler.sample_until(self._builds_to_store, groups, self.on_round, is_wide=True)
        record(self.run, self.test, sampler, [*_cells_of(pending), *kept], checks)
        return checks

    def collect(
        self, cells: Sequence[Cell], builds: int, others: Iterable[Sequence[Cell]] = ()
    ) -> list[list[Reading]]:
        """The readings of each cell from at least so many builds, recorded and not judged.

        `others` are those that other tests of the line-up will collect.
        """
        self.note_a_claim()
        if self.sampler.lineup:
            self.sampler.lineup.raise_unreported({load.workload for _, load in cells})
        rounds = max(builds, self.schedule.least_builds)
        self.sampler.sample_until(rounds, [cells, *others], self.on_round, is_wide=False)
        record(self.run, self.test, self.sampler, cells, checks=[])
        return [self.sampler.readings(*cell) for cell in cells]

    @property
    def _builds_to_store(self) -> int:
        """A small run has the time to store a better baseline."""
        stored = min(_MOST_STORED, _STORED_PER_RUN // self.run.tests)
        if self.run.budget.allowance() < _SECONDS_TO_STORE:
            stored = 1
        # In a line-up, the ratios need their first look anyway.
        return 1 if self.sampler.is_heavy else max(LOOKS[0] if self.sampler.lineup else 1, stored)


def _cells_of(pending: Sequence[PendingCheck]) -> list[Cell]:
    return [cell for each in pending for cell in each.cells]
