"""Sample some fabrics side by side. Each round is a new instance of every one."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fabricbench.metrics import LONGEST_FLOW_SECONDS, Load, Reading
from fabricbench.pace import Pace
from fabricbench.station import Instance, Station, build, gather, kill, reap, retire
from fabricbench.topology import Topology, VirtualMachine

Item = TypeVar("Item")

_SLOW_TO_START = {"latency"}  # opened first and measured last
_MOST_OFFERS = 40  # of one search


@dataclass(frozen=True)
class Side:
    station: Station
    topology: Topology

    def new_instance(self) -> Instance:
        return self.station.new_instance(self.topology)


Cell = tuple[Side, Load]
Round = dict[Cell, Reading]


class Trial:
    def __init__(self, sides: Sequence[Side], pace: Pace) -> None:
        self.sides = list(sides)
        self.instances: dict[Side, Instance] = {}
        self.inventories: dict[Side, dict[str, int]] = {}
        self._stations = {side.station for side in sides}
        self._spares: list[Instance] = []
        self._pace = pace
        self._rounds: list[Round] = []
        self._spent = False
        self._is_sound = False
        self.has_carried_traffic = False

    def rounds(self, cells: Collection[Cell]) -> list[Round]:
        """Those in which all of `cells` were measured."""
        return [each for each in self._rounds if all(cell in each for cell in cells)]

    def readings(self, side: Side, load: Load) -> list[Reading]:
        return [each[side, load] for each in self.rounds([(side, load)])]

    def batches(self, sides: Collection[Side] = ()) -> list[list[Side]]:
        """The sides that stand together. Fabrics with VMs take turns with one set of them."""
        sides = sides or self.sides
        if len({side.topology for side in sides if side.topology.every(VirtualMachine)}) < 2:
            return [list(sides)]
        by_topology = defaultdict(list)
        for side in sides:
            by_topology[side.topology].append(side)
        batches = _shuffled(by_topology.values())
        return sorted(batches, key=lambda batch: not self._stands_unmeasured(batch))

    def stand(self, sides: Collection[Side] = (), with_spare: bool = False) -> None:
        """Have an instance of each side, or of `sides`, up that has not been measured yet.

        A build mostly waits, so a lone fabric's next instance can be built along, `with_spare`.
        """
        sides = sides or self.batches()[0]
        if self._stands_unmeasured(sides):
            return
        if self.instances:
            self._end_instances()
            self._reboot_guests()
        self._spent, self._is_sound = True, False  # should the build fail half-way
        if self._spares and self._spares[0].station.is_running:
            self.instances = {self.sides[0]: self._spares.pop()}
        else:
            self.instances = {side: side.new_instance() for side in _shuffled(sides)}
            self._spares = [self.sides[0].new_instance()] if with_spare else []
            build([*self.instances.values(), *self._spares])
        reap(self._stations)
        self._spent, self._is_sound = False, True

    def tear_down(self, wait: bool = True) -> None:
        """Unless we `wait` for the daemons to go, the site's next build or its end does."""
        spares, self._spares = self._spares, []
        kill(spares)
        self._end_instances()
        if wait:
            reap(self._stations)

    def check(self, sides: Collection[Side] = ()) -> None:
        self.sample([], sides)

    def sample(self, loads: Sequence[Load], sides: Collection[Side] = ()) -> None:
        """One round. The instances stay up afterwards, so that a failure can be explained."""
        found: Round = {}
        for batch in self.batches(sides):
            self.stand(batch)
            self._spent, self._is_sound = True, False
            self._ask_all("check")
            if any(side.topology.counted and side not in self.inventories for side in batch):
                self.inventories |= self._ask_all("inventory")
            found |= self._measure(loads)
            self._is_sound = True
        self.has_carried_traffic |= set(sides or self.sides) == set(self.sides)
        if found:  # only whole rounds count
            self._rounds.append(found)

    def settings(self) -> dict[Side, dict[str, str]]:
        return self._ask_all("settings")

    def _stands_unmeasured(self, sides: Collection[Side]) -> bool:
        return not self._spent and self.instances.keys() >= set(sides)

    def _end_instances(self) -> None:
        ending, self.instances = list(self.instances.values()), {}
        (retire if self._is_sound else kill)(ending)

    def _measure(self, loads: Sequence[Load]) -> Round:
        early = [load for load in loads if load.probe in _SLOW_TO_START and load.form != "peak"]
        for load in early:
            self._ask_all("open_flow", load)
        # A run of one site may become a baseline, which has no partner to cancel the core's speed.
        gauge = [each.site.clock for each in self._stations] == ["wall"]
        found: Round = {}
        for group in self._groups(sorted(loads, key=lambda load: load in early)):
            if group[0].form == "peak":
                found |= self._peaks(group)
                continue
            for load in group:
                if load not in early:
                    self._ask_all("open_flow", load)
                self._ask_all("warm_flow", load)
            slicing = self._pace.slicing(group[0], [side.topology for side in self.instances])
            for load in (each for _ in range(slicing.count) for each in _shuffled(group)):
                turn = (load, slicing.settle_seconds, slicing.seconds, gauge)
                self._ask_in_turn("slice_flow", *turn)
            for load in group:
                found |= _cells(load, self._ask_all("close_flow", load))
        return found

    def _groups(self, loads: Sequence[Load]) -> list[list[Load]]:
        """Flows along a fabric's named paths take turns with one another too, to be compared."""
        named = {path.name for side in self.sides for path in side.topology.paths}
        groups = defaultdict(list)
        for load in loads:
            groups[replace(load, direction="") if load.direction in named else load].append(load)
        return list(groups.values())

    def _peaks(self, loads: Sequence[Load]) -> Round:
        length = self._pace.peak
        found: Round = {}
        seconds = max(length.seconds, length.offer_seconds * _MOST_OFFERS)
        seconds += LONGEST_FLOW_SECONDS if length.bytes else 0
        for load in loads:
            found |= _cells(load, self._ask_in_turn("peak", load, length, seconds=seconds))
        return found

    def _ask_all(self, method: str, *arguments: object, seconds: float = 0) -> dict[Side, Any]:
        answers = gather(
            instance.send(method, *arguments, traffic_seconds=seconds)
            for instance in self.instances.values()
        )
        return dict(zip(self.instances, answers, strict=True))

    def _ask_in_turn(self, method: str, *arguments: object, seconds: float = 0) -> dict[Side, Any]:
        stations = self._stations
        if len(stations) == len(self.sides) and all(s.site.clock != "wall" for s in stations):
            # Guests that count instructions do not feel one another.
            return self._ask_all(method, *arguments, seconds=seconds)
        return {
            side: self.instances[side].send(method, *arguments, traffic_seconds=seconds).result()
            for side in _shuffled(self.instances)
        }

    def _reboot_guests(self) -> None:
        """On the wall clock, boots differ from one another, so a comparison must replicate them."""
        stations = self._stations
        for station in stations:
            if len(stations) > 1 and station.site.kernel and station.site.clock == "wall":
                station.stop()


def _cells(load: Load, readings: dict[Side, Reading]) -> Round:
    return {(side, load): reading for side, reading in readings.items()}


def _shuffled(items: Collection[Item]) -> list[Item]:
    return random.sample(list(items), len(items))
