"""Visits to an existing network. Each has new processes, connections and source ports."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import cycle

from fabricbench.agent.existing import addresses
from fabricbench.agent.existing.ports import RestedPorts, require_free, try_ports
from fabricbench.agent.existing.relay import Relay
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.probes.choosing import generated_flow
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.service import FabricAgent
from fabricbench.errors import FabricError
from fabricbench.model.evidence import Configuration
from fabricbench.model.existing import PORTS, End
from fabricbench.model.messages import BuildFabric, Built, Facts, SliceFlow, TargetService
from fabricbench.model.target import Target
from fabricbench.model.workloads import Load, Reading
from fabricbench.topology import ExistingEnd

_KBIT_FOR_PINGS = 1000  # which go beside a bulk flow
_ROUND_TRIPS_OF_A_TURN = 12


class Visits(TargetService):
    """What outlasts a visit: the logins, and what is known of the path."""

    def __init__(self) -> None:
        self.ports: Iterator[int] | None = None
        self.rested_ports = defaultdict[str, RestedPorts](partial(RestedPorts, time.time()))
        """By direction."""
        self.round_trips: dict[tuple[str, str], float] = {}
        """By direction and kind of traffic, once the ports have been tried."""
        self._open: dict[int, Visit] = {}
        self._relays: dict[End, Relay] = {}
        self._refusals: dict[End, FabricError] = {}

    def describe(self, target: Target) -> Facts:
        return {}  # each visit does, since an end may be upgraded meanwhile

    def open(self, sandbox: int) -> None:
        self._open[sandbox] = Visit(self)

    def numbered(self, sandbox: int) -> "Visit":
        return self._open[sandbox]

    def kill(self, sandboxes: list[int]) -> None:
        for number in self._open.keys() & sandboxes:
            self._open.pop(number).end()

    def reap(self) -> None:
        """`kill` has waited."""

    def relay(self, end: End) -> Relay:
        """An end that has refused is not asked again: that could lock the account."""
        if end in self._refusals:
            raise self._refusals[end]
        if end in self._relays and not self._relays[end].is_lost:
            self._relays[end].describe()
            return self._relays[end]
        try:
            self._relays[end] = Relay(end)
        except FabricError as error:
            self._refusals[end] = error
            raise
        return self._relays[end]


class _Network(LiveFabric):
    def enter_host(self) -> None:
        """The namespace that we run in is the machine's own, and is left alone."""


class _Route(Route):
    def flow_options(self, load: Load) -> dict[str, object]:
        source = self.sender.address6 if load.ip == 6 else self.sender.address
        if not source:
            raise self.dead("the ends have no IPv6 addresses")
        options: dict[str, object] = {"source": source, "one_core": int(load.form == "quiet")}
        if (network := self.fabric.target.existing) and network.most_gbit:
            options["most_kbit"] = round(network.most_gbit * 1e6) - _KBIT_FOR_PINGS
        if self.fabric.target.ports and load.form == "unconstrained":
            options["hangs_up"] = 0  # so few ports cannot rest until TIME_WAIT is over
        return options


class Visit(FabricAgent):
    def __init__(self, visits: Visits) -> None:
        super().__init__()
        self._visits = visits

    def build(self, request: BuildFabric) -> Built:
        topology, network = request.topology, request.target.existing
        assert network
        if not all(isinstance(node, ExistingEnd) for node in topology.nodes):
            raise FabricError("--between builds nothing, so its fabric must be two ExistingEnds")
        self._workloads = request.workloads
        self._fabric = fabric = _Network(topology, request.target, (), {})
        relays = [self._visits.relay(each) for each in network.ends]
        usual, over_ipv6 = addresses.choose(relays, network.addresses)
        names = topology.sender, topology.receiver
        fabric.places |= zip(names, relays, strict=True)
        fabric.addresses |= zip(names, usual, strict=True)
        fabric.addresses6 |= zip(names, over_ipv6 or ("", ""), strict=True)
        facts = {key: " and ".join(each.facts[key] for each in relays) for key in relays[0].facts}
        return Built({**facts, "addresses": " and ".join(usual)}, {})

    def end(self) -> None:
        for load in list(self._flows):
            self.drop_flow(load)

    def check_traffic(self) -> None:
        if not self._visits.round_trips:
            for direction in ("forward", "reverse"):
                require_free(self._route(direction))
        self._try_ports("forward", "requests")

    def slice_flow(self, turn: SliceFlow) -> None:
        """This machine's speed says nothing of the ends', so it is never calibrated."""
        in_turns = self._workloads[turn.load.workload].manner == "in_turns"
        least = _ROUND_TRIPS_OF_A_TURN * self._fabric.round_trip_seconds * in_turns
        settle, seconds = max(turn.settle_seconds, least), max(turn.seconds, least)
        super().slice_flow(SliceFlow(turn.load, settle, seconds, calibrate=False))

    def configuration(self) -> Configuration:
        return Configuration([])

    def _route(self, direction: str, holds_ports: bool = False) -> Route:
        visits, named = self._visits, self._fabric.target.ports
        visits.ports = visits.ports or cycle(named or PORTS)
        ports = visits.rested_ports[direction] if holds_ports and not named else visits.ports
        return _Route(self._fabric, self._fabric.topology.path(direction), ports, ())

    def _flow(self, load: Load) -> FlowProbe:
        workload = self._workloads[load.workload]
        assert workload.traffic
        for kind in ("requests", *["pings"] * workload.traffic.is_udp):
            self._try_ports(load.direction, kind)
        route = self._route(load.direction, "faults" in workload.traffic.statistics)
        return generated_flow(route, load, workload, workload.traffic)

    def _try_ports(self, direction: str, kind: str) -> None:
        known = self._visits.round_trips
        if (direction, kind) not in known and (found := try_ports(self._route(direction), kind)):
            known[direction, kind] = found
        self._fabric.round_trip_seconds = min(known.values(), default=0)

    def _explained(self, reading: Reading) -> Reading:
        reading.counts = {k: n for k, n in reading.counts.items() if not k.startswith("cpu_")}
        reading.settings.pop("scheduling", None)
        return reading
