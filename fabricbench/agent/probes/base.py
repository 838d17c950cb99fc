"""The one interface of everything that is measured: `prepare`, `run`, `read` and `close`."""

import statistics
import time
from collections.abc import Iterable
from typing import ClassVar

from fabricbench.agent.probes import cpu_calibration, scheduling
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, Task
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, Length, Load, Reading, Workload

_LONGEST_DRAIN_SECONDS = 0.1
_SECONDS_BETWEEN_POLLS = 0.0003
_SECONDS_FOR_EACH_CALIBRATION = 0.008


class Turn(int):
    """The number of a turn, from 0. It also says how long a flow should send in that turn."""

    seconds: float
    """The time to measure for. An operation's turn lasts until its work is done."""
    settle_seconds: float
    """The time for which a flow may send first, unmeasured, to regain its speed."""

    def __new__(cls, number: int, seconds: float, settle_seconds: float = 0) -> "Turn":
        turn = super().__new__(cls, number)
        turn.seconds = seconds
        turn.settle_seconds = settle_seconds
        return turn


class Probe:
    """A probe measures one load along a route. One is made in the sandbox for each repeat.

    Write `prepare`, `run`, `read` and `close`. The new and the old side then take short turns, each
    on one core, so that both feel the same changes of the machine's speed. A probe that cannot be
    cut into turns overrides only `peak`, and is run whole, one side after the other.
    """

    item = "turn"
    """What the `done` of `slices` counts. A diagnosis gives costs for each such item."""
    follows_core_speed: ClassVar[bool] = True
    """Whether a faster core gives a better figure, so that a baseline must record its speed."""
    works_in_the_agent: ClassVar[bool] = False
    """Whether the agent's own system calls are what is measured, so that a profile has them."""

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        self.route = route
        self.load = load
        self.workload = workload
        self.senders: list[Program] = []
        """The programs that send in every turn. They are put on the flow's core, and ended."""
        self.receivers: list[Program] = []
        """The programs that receive. They are treated alike, and run ahead of the senders."""
        self.slices: list[dict[str, float]] = []
        """A probe may record here the `seconds` of each turn, and the items `done` in it."""
        self.builds_at_once = 1
        """How many builds run this load at the same time."""
        self.is_preflight = False
        """No turn will follow, so `prepare` may return once it knows that the load can run."""
        self.wants_tail = True
        """Whether a figure that rests on the slowest few items will be judged."""
        self._turns_taken = 0
        self._is_prepared = False
        self._calibrations: list[float] = []
        self._scheduling = scheduling.UNPLACED
        self._placed: list[Task] = []
        self._threads_to_move: list[int] = []
        self._core: int | None = None

    # What a probe overrides.

    def prepare(self) -> None:
        """Set up what the turns need. This is not measured."""

    def run(self, turn: Turn) -> None:
        """Do the work of one turn, and leave no traffic under way."""
        raise NotImplementedError

    def read(self) -> Reading:
        """Return the figures of the turns so far."""
        raise NotImplementedError

    def close(self) -> None:
        """Undo what `prepare` did, since other workloads follow on the same build."""

    def peak(self, length: Length) -> Reading:
        """Measure at full speed, with the machine to itself. By default, that is one long turn."""
        self.open()
        self.warm()
        self.take_turn(length.seconds)
        return self.finish()

    # The agent's steps, in the order in which it takes them.

    def open(self) -> None:
        """Start what must exist long before the turns. Other workloads may run in between."""

    def warm(self) -> None:
        """Get ready for the first turn."""
        self.prepare()
        self._is_prepared = True
        self.place()

    def move_to(self, core: int) -> None:
        """Move the flow to core 0 or 1, for a turn in which the other side has the other core."""
        if not self._threads_to_move:
            senders = tasks_of(self.senders)
            self._threads_to_move = scheduling.take_the_lead(senders, self.downstream)
        scheduling.move(self._threads_to_move, core)
        self._core = core

    def take_turn(self, seconds: float, settle_seconds: float = 0) -> None:
        """Call `run`. The agent itself may be the sender, so it joins the flow on its core."""
        turn = self._next_turn(seconds, settle_seconds)
        if self._scheduling == scheduling.UNPLACED:
            self.run(turn)
        else:
            with scheduling.sending_from(self._core):
                self.run(turn)
        self.drain()

    def calibrate(self, seconds: float) -> None:
        """Time the core's own speed, right after a turn of that length."""
        if not self.follows_core_speed:
            return
        with scheduling.undisturbed():
            for _ in range(max(1, round(seconds / _SECONDS_FOR_EACH_CALIBRATION))):
                self._calibrations.append(cpu_calibration.microseconds())

    def take_reading(self) -> Reading:
        """Call `read`, and add the conditions under which the turns ran."""
        reading = self.read()
        if self.follows_core_speed:
            reading.settings["scheduling"] = self._scheduling
        if self._calibrations:
            reading.counts[CPU_CALIBRATION] = statistics.harmonic_mean(self._calibrations)
            reading.settings[CPU_CALIBRATION] = cpu_calibration.NAME
            policy = cpu_calibration.policy()
            if policy:
                reading.settings[CPU_POLICY] = policy
            self._calibrations = []
        return reading

    def finish(self) -> Reading:
        """Take the last reading, and end the probe."""
        reading = self.take_reading()
        self.end()
        return reading

    def end(self) -> None:
        """Close the probe and kill its programs, in whatever state it is. This may be repeated."""
        if self._is_prepared:
            self._is_prepared = False
            self.close()
        # This precedes the kills, or a receiver that spins on a closed socket starves its sender.
        scheduling.release(self._placed)
        for program in (*self.receivers, *self.senders):
            program.kill()

    # What the steps are made from.

    def place(self) -> bool:
        """Put a single-core flow on its core, and return whether this is such a flow."""
        fabric = self.route.fabric
        # With several streams, one core would hide the contention that they are there to show.
        if not self.load.is_single_core_flow or fabric.topology.needs_all_cores:
            return False
        upstream = [*tasks_of(self.senders), *(bystander.task for bystander in fabric.bystanders)]
        self._scheduling = scheduling.share_one_core(upstream, self.downstream)
        self._placed = [*upstream, *self.downstream]
        return True

    def drain(self, seconds: float = _LONGEST_DRAIN_SECONDS) -> None:
        """Wait until the switches and receivers rest, or they would work in another's turn."""
        deadline = time.monotonic() + seconds
        while any("R" in task.states() for task in self.downstream) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_POLLS)

    @property
    def downstream(self) -> list[Task]:
        """The processes that handle a packet after it has been sent."""
        return [*self.route.fabric.switches, *tasks_of(self.receivers)]

    def _next_turn(self, seconds: float, settle_seconds: float) -> Turn:
        turn = Turn(self._turns_taken, seconds, settle_seconds)
        self._turns_taken += 1
        return turn


def tasks_of(programs: Iterable[Program]) -> list[Task]:
    """Return the processes of those programs, each once. All programs in a VM share QEMU's."""
    return list(dict.fromkeys(program.task for program in programs))
