"""One test's fabrics, and the protocols by which they are measured."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fabricbench.claims.scaling import Yardstick, bare_veth
from fabricbench.environments import environment_of
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.errors import DeadTraffic
from fabricbench.model.limits import Limits
from fabricbench.model.workloads import Length, Load, Workload
from fabricbench.sampling.fabric_group import FabricGroup
from fabricbench.sampling.protocol import PATIENCE_IF_OPTIONAL, Cell, Protocol, Readings, Side, Step
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler
from fabricbench.schedule.making import schedule_test
from fabricbench.schedule.repeats import REPEATS_BY_GRADE
from fabricbench.schedule.values import Outline, ScheduledLoad
from fabricbench.topology import Topology


@dataclass(frozen=True)
class Fabric:
    """A fabric is a topology on the new side. Each repeat of it is a new build."""

    bench: "Bench"
    topology: Topology
    streams: int

    @property
    def side(self) -> Side:
        return Side(self.bench.run.new, self.topology)

    @property
    def name(self) -> str:
        if self.streams > 1:
            return f"{self.topology.name}, {self.streams} streams"
        return self.topology.name

    def run(self, node: str, *argv: str) -> str:
        """Run a command in one node of the build that the next repeat will use."""
        return self.bench.sampler.next_build(self.side).run(node, *argv)

    def along_its_paths(self, loads: Iterable[ScheduledLoad]) -> list[ScheduledLoad]:
        """Return the schedule's loads as this fabric runs them: on its paths, with its streams."""
        placed: dict[Load, ScheduledLoad] = {}
        for scheduled in loads:
            workload = self.bench.workload(scheduled.load)
            streams = self.streams if workload.has_streams else 1
            for direction in self._directions(scheduled.load, workload):
                load = replace(scheduled.load, direction=direction, streams=streams)
                is_main_form = (load.form, load.ip, load.stage) == ("quiet", 4, "fresh")
                if not self.topology.carries(direction, workload.name, is_main_form):
                    continue
                along = replace(scheduled, load=load)
                is_on_a_side_path = self.topology.is_side_path(direction)
                if is_on_a_side_path and scheduled.grade == "main" and self.bench.plan.reference:
                    along = _on_a_side_path(along)
                placed.setdefault(load, along)
        return sorted(placed.values(), key=lambda along: -along.repeats.least)

    def _directions(self, load: Load, workload: Workload) -> list[str]:
        if not (workload.has_directions or workload.traffic):
            return ["forward"]  # it sends nothing along a path
        if self.topology.paths and self.bench.plan.baselines:
            # A baseline holds the figures of minimums, which go only forward along named paths.
            return self.topology.directions(["forward"])
        return self.topology.directions([load.direction])


