"""One round: the builds of several fabrics stand side by side, and take turns at each load."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from fabricbench.errors import DeadTraffic
from fabricbench.model.messages import (
    Answer,
    CloseFlow,
    FabricRequest,
    MeasurePeak,
    OpenFlow,
    SliceFlow,
    WarmFlow,
)
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, Load, Reading, Workload
from fabricbench.sampling.schedule import Schedule
from fabricbench.target.builds import Build
from fabricbench.target.connection import AgentConnection, gather
from fabricbench.topology import Topology

Item = TypeVar("Item")

_MOST_OFFERS = 40  # of one search


@dataclass(frozen=True)
class Side:
    """A topology on a target."""

    connection: AgentConnection
    topology: Topology

    def new_build(self) -> Build:
        return Build(self.connection, self.topology, *self.connection.sandbox_for(self.topology))


Cell = tuple[Side, Load]
Round = dict[Cell, Reading]


class Turns:
    """`sides` are all that are sampled together, of which those in `builds` are up."""

    def __init__(
        self,
        builds: Mapping[Side, Build],
        sides: Collection[Side],
        schedule: Schedule,
        workloads: Mapping[str, Workload],
    ) -> None:
        self._builds = builds
        self._schedule = schedule
        self._workloads = workloads
        self._named_paths = {path.name for side in sides for path in side.topology.paths}
        clocks = [each.target.clock for each in {side.connection for side in sides}]
        # A run of one target may become a baseline, with no partner to cancel the core's speed.
        self._calibrates = clocks == ["wall"]
        # Guests that count instructions do not feel one another.
        self._may_overlap = len(clocks) == len(sides) and "wall" not in clocks
        self.not_carried: dict[Load, str] = {}
        """The loads that a survey has left out, each with its symptom."""

    def measure(self, loads: Sequence[Load], surveyed: Side | None = None) -> Round:
        """An optional load that is dead on the `surveyed` side is left out, and no error."""
        early = [k for k in loads if self._workloads[k.workload].starts_slowly and k.form != "peak"]
        for load in early:
            ask_all(self._carrying(load), OpenFlow(load))
        found: Round = {}
        for group in self._groups(sorted(loads, key=lambda load: load in early)):
            if group[0].form == "peak":
                found |= self._peaks(group)
            elif started := [load for load in group if self._start(load, load in early, surveyed)]:
                found |= self._flows(started)
        return found

    def _groups(self, loads: Sequence[Load]) -> list[list[Load]]:
        """Flows along a fabric's named paths take turns with one another too, to be compared."""
        groups = defaultdict(list)
        for load in loads:
            is_named = load.direction in self._named_paths
            groups[replace(load, direction="") if is_named else load].append(load)
        return list(groups.values())

    def _peaks(self, loads: Sequence[Load]) -> Round:
        length = self._schedule.peak
        seconds = max(length.seconds, length.offer_seconds * _MOST_OFFERS)
        seconds += LONGEST_FLOW_SECONDS if length.bytes else 0
        found: Round = {}
        for load in loads:
            found |= _cells(load, self._ask_in_turn(load, MeasurePeak(load, length), seconds))
        return found

    def _start(self, load: Load, is_open: bool, surveyed: Side | None) -> bool:
        builds = self._carrying(load)
        steps: list[FabricRequest[None]] = [OpenFlow(load), WarmFlow(load)]
        steps = steps[1:] if is_open else steps
        if surveyed and surveyed in builds and self._workloads[load.workload].is_optional:
            first = builds.pop(surveyed)
            try:
                for request in steps:
                    first.send(request).result()
            except DeadTraffic as error:
                self.not_carried[load] = str(error)
                return False
        for request in steps:
            ask_all(builds, request)
        return True

    def _flows(self, loads: Sequence[Load]) -> Round:
        topologies = [side.topology for side in self._builds]
        slicing = self._schedule.slicing(loads[0], self._workloads[loads[0].workload], topologies)
        for load in (each for _ in range(slicing.count) for each in shuffled(loads)):
            turn = SliceFlow(load, slicing.settle_seconds, slicing.seconds, self._calibrates)
            self._ask_in_turn(load, turn)
        found: Round = {}
        for load in loads:
            found |= _cells(load, ask_all(self._carrying(load), CloseFlow(load)))
        return found

    def _ask_in_turn(
        self, load: Load, request: FabricRequest[Answer], seconds: float = 0
    ) -> dict[Side, Answer]:
        builds = self._carrying(load)
        if self._may_overlap:
            return ask_all(builds, request, seconds)
        return {side: builds[side].send(request, seconds).result() for side in shuffled(builds)}

    def _carrying(self, load: Load) -> dict[Side, Build]:
        """A named path may be one fabric's alone."""
        builds = self._builds.items()
        return {side: b for side, b in builds if load.direction in side.topology.known_paths}


def ask_all(
    builds: Mapping[Side, Build], request: FabricRequest[Answer], seconds: float = 0
) -> dict[Side, Answer]:
    answers = gather(build.send(request, seconds) for build in builds.values())
    return dict(zip(builds, answers, strict=True))


def shuffled(items: Collection[Item]) -> list[Item]:
    return random.sample(list(items), len(items))


def _cells(load: Load, readings: dict[Side, Reading]) -> Round:
    return {(side, load): reading for side, reading in readings.items()}
