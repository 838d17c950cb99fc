"""One round: the builds of several fabrics stand side by side, and take turns at each load."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from fabricbench.errors import DeadTraffic, FabricbenchError
from fabricbench.model.messages import (
    Answer,
    CheckTraffic,
    CloseFlow,
    DropFlow,
    FabricRequest,
    MeasurePeak,
    OpenFlow,
    ReadFlow,
    SliceFlow,
    WarmFlow,
)
from fabricbench.model.workloads import (
    LONGEST_FLOW_SECONDS,
    Load,
    Reading,
    Workload,
)
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.passes import averaged
from fabricbench.sampling.schedule import Schedule, Slicing
from fabricbench.target.builds import Build
from fabricbench.target.connection import AgentConnection, gather
from fabricbench.topology import Topology

Item = TypeVar("Item")

_MOST_OFFERS = 40  # of one search
_REPEATS_IF_DOUBTFUL = 3
_SECONDS_FOR_PASSES = 30  # that --budget must have to spare


@dataclass(frozen=True)
class Side:
    """A topology on a target."""

    connection: AgentConnection
    topology: Topology

    def new_build(self) -> Build:
        return Build(self.connection, self.topology, *self.connection.sandbox_for(self.topology))


Cell = tuple[Side, Load]
Round = dict[Cell, Reading]
Doubt = Callable[[Load, Round, int], bool]
"""Whether a load is to be measured again on the same builds, after so many tries."""


class Turns:
    """`sides` are all that are sampled together, of which those in `builds` are up.

    If it `forgives`, an optional load that is dead is noted, and no error. The cells in `skipped`
    are not measured. If there are `groups`, only the sides of one are compared with one another.
    """

    def __init__(
        self,
        builds: Mapping[Side, Build],
        sides: Collection[Side],
        schedule: Schedule,
        workloads: Mapping[str, Workload],
        forgives: bool = False,
        skipped: Collection[Cell] = (),
        budget: Budget | None = None,
        groups: Sequence[Collection[Side]] = (),
    ) -> None:
        self._compared = groups or [builds.keys()]
        self._budget = budget or Budget()
        self._builds = builds
        self._skipped = skipped
        self._schedule = schedule
        self._workloads = workloads
        self._named_paths = {path.name for side in sides for path in side.topology.paths}
        clocks = [each.target.clock for each in {side.connection for side in sides}]
        # A run of one target may become a baseline, with no partner to cancel the core's speed.
        self._calibrates = clocks == ["wall"]
        # Guests that count instructions do not feel one another.
        self._may_overlap = len(clocks) == len(sides) and "wall" not in clocks
        self._forgives = forgives
        self.dead: dict[Cell, str] = {}
        """The symptom of each load that was forgiven. It has no reading on any side."""

    def measure(
        self, loads: Sequence[Load], lengths: Mapping[Load, int], doubts: Doubt | None = None
    ) -> Round:
        """A load in `lengths` takes so many times its usual number of turns."""
        early = [k for k in loads if self._workloads[k.workload].starts_slowly and k.form != "peak"]
        for load in early:
            self._ask(load, OpenFlow(load), at_once=True)
        found: Round = {}
        for group in self._groups(sorted(loads, key=lambda load: load in early)):
            if group[0].form == "peak":
                found |= self._peaks(group)
                continue
            dead_before = set(self.dead)
            repeats = max(lengths.get(load, 1) for load in group)
            found |= self._flows(group, group[0] in early, repeats)
            doubtful, tries = group, 1
            while doubts and (doubtful := [k for k in doubtful if doubts(k, found, tries)]):
                found |= self._flows(doubtful, repeats=max(repeats, _REPEATS_IF_DOUBTFUL))
                tries += 1
            died_on = {side for side, _ in self.dead.keys() - dead_before}
            if died_on and self._are_wrecked(died_on):
                break  # the other loads get new builds, without this one
        gone = {load for _, load in self.dead}
        return {cell: reading for cell, reading in found.items() if cell[1] not in gone}

    def start(self, load: Load, is_open: bool = False) -> None:
        for is_last_try in (False, True):
            if not is_open:
                self._ask(load, OpenFlow(load), at_once=True)
            self._ask(load, WarmFlow(load, len(self._carrying(load))), at_once=True)
            died = [cell for cell in self.dead if cell[1] == load]
            if is_last_try or len(died) in (0, len(self._carrying(load))):
                return
            # An optional load is given up soon, and one side's death is a verdict.
            for cell in died:
                del self.dead[cell]
            is_open = False

    def take_turn(
        self, load: Load, slicing: Slicing, calibrate: bool = False, among: Collection[Side] = ()
    ) -> None:
        turn = SliceFlow(load, slicing.settle_seconds, slicing.seconds, calibrate)
        at_once = self._workloads[load.workload].manner == "at_once"
        self._ask(load, turn, slicing.seconds, at_once, among=among)

    def read(self, load: Load) -> Round:
        return _cells(load, self._ask(load, ReadFlow(load), at_once=True))

    def _groups(self, loads: Sequence[Load]) -> list[list[Load]]:
        """Flows along a fabric's named paths take turns with one another too, to be compared."""
        groups = defaultdict(list)
        for load in loads:
            is_named = load.direction in self._named_paths
            groups[replace(load, direction="") if is_named else load].append(load)
        return list(groups.values())

    def _peaks(self, loads: Sequence[Load]) -> Round:
        length = self._schedule.peak
        more = length.offer_seconds * _MOST_OFFERS + (LONGEST_FLOW_SECONDS if length.bytes else 0)
        has_time = self._budget.allowance() > _SECONDS_FOR_PASSES
        found: Round = {}
        for load in loads:
            ask = partial(self._ask, load, MeasurePeak(load, length), length.seconds, False, more)
            found |= _cells(
                load, averaged(ask(), self._schedule.most_passes if has_time else 1, ask)
            )
        return found

    def _flows(self, loads: Sequence[Load], are_open: bool = False, repeats: int = 1) -> Round:
        for load in loads:
            self.start(load, are_open)
        topologies = [side.topology for side in self._builds]
        schedule = replace(self._schedule, repeats=self._schedule.repeats * repeats)
        slicing = schedule.slicing(loads[0], self._workloads[loads[0].workload], topologies)
        # A group at a time: with others' turns in between, its own would not share the drift.
        for sides in shuffled(self._compared):
            for load in (each for _ in range(slicing.count) for each in shuffled(loads)):
                self.take_turn(load, slicing, self._calibrates, sides)
        found: Round = {}
        for load in loads:
            found |= _cells(load, self._ask(load, CloseFlow(load), at_once=True))
        return found

    def _are_wrecked(self, died_on: set[Side]) -> bool:
        """A load can take its fabric along, as a GSO batch does VPP's host interface. Every later
        load would then seem not to be carried. If only some sides break, that is an error, unless
        the load's death on just those already tells the sides apart."""
        errors = {}
        for side, pending in [(k, b.send(CheckTraffic())) for k, b in self._builds.items()]:
            try:
                pending.result()
            except DeadTraffic as error:
                errors[side] = error
        if 0 < len(errors) < len(self._builds) and errors.keys() != died_on:
            raise next(iter(errors.values()))
        return bool(errors)

    def _ask(
        self,
        load: Load,
        request: FabricRequest[Answer],
        seconds: float = 0,
        at_once: bool = False,
        or_more: float = 0,
        among: Collection[Side] = (),
    ) -> dict[Side, Answer]:
        """In turn, unless `at_once`. A load that has died gives no answers.

        The request takes `seconds`, and at worst so many `or_more`.
        """
        builds = self._carrying(load)
        if any((side, load) in self.dead for side in builds):
            return {}
        answers: dict[Side, Answer] = {}
        errors: dict[Side, FabricbenchError] = {}
        order = shuffled([side for side in builds if side in (among or builds)])
        for batch in [order] if at_once or self._may_overlap else ([side] for side in order):
            self._budget.require(seconds)
            sent = {side: builds[side].send(request, seconds + or_more) for side in batch}
            for side, pending in sent.items():
                try:
                    answers[side] = pending.result()
                except FabricbenchError as error:
                    errors[side] = error
            if errors:
                self._forgive(load, {side: errors[side] for side in builds if side in errors})
                return {}
        return answers

    def _forgive(self, load: Load, errors: Mapping[Side, FabricbenchError]) -> None:
        is_optional = self._workloads[load.workload].is_optional or load.ip == 6
        for side, error in errors.items():
            if not (self._forgives and is_optional and isinstance(error, DeadTraffic)):
                raise error
            self.dead[side, load] = str(error)
        ask_all(self._carrying(load), DropFlow(load))

    def _carrying(self, load: Load) -> dict[Side, Build]:
        """A named path may be one fabric's alone."""
        return {
            side: build
            for side, build in self._builds.items()
            if load.direction in side.topology.known_paths and (side, load) not in self._skipped
        }


def ask_all(
    builds: Mapping[Side, Build], request: FabricRequest[Answer], seconds: float = 0
) -> dict[Side, Answer]:
    answers = gather(build.send(request, seconds) for build in builds.values())
    return dict(zip(builds, answers, strict=True))


def shuffled(items: Collection[Item]) -> list[Item]:
    return random.sample(list(items), len(items))


def _cells(load: Load, readings: dict[Side, Reading]) -> Round:
    return {(side, load): reading for side, reading in readings.items()}