class Bench:
    """All fabrics of one test are built together, and are measured in alternation."""

    def __init__(
        self,
        run: Run,
        test: str,
        workloads: Sequence[str] = ("tcp",),
        timings: Timings | None = None,
        on_round: Callable[[], None] = lambda: None,
        limits: Limits | None = None,
    ) -> None:
        """A test that is not in the run's schedule is scheduled alone, with these `workloads`."""
        self.run = run
        self.test = test
        if test in run.schedule.tests:
            self.scheduled = run.schedule.tests[test]
        else:
            outline = Outline(test, tuple(workloads), timings or run.timings)
            self.scheduled = schedule_test(run.plan, run.registry, outline)
        self.plan = replace(run.plan, limits=limits or run.plan.limits)
        self.environment = environment_of(run.plan.target)
        self.on_round = on_round
        self.fabrics: list[Fabric] = []
        self.owes_a_claim = False
        """The test has taken a figure since it last decided a claim."""
        self.has_decided = False
        self.yardstick: Yardstick | None = None
        self._sampler: Sampler | None = None
        self._chart: list[list[Side]] = []

    @property
    def workloads(self) -> tuple[str, ...]:
        """The metrics that --metrics asked for, or else the test's own."""
        return self.scheduled.outline.metrics

    @property
    def timings(self) -> Timings:
        return self.scheduled.outline.timings

    @property
    def is_brief(self) -> bool:
        """Whether its flows are compared as operations are: on few repeats, for gross harm."""
        return self.scheduled.outline.is_brief

    @property
    def proves_traffic_only(self) -> bool:
        return self.plan.profile == "smoke"

    def fabric(self, topology: Topology, streams: int = 1) -> Fabric:
        """Add a fabric to the test. It is built when the first claim needs it."""
        self.close()
        self.fabrics.append(Fabric(self, topology, streams))
        return self.fabrics[-1]

    def rebuilt_as(self, fabric: Fabric, topology: Topology) -> Fabric:
        """Give one of the test's fabrics another topology from now on."""
        self.close()
        position = self.fabrics.index(fabric)
        self.fabrics[position] = replace(fabric, topology=topology)
        return self.fabrics[position]

    def checks_reachability_of(self, fabric: Fabric) -> bool:
        return bool(fabric.topology.reachability and self.run.old and not self.proves_traffic_only)

    def line_up(self, groups: Iterable[Iterable[Topology]]) -> None:
        """Measure the fabrics of all of a chart's tests in the same rounds, this one's among them.

        The topologies of one group are up together. Each of those tests makes the same call.
        """
        if self._measures_minimums_at_full_speed:
            self.close()
            new = self.run.new
            self._chart = [[Side(new, topology) for topology in group] for group in groups]

    def add_yardstick(self, limits: Limits, offloads: bool = True) -> None:
        """Measure a bare veth pair beside the fabrics, for `limits.scaled_floor` to follow."""
        if self._measures_minimums_at_full_speed:
            self.close()
            side = Side(self.run.new, bare_veth(offloads))
            metrics = limits.scaled_metrics(offloads)
            self.yardstick = Yardstick(side, metrics) if metrics else None

    @property
    def sides(self) -> list[Side]:
        """Each of this test's own topologies, on each target of the run."""
        topologies = dict.fromkeys(fabric.topology for fabric in self.fabrics)
        connections = self.run.connections
        return [Side(connection, topology) for topology in topologies for connection in connections]

    @property
    def is_lined_up(self) -> bool:
        """Whether the test shares its rounds with the others of a chart."""
        charted = {side for group in self._chart for side in group}
        return len(charted) > 1 and charted.issuperset(self.sides)

    @property
    def sampler(self) -> Sampler:
        if not self._sampler:
            self._sampler = self._new_sampler()
        return self._sampler

    def workload(self, load: Load) -> Workload:
        return self.run.registry.workloads[load.workload]

    def is_optional(self, load: Load) -> bool:
        """Tell whether a healthy fabric may fail to carry that load."""
        # A user's own rules may deny anything.
        has_permits = any(fabric.topology.permits for fabric in self.fabrics)
        return self.workload(load).is_optional or load.ip == 6 or has_permits

    def timing_of(self, load: Load, sides: Collection[Side]) -> Slicing | Length:
        return self.timings.of(load, self.workload(load), {side.topology for side in sides})

    def protocol(self, loads: Iterable[Load], sides: Sequence[Side] = ()) -> Protocol:
        """Return a protocol that runs the loads in order, on `sides` or on all of the group."""
        sides = sides or self.sampler.group.sides
        steps = (self.step(cells) for cells in self._cells_by_step(loads, sides))
        return Protocol(tuple(sides), tuple(steps))

    def scheduled_protocol(
        self, loads: Sequence[ScheduledLoad], sides: Sequence[Side], may_skip_steps: bool
    ) -> Protocol:
        """Return the protocol of a comparison's phase, whose steps know their sections."""
        by_load: Mapping[Load, ScheduledLoad] = {scheduled.load: scheduled for scheduled in loads}
        steps = []
        for step in self.protocol(by_load, sides).steps:
            scheduled = by_load[step.load]
            step = replace(step, section=scheduled.section, wants_tail=scheduled.has_tail)
            steps.append(replace(step, starts_cold=self._starts_cold(scheduled)))
        return Protocol(tuple(sides), tuple(steps), may_skip_steps)

    def step(self, cells: Sequence[Cell]) -> Step:
        """Return a step in which these cells take turns."""
        _, load = cells[0]
        timing = self.timing_of(load, [side for side, _ in cells])
        return Step(tuple(cells), timing, PATIENCE_IF_OPTIONAL if self.is_optional(load) else 1)

    def build(self) -> None:
        """Make the first builds, unless an earlier test has left samples to share."""
        if not self.fabrics or self.plan.candidates:
            return
        if any(map(self.checks_reachability_of, self.fabrics)):  # which decides what is built
            return
        group = self.sampler.group
        # What broke under traffic is the claim's failure, and no error of the set-up.
        if group.unbuilt.issuperset(group.broken.keys() & self.sides):
            group.raise_if_broken(self.sides)
            whole = (side for side in group.sides if side not in group.broken)
            if not self.run.checked.issuperset(whole):
                self.sampler.next_build(self.sides[0])

    def check_traffic(self) -> None:
        """Show that each of the test's fabrics carries traffic, unless a round already has."""
        if not self.run.checked.issuperset(self.sides):
            self.sample([])

    def sample(self, loads: Iterable[Load], sides: Sequence[Side] = ()) -> Readings:
        """Take one round of these loads, and raise DeadTraffic if any of them dies."""
        taken = self.sampler.sample(self.protocol(loads, sides))
        if taken.deaths:
            raise DeadTraffic(next(iter(taken.deaths.values())))
        return taken.readings

    def note_a_claim(self) -> None:
        self.owes_a_claim = False
        self.has_decided = True

    def close(self, wait: bool = True) -> None:
        """Tear down what is built. Without `wait`, the daemons may take a moment longer to go."""
        sampler, self._sampler = self._sampler, None
        if sampler:
            sampler.running.tear_down(wait)

    @property
    def _measures_minimums_at_full_speed(self) -> bool:
        """Whether fabrics are set beside one another, as in a chart or against a yardstick.

        A change is judged fabric by fabric. An emulated guest is too small and slow for many
        fabrics, and its emulator sets their shares of a veth pair.
        """
        plan = self.plan
        return not (plan.judges_a_change or self.proves_traffic_only or plan.target.emulated)

    def _starts_cold(self, scheduled: ScheduledLoad) -> bool:
        """Tell whether a flow must not meet the masks of the flows before it.

        A guest sends all of a switch's flows before any expires. Where its own masks then stand
        in the kernel's list would move a flow by half, which one repeat cannot average out.
        """
        is_flow = self.workload(scheduled.load).manner == "in_turns"
        return is_flow and scheduled.grade == "brief" and self.environment.counts_instructions

    def _new_sampler(self) -> Sampler:
        yardstick = [self.yardstick.side] if self.yardstick else []
        first, *others = self._chart if self.is_lined_up else _sets_up_together(self.sides)
        group = FabricGroup([[*first, *yardstick], *others])
        if self.is_lined_up:
            group = self.run.fabric_groups.setdefault(group.sides, group)
        # One of the candidates of `compare` may break, and the rest then go on.
        needed = [] if self.plan.candidates else [*self.sides, *yardstick]
        return Sampler(self.run, group, needed, self.on_round)

    def _cells_by_step(self, loads: Iterable[Load], sides: Sequence[Side]) -> list[list[Cell]]:
        """Group the cells that take turns with one another, in the order of their loads."""
        yardstick = self.yardstick
        fabrics = [side for side in sides if not (yardstick and side == yardstick.side)]
        named_paths = {path.name for side in fabrics for path in side.topology.paths}
        steps: dict[Load, list[Cell]] = defaultdict(list)
        for load in dict.fromkeys(loads):
            # Directions that a ratio may compare share one step. A comparison has no such ratio.
            is_in_a_ratio = load.direction in named_paths and not self.plan.reference
            shares_a_step = is_in_a_ratio or load.form == "peak"
            step = steps[replace(load, direction="forward") if shares_a_step else load]
            step += [
                (side, load) for side in fabrics if load.direction in side.topology.known_paths
            ]
        if yardstick and any(yardstick.serves(load) for load in steps):
            _, yardsticks_load = yardstick.cell
            steps[yardsticks_load].append(yardstick.cell)
        return [cells for cells in steps.values() if cells]


def _on_a_side_path(scheduled: ScheduledLoad) -> ScheduledLoad:
    """Give a load fewer repeats, and a section that a doubt on the main path does not repeat."""
    repeats = min(scheduled.repeats, REPEATS_BY_GRADE["side"])
    return ScheduledLoad(scheduled.load, "side", repeats, section=scheduled.load.direction)


def _sets_up_together(sides: Sequence[Side]) -> list[list[Side]]:
    """Return all sides as one set, unless several fabrics must take turns with one set of VMs."""
    topologies = dict.fromkeys(side.topology for side in sides)
    if sum(topology.has_own_kernels for topology in topologies) < 2:
        return [list(sides)]
    return [[side for side in sides if side.topology == topology] for topology in topologies]
