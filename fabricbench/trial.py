"""Sample some fabrics side by side. Each round is a new instance of every one."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fabricbench.metrics import Load, Reading
from fabricbench.pace import Pace
from fabricbench.station import Instance, Station, build, gather, kill, reap
from fabricbench.topology import Topology

_SLOW_TO_START = {"latency"}  # opened first and measured last


@dataclass(frozen=True)
class Side:
    station: Station
    topology: Topology

    def new_instance(self) -> Instance:
        return self.station.new_instance(self.topology)


class Trial:
    def __init__(self, sides: Sequence[Side], pace: Pace) -> None:
        self.sides = list(sides)
        self.instances: dict[Side, Instance] = {}
        self._stations = {side.station for side in sides}
        self._spares: list[Instance] = []
        self._pace = pace
        self._rounds: dict[Load, list[dict[Side, Reading]]] = defaultdict(list)
        self._spent = False

    def rounds(self, load: Load, sides: Collection[Side]) -> list[dict[Side, Reading]]:
        """Those in which all of `sides` took part."""
        return [each for each in self._rounds[load] if all(side in each for side in sides)]

    def readings(self, side: Side, load: Load) -> list[Reading]:
        return [each[side] for each in self.rounds(load, [side])]

    @property
    def has_samples(self) -> bool:
        return any(self._rounds.values())

    def stand(self, sides: Collection[Side] = (), with_spare: bool = False) -> None:
        """Have an instance of each side, or of `sides`, up that has not been measured yet.

        A build mostly waits, so a lone fabric's next instance can be built along, `with_spare`.
        """
        if self.instances and not self._spent:
            return
        if self.instances:
            kill(list(self.instances.values()))
            self._reboot_guests()
        self._spent = True  # should the build fail half-way
        if self._spares and self._spares[0].station.is_running:
            self.instances = {self.sides[0]: self._spares.pop()}
        else:
            self.instances = {side: side.new_instance() for side in _shuffled(sides or self.sides)}
            self._spares = [self.sides[0].new_instance()] if with_spare else []
            build([*self.instances.values(), *self._spares])
        reap(self._stations)
        self._spent = False

    def tear_down(self) -> None:
        standing = [*self.instances.values(), *self._spares]
        self.instances, self._spares = {}, []
        kill(standing)
        reap(self._stations)

    def check(self, sides: Collection[Side] = ()) -> None:
        self.stand(sides)
        self._spent = True
        self._ask_all("check")

    def sample(self, loads: Sequence[Load], sides: Collection[Side] = ()) -> None:
        """One round. The instances stay up afterwards, so that a failure can be explained."""
        self.check(sides)
        early = [load for load in loads if load.probe in _SLOW_TO_START and load.form != "peak"]
        for load in early:
            self._ask_all("open_flow", load)
        # A fabric that is measured alone has no partner to cancel the machine's changes of speed.
        gauge = len(self.sides) == 1 and self.sides[0].station.site.clock == "wall"
        found = {}
        for load in sorted(loads, key=lambda load: load in early):
            if load.form == "peak":
                seconds = self._pace.peak_seconds
                found[load] = self._ask_in_turn("peak", load, seconds, seconds=seconds)
                continue
            if load not in early:
                self._ask_all("open_flow", load)
            self._ask_all("warm_flow", load)
            slicing = self._pace.slicing(load)
            for _ in range(slicing.count):
                self._ask_in_turn(
                    "slice_flow", load, slicing.settle_seconds, slicing.seconds, gauge
                )
            found[load] = self._ask_all("close_flow", load)
        for load, readings in found.items():  # only whole rounds count
            self._rounds[load].append(readings)

    def settings(self) -> dict[Side, dict[str, str]]:
        return self._ask_all("settings")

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


def _shuffled(sides: Collection[Side]) -> list[Side]:
    return random.sample(list(sides), len(sides))
