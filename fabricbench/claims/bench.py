"""One test's fabrics, and the protocols by which they are measured."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from fabricbench.claims.scaling import Yardstick, bare_veth
from fabricbench.errors import DeadTraffic
from fabricbench.model.limits import Limits
from fabricbench.model.workloads import Load, Workload
from fabricbench.sampling.lineup import Lineup
from fabricbench.sampling.protocol import Cell, Protocol, Readings, Side, Step
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.sampling.timings import PATIENCE, Timings
from fabricbench.topology import Topology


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
        return self.bench.sampler.next_build(self.side).run(node, *argv)


class Bench:
    """All fabrics of one test are built together and measured in alternation."""

    def __init__(
        self,
        run: Run,
        test: str,
        on_round: Callable[[], None] = lambda: None,
        workloads: Sequence[str] = ("tcp",),
        timings: Timings | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.run = run
        self.plan = replace(run.plan, limits=limits or run.plan.limits)
        self.test = test
        self.workloads = workloads
        """Those that --metrics asked for, or else the test's own."""
        self.timings = timings or run.timings
        self.is_brief = False
        """Its flows are compared as operations are: on few builds, and only for gross harm."""
        self.fabrics: list[Fabric] = []
        self.on_round = on_round
        self.owes_a_claim = False
        """A figure has been taken since the last was decided."""
        self.has_decided = False
        self.yardstick: Yardstick | None = None
        self._sampler: Sampler | None = None
        self._chart: list[list[Side]] = []

    def fabric(self, topology: Topology, streams: int = 1) -> Fabric:
        self.close()
        self.fabrics.append(Fabric(self, topology, streams))
        return self.fabrics[-1]

    def line_up(
        self, groups: Iterable[Iterable[Topology]], without_peaks: Collection[Topology] = ()
    ) -> None:
        """Measure the fabrics of all of a chart's tests in the same rounds, this one's among them.

        Those of a group are up together. Each test gives the same line-up. Ratios rest on peaks
        too, so those `without_peaks` get them all the same.
        """
        # A change is judged fabric by fabric. An emulated guest is too small and slow for so many.
        if not (self.plan.judges_a_change or self.proves_traffic_only or self.plan.target.emulated):
            self.close()
            self._chart = [[Side(self.run.subject, each) for each in group] for group in groups]

    def add_yardstick(self, limits: Limits, offloads: bool = True) -> None:
        """Measure a bare veth pair beside the peaks, for `limits.scaled_floor` to follow."""
        # In an emulated guest, the emulator sets a fabric's share of it.
        if not (self.plan.judges_a_change or self.proves_traffic_only or self.plan.target.emulated):
            self.close()
            side = Side(self.run.subject, bare_veth(offloads))
            metrics = limits.scaled_metrics(offloads)
            self.yardstick = Yardstick(side, metrics) if metrics else None

    @property
    def sides(self) -> list[Side]:
        """This test's own."""
        topologies = dict.fromkeys(fabric.topology for fabric in self.fabrics)
        return [Side(target, each) for each in topologies for target in self.run.connections]

    @property
    def is_lined_up(self) -> bool:
        charted = {side for group in self._chart for side in group}
        return len(charted) > 1 and charted.issuperset(self.sides)

    @property
    def sampler(self) -> Sampler:
        if not self._sampler:
            beside = [self.yardstick.side] if self.yardstick else []
            first, *others = self._chart if self.is_lined_up else _own_groups(self.sides)
            lineup = Lineup([[*first, *beside], *others])
            if self.is_lined_up:
                lineup = self.run.lineups.setdefault(lineup.sides, lineup)
            # Of the candidates of `compare`, one may break and the rest go on.
            needed = [] if self.plan.candidates else [*self.sides, *beside]
            self._sampler = Sampler(self.run, lineup, needed, self.on_round)
        return self._sampler

    @property
    def proves_traffic_only(self) -> bool:
        return self.plan.profile == "smoke"

    def workload(self, load: Load) -> Workload:
        return self.run.registry.workloads[load.workload]

    def protocol(self, loads: Iterable[Load], sides: Sequence[Side] = ()) -> Protocol:
        """The loads in order, on all that share the test's rounds, or on `sides`."""
        sides, yardstick = sides or self.sampler.lineup.sides, self.yardstick
        fabrics = [side for side in sides if not (yardstick and side == yardstick.side)]
        named = {path.name for side in fabrics for path in side.topology.paths}
        steps: dict[Load, list[Cell]] = defaultdict(list)
        for load in dict.fromkeys(loads):
            # Directions that a ratio may compare take turns with one another too.
            is_shared = load.direction in named or load.form == "peak"
            steps[replace(load, direction="forward") if is_shared else load] += [
                (side, load) for side in fabrics if load.direction in side.topology.known_paths
            ]
        if yardstick and any(map(yardstick.serves, steps)):
            steps[yardstick.cell[1]].append(yardstick.cell)
        return Protocol(tuple(sides), tuple(map(self.step, filter(None, steps.values()))))

    def step(self, cells: Sequence[Cell]) -> Step:
        load, topologies = cells[0][1], {side.topology for side, _ in cells}
        timing = self.timings.of(load, self.workload(load), topologies)
        return Step(tuple(cells), timing, PATIENCE if self.is_optional(load) else 1)

    def is_optional(self, load: Load) -> bool:
        """Whether a healthy fabric may not carry it."""
        is_a_twin = any(each.topology.permits for each in self.fabrics)  # nothing is known of it
        return self.workload(load).is_optional or load.ip == 6 or is_a_twin

    def build(self) -> None:
        """Make the first builds, unless an earlier test has left samples to share."""
        if not self.fabrics or self.plan.candidates:
            return
        # What broke under traffic is the claim's failure, and no error of the set-up.
        lineup = self.sampler.lineup
        if lineup.unbuilt.issuperset(lineup.broken.keys() & self.sides):
            lineup.report({}, self.sides)
            if not self._has_carried_traffic:
                self.sampler.next_build(self.sides[0])

    def check_traffic(self) -> None:
        if not self.run.checked.issuperset(self.sides):
            self.sample([])

    def sample(self, loads: Iterable[Load], sides: Sequence[Side] = ()) -> Readings:
        """One round, in which nothing may die."""
        found = self.sampler.sample(self.protocol(loads, sides))
        for symptom in found.deaths.values():
            raise DeadTraffic(symptom)
        return found.readings

    def close(self, wait: bool = True) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            sampler.stand.tear_down(wait)

    def note_a_claim(self) -> None:
        self.owes_a_claim, self.has_decided = False, True

    @property
    def _has_carried_traffic(self) -> bool:
        lineup = self.sampler.lineup
        return self.run.checked.issuperset(k for k in lineup.sides if k not in lineup.broken)


def _own_groups(sides: Sequence[Side]) -> list[list[Side]]:
    """Several fabrics with VMs take turns with one set of them."""
    if len({side.topology for side in sides if side.topology.has_own_kernels}) < 2:
        return [list(sides)]
    topologies = dict.fromkeys(side.topology for side in sides)
    return [[side for side in sides if side.topology == each] for each in topologies]
