"""What an operation is, and what is measured of every one."""

import re
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar

from fabricbench.agent.operations.gap import longest_gap
from fabricbench.agent.operations.lockstep import in_lockstep
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.process import Process
from fabricbench.agent.program import holds_within
from fabricbench.errors import DeadTraffic
from fabricbench.host.programs import require
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.images import SCRATCH
from fabricbench.model.workloads import Load, Reading

_TIMEOUTS_PER_COMMAND = 3
_SHRINKING_IF_EMULATED = 10


class Operation(FlowProbe):
    """Both sides `prepare` at once. Only the turns in which they `run` are measured.

    Work that is left out takes no time, and would pass for a gain. So `check` follows each turn.
    """

    item = "operation"
    turns: ClassVar[int] = 1
    """Where the sides take turns, more of them leave less of the machine's drift in a ratio."""
    counted: ClassVar[tuple[tuple[str, str, float], ...]] = ()
    """Its own figures, of which less is better, and which it puts into `counts`. Each has a name,
    a unit, and a base that is added to both sides of its ratio."""
    affected_by: ClassVar[frozenset[ChangeKind]] = ANY_CHANGE
    """The kinds of change that can move its figures. A gate leaves it out for the others."""

    def __init__(self, route: Route, load: Load) -> None:
        super().__init__(route, load)
        self.fabric = route.fabric
        self.counts: dict[str, float] = {}
        self.programs: list[Process] = []
        """Those whose CPU time and memory count as the fabric's daemons' do."""
        self._forwarding_seconds = 0.0
        self._is_prepared = False
        self._lockstep: ExitStack | None = None

    def prepare(self) -> None:
        pass

    @abstractmethod
    def run(self, turn: int) -> None:
        """Return once the fabric has done all of the work."""

    def check(self, turn: int) -> None:
        """Use `expect` to show that this turn's work was done. This is not measured.

        It must not ask the tool that `run` used, and it must fail if `run` did nothing. Every
        bundled operation has one. A suite's own operation without one is taken on trust.
        """

    def settle(self) -> None:
        """Wait for the work that a turn has left behind. Its CPU time counts, its time does not."""

    def undo(self) -> None:
        """Other operations follow on the same build."""

    def expect(self, what: str, found: object, wanted: object) -> None:
        if found != wanted:
            raise self.not_done(f"{what}: {found}, where there should be {wanted}")

    def expect_at_least(self, what: str, found: int, least: int) -> None:
        if found < least:
            raise self.not_done(f"{what}: {found}, where there should be {least} or more")

    def expect_soon(self, condition: Callable[[], object], otherwise: str) -> None:
        """This is for an effect that a daemon may show a moment after it has answered."""
        if not holds_within(self.fabric.timeout, condition):
            raise self.not_done(otherwise)

    def not_done(self, symptom: str) -> DeadTraffic:
        return DeadTraffic(f"the work of {self.load.workload} was not done; {symptom}")

    def sized(self, count: int) -> int:
        return max(1, count // _SHRINKING_IF_EMULATED) if self.fabric.target.emulated else count

    def command(self, program: str, *arguments: str | Path, is_measured: bool = False) -> str:
        """In the host namespace. One that `is_measured` does its work itself, in the kernel."""
        process = self.fabric.host.spawn([require(program), *arguments])
        self.programs += [process] * is_measured
        return process.finish(self.timeout)

    def file_of(self, lines: Iterable[str], name: str = "input") -> Path:
        path = SCRATCH / f"{self.load.workload}.{name}"
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    @property
    def timeout(self) -> float:
        return _TIMEOUTS_PER_COMMAND * self.fabric.timeout

    def open(self) -> None:
        ends = self.route.sender.place.name, self.route.receiver.place.name
        if not all(each in self.fabric.namespaces for each in ends):
            raise self.route.dead("an operation needs a fabric between namespaces")

    def warm(self) -> None:
        self.prepare()
        self.settle()
        self._is_prepared = True

    def move_to(self, core: int) -> None:
        if not self._lockstep:
            self._lockstep = ExitStack()
            slowness = self.fabric.target.slowness
            self._lockstep.enter_context(in_lockstep(core, self.fabric.switches, slowness))

    def slice(self, settle: float, seconds: float) -> None:
        with longest_gap(self.route) as gap:
            daemons = self._daemons()
            cpu, held = self._cpu_seconds(daemons), {each: _forget_peak(each) for each in daemons}
            start = time.monotonic()
            self.run(len(self.slices))
            seconds = time.monotonic() - start
            self.settle()
            daemons = list(dict.fromkeys([*daemons, *self._daemons()]))  # one may have restarted
            cpu = self._cpu_seconds(daemons) - cpu
            living = (each for each in daemons if each.status is None)
            megabytes = sum(_peak_megabytes(each) - held.get(each, 0) for each in living)
        self.check(len(self.slices))
        turn = {"done": 1, "seconds": seconds, "cpu": cpu, "megabytes": megabytes}
        self.slices.append(turn | {"gap": gap.seconds})
        self.keep_if_worst(gap.timeline)

    def read(self) -> Reading:
        return self.summarize({k: sum(each[k] for each in self.slices) for k in ("seconds", "cpu")})

    def summarize(self, totals: dict[str, float]) -> Reading:
        name = self.load.workload
        values = {
            "cpu": 1e3 * totals["cpu"],
            "memory": max(0, *(each["megabytes"] for each in self.slices)),
            "gap": 1e3 * max(each["gap"] for each in self.slices),
            **{each: self.counts[each] for each, *_ in self.counted},
        }
        named = {f"{name}_{kind}": value for kind, value in values.items()}
        named[name] = 1e3 * totals["seconds"]
        return Reading(named, carried={"operation": 1}, timeline=self.timeline)

    def end(self) -> None:
        if self._lockstep:
            self._lockstep.close()
        if self._is_prepared:
            self._is_prepared = False
            self.undo()
        for each in self.programs:
            each.kill()

    def _daemons(self) -> list[Process]:
        return [*(k for k in self.fabric.daemons if isinstance(k, Process)), *self.programs]

    def _cpu_seconds(self, daemons: Iterable[Process]) -> float:
        return self._forwarding_seconds + sum(each.task.cpu_seconds() for each in daemons)


def _forget_peak(process: Process) -> float:
    """Returns what it holds now, which is its peak from here on: proc_pid_clear_refs(5)."""
    if process.status is None:
        with suppress(FileNotFoundError):  # CONFIG_PROC_PAGE_MONITOR
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return _peak_megabytes(process)


def _peak_megabytes(process: Process) -> float:
    status = process.proc("status") if process.status is None else ""
    return sum(map(int, re.findall(r"^VmHWM:\s*(\d+)", status, re.MULTILINE))) * 1024 / 1e6
