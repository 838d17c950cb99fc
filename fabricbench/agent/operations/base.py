"""An operation is work that is done to a fabric, and is measured beside a little traffic."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

from fabricbench.agent.operations import memory
from fabricbench.agent.operations.gap import longest_gap
from fabricbench.agent.operations.lockstep import in_lockstep
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.flow import worse_timeline
from fabricbench.agent.probes.route import Route
from fabricbench.agent.process import Process
from fabricbench.agent.program import holds_within
from fabricbench.errors import BadInput, DeadTraffic
from fabricbench.host.programs import require
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.images import SCRATCH
from fabricbench.model.operation_figures import USUAL_FIGURES, Count, FigureName
from fabricbench.model.workloads import LAST, Load, Reading, Timeline, Workload

_TIMEOUTS_PER_COMMAND = 3
_SHRINKING_IF_EMULATED = 10


class Operation(Probe):
    """A probe whose `run` does some work, and whose usual figures are read for it.

    Only `run` is measured. Work that is left out takes no time, and would pass for a gain, so
    `check` follows each turn.
    """

    item = "operation"
    follows_core_speed = False

    description: ClassVar[str] = ""
    """What it does, for the report: "restarting OVS"."""
    turns: ClassVar[int] = 1
    """How often `run` is called in a repeat. Where the sides take turns, more of them leave less
    of the machine's drift in a ratio."""
    figures: ClassVar[Sequence[FigureName]] = ("time", "cpu", "memory", "gap")
    """The usual figures that a fault could move. The others are not judged."""
    counted: ClassVar[Sequence[Count | tuple[str, str, float]]] = ()
    """The operation puts these figures into `counts`. Each is a `Count`, or its first fields."""
    tolerances: ClassVar[Mapping[str, float]] = {}
    """Tolerances that replace the usual ones, by the name of a figure or of a count."""
    affected_by: ClassVar[Iterable[ChangeKind]] = ANY_CHANGE
    """The kinds of change that can move its figures. A gate leaves it out for the others."""
    is_about_outages: ClassVar[bool] = False
    """The gap in the traffic is what it is run for, so a report always draws that gap."""

    @classmethod
    def declare(
        cls, name: str, area: str = "", order: int = LAST, is_optional: bool = False
    ) -> Workload:
        """Return the declaration of this operation under that name.

        One with an `area` runs only in that area's tests, and any other in every comparison. It
        `is_optional` if a healthy machine may lack what it needs.
        """
        counts = [Count(*fields) for fields in cls.counted]
        count_names = [count.name for count in counts]
        unknown = set(cls.tolerances).difference(USUAL_FIGURES, count_names)
        unknown.update(set(cls.figures).difference(USUAL_FIGURES))
        if unknown:
            known = ", ".join([*USUAL_FIGURES, *count_names])
            raise BadInput(f"{name} has no figure {min(unknown)!r}; it has {known}")

        metrics, omitted_metrics = [], []
        for key, figure in USUAL_FIGURES.items():
            metric = figure.metric_of(name, cls.description, cls.tolerances.get(key))
            if key in cls.figures:
                metrics.append(metric)
            else:
                omitted_metrics.append(metric)
        for count in counts:
            tolerance = cls.tolerances.get(count.name)
            metrics.append(count.figure.metric_of(name, cls.description, tolerance))
        return Workload(
            name,
            tuple(metrics),
            omitted_metrics=tuple(omitted_metrics),
            forms=("operation",),
            probe=cls,
            affected_by=frozenset(cls.affected_by),
            area=area,
            order=order,
            manner="operation",
            turns=cls.turns,
            has_directions=False,
            is_optional=is_optional,
            is_special=bool(area),
            is_about_outages=cls.is_about_outages,
            is_gross=True,
        )

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        super().__init__(route, load, workload)
        self.fabric = route.fabric
        self.counts: dict[str, float] = {}
        self.programs: list[Process] = []
        """The programs whose CPU time and memory count, beside those of the fabric's daemons."""
        self._forwarding_seconds = 0.0
        """The CPU time that the kernel datapath has spent in the agent's own calls."""
        self._timeline: Timeline | None = None
        self._lockstep: ExitStack | None = None

    # What an operation overrides, beside `prepare` and `close`.

    def run(self, turn: int) -> None:
        """Do the work of that turn, and return once the fabric has done all of it."""
        raise NotImplementedError

    def check(self, turn: int) -> None:
        """Use `expect` to show that this turn's work was done. This is not measured.

        It must not ask the tool that `run` used, and it must fail if `run` did nothing. Every
        bundled operation has one. A suite's own operation without one is taken on trust.
        """

    def settle(self) -> None:
        """Wait for the work that a turn has left behind. Its CPU time counts, its time does not."""

    def undo(self) -> None:
        """Do what `close` does. A suite may override either."""

    def read(self) -> Reading:
        """Return the declared figures: the times of all turns, and the worst memory and gap."""
        usual = {
            "time": 1e3 * sum(turn["seconds"] for turn in self.slices),
            "cpu": 1e3 * sum(turn["cpu"] for turn in self.slices),
            "memory": max(0, *(turn["megabytes"] for turn in self.slices)),
            "gap": 1e3 * max(turn["gap"] for turn in self.slices),
        }
        name = self.load.workload
        values = {name + USUAL_FIGURES[figure].suffix: usual[figure] for figure in self.figures}
        for fields in self.counted:
            count = Count(*fields)
            values[name + count.figure.suffix] = self.counts[count.name]
        return Reading(values, carried={"operation": 1}, timeline=self._timeline)

    # What an operation calls.

    def expect(self, what: str, found: object, wanted: object) -> None:
        """Fail the operation unless what was found is what is wanted."""
        if found != wanted:
            raise self.not_done(f"{what}: {found}, where there should be {wanted}")

    def expect_at_least(self, what: str, found: int, least: int) -> None:
        if found < least:
            raise self.not_done(f"{what}: {found}, where there should be {least} or more")

    def expect_soon(self, condition: Callable[[], object], otherwise: str) -> None:
        """Wait for an effect that a daemon may show a moment after it has answered, or fail."""
        if not holds_within(self.fabric.timeout, condition):
            raise self.not_done(otherwise)

    def not_done(self, symptom: str) -> DeadTraffic:
        """Return the error that fails all of this operation's checks."""
        return DeadTraffic(f"the work of {self.load.workload} was not done; {symptom}")

    def sized(self, count: int) -> int:
        """Return that count, or a tenth of it in an emulated guest."""
        if self.fabric.target.emulated:
            return max(1, count // _SHRINKING_IF_EMULATED)
        return count

    def command(self, program: str, *arguments: str | Path, is_measured: bool = False) -> str:
        """Run a program in the host namespace, and return its output.

        Its CPU time counts if it `is_measured`, which suits a tool whose work the kernel does.
        """
        process = self.fabric.host.spawn([require(program), *arguments])
        if is_measured:
            self.programs.append(process)
        return process.finish(self.timeout)

    def file_of(self, lines: Iterable[str], name: str = "input") -> Path:
        """Write those lines to a file for a program to read, in place of any of the same name."""
        path = SCRATCH / f"{self.load.workload}.{name}"
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    @property
    def timeout(self) -> float:
        """The seconds that one command may take."""
        return _TIMEOUTS_PER_COMMAND * self.fabric.timeout

    # The agent's steps.

    def open(self) -> None:
        for end in (self.route.sender, self.route.receiver):
            if end.place.name not in self.fabric.namespaces:
                raise self.route.dead("an operation needs a fabric between namespaces")

    def warm(self) -> None:
        self.prepare()
        self.settle()
        self._is_prepared = True

    def move_to(self, core: int) -> None:
        """Start the lockstep on that core. From then on, it swaps cores by itself."""
        if not self._lockstep:
            self._lockstep = ExitStack()
            slowness = self.fabric.target.slowness
            self._lockstep.enter_context(in_lockstep(core, self.fabric.switches, slowness))

    def take_turn(self, seconds: float, settle_seconds: float = 0) -> None:
        """Measure `run` and `settle`, and then call `check`."""
        turn = self._next_turn(seconds, settle_seconds)
        with longest_gap(self.route) as gap:
            daemons = self._daemons()
            cpu_before = self._cpu_seconds(daemons)
            megabytes_before = {daemon: memory.reset_peak(daemon) for daemon in daemons}
            start = time.monotonic()
            self.run(turn)
            elapsed = time.monotonic() - start
            self.settle()
            # A daemon may have been restarted, and then both the old and the new one count.
            daemons = list(dict.fromkeys([*daemons, *self._daemons()]))
            cpu = self._cpu_seconds(daemons) - cpu_before
            growth = memory.growth_since(megabytes_before, daemons)
        self.check(turn)
        self.slices.append(
            {"done": 1, "seconds": elapsed, "cpu": cpu, "megabytes": growth, "gap": gap.seconds}
        )
        self._timeline = worse_timeline(self._timeline, gap.timeline)

    def end(self) -> None:
        if self._lockstep:
            self._lockstep.close()
        if self._is_prepared:
            self.undo()
        super().end()
        for program in self.programs:
            program.kill()

    def _daemons(self) -> list[Process]:
        """Return the processes whose CPU time and memory count."""
        local = [daemon for daemon in self.fabric.daemons if isinstance(daemon, Process)]
        return [*local, *self.programs]

    def _cpu_seconds(self, daemons: Iterable[Process]) -> float:
        return self._forwarding_seconds + sum(daemon.task.cpu_seconds() for daemon in daemons)
