"""Take a protocol's steps on builds that are up. This decides nothing, and drops nothing."""

import math
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from fabricbench.environments import environment_of
from fabricbench.environments.timings import Slicing
from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.clock import clock
from fabricbench.model.messages import (
    Answer,
    CloseFlow,
    DropFlow,
    FabricRequest,
    MeasurePeak,
    OpenFlow,
    SliceFlow,
    WarmFlow,
)
from fabricbench.model.workloads import (
    LONGEST_FILL_SECONDS,
    LONGEST_FLOW_SECONDS,
    Length,
    Load,
    Metric,
    Reading,
    Workload,
)
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.protocol import NO_TURNS, Cell, Readings, Round, Side, Step
from fabricbench.target.builds import Build
from fabricbench.target.connection import gather

Item = TypeVar("Item")

_MOST_OFFERS_OF_A_SEARCH = 40
# A healthy tracker forgets a UDP flow after 30 s, so after this an idle one speaks next.
_LONGEST_UDP_SILENCE_SECONDS = 15


class Runner:
    """Every cell of every step ends in the round as a reading, a death, or its side's fault."""

    def __init__(
        self,
        builds: Mapping[Side, Build],
        workloads: Mapping[str, Workload],
        budget: Budget,
        into: Round,
    ) -> None:
        self.round = into
        self._builds = builds
        self._workloads = workloads
        self._budget = budget
        targets = [connection.target for connection in {side.connection for side in builds}]
        feels_the_machine = any(environment_of(target).feels_the_machine for target in targets)
        # A run of one target may become a baseline, with no partner to cancel the core's speed.
        self._calibrates = len(targets) == 1 and feels_the_machine
        # Guests that count instructions do not feel one another, so they need not take turns.
        self._may_overlap = len(targets) == len(builds) and not feels_the_machine

    def run(self, steps: Sequence[Step]) -> None:
        """Take these steps in order. Flows that must wait, or start slowly, are opened first."""
        opened_early = [step for step in steps if self._opens_early(step)]
        for step in opened_early:
            self.open(step)
        opened_at = clock.monotonic()
        remaining = list(steps)
        while remaining:
            if clock.monotonic() - opened_at > _LONGEST_UDP_SILENCE_SECONDS:
                remaining.sort(key=lambda step: not self._is_idle_unicast_udp(step))
            step = remaining.pop(0)
            if isinstance(step.timing, Length):
                self._run_tools(step.cells, step.timing)
                continue
            if step not in opened_early:
                self.open(step)
            self.measure(step)

    def open(self, step: Step) -> None:
        self.ask(step.cells, lambda _, load: OpenFlow(load, step.patience, step.wants_tail))

    def warm(self, step: Step) -> None:
        is_preflight = step.timing == NO_TURNS
        builds = len(self._builds)
        self.ask(step.cells, lambda _, load: WarmFlow(load, builds, is_preflight, step.starts_cold))

    def measure(self, step: Step) -> None:
        """Warm the open flows of a step, give them their turns, and keep their readings."""
        slicing = step.timing
        assert isinstance(slicing, Slicing)
        self.warm(step)
        if slicing == NO_TURNS:  # a preflight only asks whether they have started
            started = self.ask(step.cells, lambda _, load: DropFlow(load))
            self.round.readings |= dict.fromkeys(started, Reading({}))
            return
        calibrates = self._calibrates and step.load.form != "peak"
        for turn in range(slicing.count):
            if slicing.side_by_side:
                self._run_side_by_side(step.cells, slicing, turn)
            else:
                self.take_turns(step.cells, slicing, calibrates)
        self._keep(self.ask(step.cells, lambda _, load: CloseFlow(load)))

    def take_turns(self, cells: Sequence[Cell], slicing: Slicing, calibrate: bool) -> None:
        """Give each cell one slice: one after another, unless its workload runs at once."""

        def one_slice(_: Side, load: Load) -> SliceFlow:
            return SliceFlow(load, slicing.settle_seconds, slicing.seconds, calibrate)

        _, first_load = cells[0]
        manner = self._workloads[first_load.workload].manner
        if manner == "idle":  # its silence is most often over by now
            self.ask(cells, one_slice, extra_seconds=slicing.seconds)
        else:
            self.ask(cells, one_slice, slicing.seconds, in_turns=manner != "at_once")

    def ask(
        self,
        cells: Sequence[Cell],
        request: Callable[[Side, Load], FabricRequest[Answer]],
        seconds: float = 0,
        in_turns: bool = False,
        extra_seconds: float = 0,
    ) -> dict[Cell, Answer]:
        """Send each living cell its request, and return the answers of those that still live.

        A request is meant to take `seconds`, and may at worst take `extra_seconds` more.
        """
        if any(self._has_many_flows(load) for _, load in cells):
            extra_seconds += LONGEST_FILL_SECONDS
        order = shuffled(cells)
        is_one_at_a_time = in_turns and not self._may_overlap
        batches = [[cell] for cell in order] if is_one_at_a_time else [order]
        answers = {}
        for batch in batches:
            self._budget.require(seconds)
            pending = {
                (side, load): self._builds[side].send(request(side, load), seconds + extra_seconds)
                for side, load in batch
                if self._is_alive(side, load)
            }
            for cell, answer in pending.items():
                try:
                    answers[cell] = answer.result()
                except FabricbenchError as error:
                    self._note_error(*cell, error)
        return answers

    def _note_error(self, side: Side, load: Load, error: FabricbenchError) -> None:
        """Dead traffic ends only its own cell. Any other error ends its side's round."""
        if isinstance(error, DeadTraffic):
            self.round.deaths[side, load] = str(error)
            self._builds[side].send(DropFlow(load)).result()
        else:
            self.round.add_fault(side, load, error)

    def _run_side_by_side(self, cells: Sequence[Cell], slicing: Slicing, turn: int) -> None:
        """Give both sides one slice at once. They swap cores with every turn and every round."""
        first_side, _ = cells[0]

        def one_slice(side: Side, load: Load) -> SliceFlow:
            core = (turn + self.round.number + (side == first_side)) % 2
            return SliceFlow(load, slicing.settle_seconds, slicing.seconds, False, core)

        for wanted in dict.fromkeys(load for _, load in cells):
            both_sides = [(side, load) for side, load in cells if load == wanted]
            self.ask(both_sides, one_slice, slicing.seconds)

    def _run_tools(self, cells: Sequence[Cell], length: Length) -> None:
        extra_seconds = length.offer_seconds * _MOST_OFFERS_OF_A_SEARCH
        if length.bytes:
            extra_seconds += LONGEST_FLOW_SECONDS
        readings = self.ask(
            cells,
            lambda _, load: MeasurePeak(load, length),
            length.seconds,
            in_turns=True,
            extra_seconds=extra_seconds,
        )
        self._keep(readings)

    def _keep(self, readings: Readings) -> None:
        """Add readings to the round. One that no verdict could rest on breaks its side."""
        for (side, load), reading in readings.items():
            has_own_kernel = bool(side.connection.target.kernel)
            for metric in self._workloads[load.workload].metrics_on(has_own_kernel):
                if complaint := _complaint_about(reading, metric):
                    self.round.add_fault(side, load, FabricError(f"{side}: {complaint}"))
            if side not in self.round.faults:
                self.round.readings[side, load] = reading

    def _is_alive(self, side: Side, load: Load) -> bool:
        has_ended = (side, load) in self.round.deaths or side in self.round.faults
        return side in self._builds and not has_ended

    def _has_many_flows(self, load: Load) -> bool:
        traffic = self._workloads[load.workload].traffic
        return bool(traffic and traffic.flows > 1)

    def _opens_early(self, step: Step) -> bool:
        workload = self._workloads[step.load.workload]
        needs_time = workload.starts_slowly or workload.manner == "idle"
        return needs_time and isinstance(step.timing, Slicing)

    def _is_idle_unicast_udp(self, step: Step) -> bool:
        traffic = self._workloads[step.load.workload].traffic
        return bool(traffic and traffic.kind == "idle" and dict(traffic.options) == {"udp": 1})


def ask_all(
    builds: Mapping[Side, Build], request: FabricRequest[Answer], seconds: float = 0
) -> dict[Side, Answer]:
    """Send one request to all of the builds at once, and return each side's answer."""
    answers = gather(build.send(request, seconds) for build in builds.values())
    return dict(zip(builds, answers, strict=True))


def shuffled(items: Collection[Item]) -> list[Item]:
    return random.sample(list(items), len(items))


def _complaint_about(reading: Reading, metric: Metric) -> str:
    """Say what is wrong with a metric's value, if anything is.

    Verdicts rest on logarithms, so a NaN would pass or fail by accident.
    """
    value = reading.values.get(metric.name, math.nan)
    if metric.is_exact:
        is_sound = metric.name in reading.sets or math.isfinite(value)
        wanted = "a count or a set"
    else:
        is_sound = 0 < value + metric.base < math.inf
        wanted = "a number above 0"
    if is_sound:
        return ""
    given = reading.values.get(metric.name, "no value")
    return f"the probe gave {given} for {metric.name}, which must be {wanted}"
