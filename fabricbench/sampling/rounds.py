"""Take a protocol's steps on builds that stand. This decides nothing, and drops nothing."""

import math
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from fabricbench.errors import DaemonDied, DeadTraffic, FabricbenchError, FabricError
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
    Reading,
    Workload,
)
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.protocol import Cell, Readings, Round, Side, Step
from fabricbench.sampling.timings import LONGEST_UDP_SILENCE_SECONDS, Slicing
from fabricbench.target.builds import Build
from fabricbench.target.connection import gather

Item = TypeVar("Item")

_MOST_OFFERS = 40  # of one search


class Runner:
    """Every cell of every step ends in the round as a reading, a death, or its side's fault."""

    def __init__(
        self,
        builds: Mapping[Side, Build],
        workloads: Mapping[str, Workload],
        budget: Budget,
        into: Round,
    ) -> None:
        self._builds, self._workloads, self._budget, self.round = builds, workloads, budget, into
        clocks = [each.target.clock for each in {side.connection for side in builds}]
        # A run of one target may become a baseline, with no partner to cancel the core's speed.
        self._calibrates = clocks == ["wall"]
        # Guests that count instructions do not feel one another.
        self._may_overlap = len(clocks) == len(builds) and "wall" not in clocks

    def run(self, steps: Sequence[Step]) -> None:
        early = [step for step in steps if self._opens_early(step)]
        for step in early:
            self.open(step)
        left, opened = list(steps), clock.monotonic()
        while left:
            if clock.monotonic() - opened > LONGEST_UDP_SILENCE_SECONDS:
                left.sort(key=lambda each: not self._is_idle_unicast_udp(each))
            if isinstance((step := left.pop(0)).timing, Length):
                self._run_tools(step.cells, step.timing)
                continue
            if step not in early:
                self.open(step)
            self.measure(step)

    def measure(self, step: Step) -> None:
        """Its flows are open."""
        self.warm(step)
        assert isinstance(step.timing, Slicing)
        calibrates = self._calibrates and step.cells[0][1].form != "peak"
        for number in range(step.timing.count):
            if step.timing.side_by_side:
                self._run_side_by_side(step.cells, step.timing, number)
            else:
                self.take_turns(step.cells, step.timing, calibrates)
        if step.timing.count:
            self._keep(self.ask(step.cells, lambda _, load: CloseFlow(load)))
        else:
            started = self.ask(step.cells, lambda _, load: DropFlow(load))
            self.round.readings |= dict.fromkeys(started, Reading({}))

    def open(self, step: Step) -> None:
        self.ask(step.cells, lambda _, load: OpenFlow(load, step.patience))

    def warm(self, step: Step) -> None:
        self.ask(step.cells, lambda _, load: WarmFlow(load, len(self._builds)))

    def take_turns(self, cells: Sequence[Cell], slicing: Slicing, calibrate: bool) -> None:
        def turn(_: Side, load: Load) -> SliceFlow:
            return SliceFlow(load, slicing.settle_seconds, slicing.seconds, calibrate)

        manner = self._workloads[cells[0][1].workload].manner
        if manner == "idle":  # most often its silence is over
            self.ask(cells, turn, or_more=slicing.seconds)
        else:
            self.ask(cells, turn, slicing.seconds, manner != "at_once")

    def ask(
        self,
        cells: Sequence[Cell],
        request: Callable[[Side, Load], FabricRequest[Answer]],
        seconds: float = 0,
        in_turns: bool = False,
        or_more: float = 0,
    ) -> dict[Cell, Answer]:
        """The answers of those that live. Each takes `seconds`, and at worst so many `or_more`."""
        answers, order = {}, shuffled(cells)
        flows = (self._workloads[load.workload].traffic for _, load in cells)
        or_more += LONGEST_FILL_SECONDS * any(each and each.flows > 1 for each in flows)
        for batch in ([k] for k in order) if in_turns and not self._may_overlap else [order]:
            self._budget.require(seconds)
            sent = [
                (cell, self._builds[cell[0]].send(request(*cell), seconds + or_more))
                for cell in batch
                if self._is_alive(cell)
            ]
            for cell, pending in sent:
                try:
                    answers[cell] = pending.result()
                except DeadTraffic as error:
                    self.round.deaths[cell] = str(error)
                    self._builds[cell[0]].send(DropFlow(cell[1])).result()
                except FabricbenchError as error:
                    if self.round.faults.setdefault(cell[0], error) is error and isinstance(
                        error, DaemonDied
                    ):
                        self.round.crashes[cell[0]] = cell[1]
        return answers

    def _run_side_by_side(self, cells: Sequence[Cell], slicing: Slicing, number: int) -> None:
        def turn(side: Side, load: Load) -> SliceFlow:
            core = (number + self.round.number + (side == cells[0][0])) % 2
            return SliceFlow(load, slicing.settle_seconds, slicing.seconds, False, core)

        for load in dict.fromkeys(load for _, load in cells):
            self.ask([cell for cell in cells if cell[1] == load], turn, slicing.seconds)

    def _is_alive(self, cell: Cell) -> bool:
        is_over = cell in self.round.deaths or cell[0] in self.round.faults
        return cell[0] in self._builds and not is_over

    def _opens_early(self, step: Step) -> bool:
        workload = self._workloads[step.cells[0][1].workload]
        is_early = workload.starts_slowly or workload.manner == "idle"
        return is_early and isinstance(step.timing, Slicing)

    def _is_idle_unicast_udp(self, step: Step) -> bool:
        traffic = self._workloads[step.cells[0][1].workload].traffic
        return bool(traffic and (traffic.kind, dict(traffic.options)) == ("idle", {"udp": 1}))

    def _run_tools(self, cells: Sequence[Cell], length: Length) -> None:
        more = length.offer_seconds * _MOST_OFFERS + (LONGEST_FLOW_SECONDS if length.bytes else 0)
        self._keep(self.ask(cells, lambda _, k: MeasurePeak(k, length), length.seconds, True, more))

    def _keep(self, readings: Readings) -> None:
        """Verdicts rest on logarithms, and a NaN would pass or fail by accident."""
        for (side, load), reading in readings.items():
            for metric in self._workloads[load.workload].metrics:
                if not 0 < reading.values.get(metric.name, math.nan) + metric.base < math.inf:
                    self.round.faults[side] = FabricError(
                        f"{side}: the probe gave {reading.values.get(metric.name, 'no value')} for "
                        f"{metric.name}, which must be a number above 0"
                    )
            if side not in self.round.faults:
                self.round.readings[side, load] = reading


def ask_all(
    builds: Mapping[Side, Build], request: FabricRequest[Answer], seconds: float = 0
) -> dict[Side, Answer]:
    answers = gather(build.send(request, seconds) for build in builds.values())
    return dict(zip(builds, answers, strict=True))


def shuffled(items: Collection[Item]) -> list[Item]:
    random.shuffle(order := list(items))
    return order
