"""Measure an existing network. Each repeat has new processes, connections and source ports."""

import time
from collections import defaultdict
from functools import partial
from itertools import cycle

from fabricbench.agent.existing import addresses
from fabricbench.agent.existing.ports import RestedPorts, require_free, try_ports
from fabricbench.agent.existing.relay import Relay
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.route import Ports, Route, in_rotation
from fabricbench.agent.service import FabricAgent
from fabricbench.errors import FabricError
from fabricbench.model.evidence import Configuration
from fabricbench.model.existing import PORTS, End
from fabricbench.model.messages import BuildFabric, Built, Facts, SliceFlow, TargetService
from fabricbench.model.policies import PolicyFile
from fabricbench.model.target import Target
from fabricbench.model.workloads import Load, Reading
from fabricbench.topology import ExistingEnd
from fabricbench.topology.paths import TRANSPORTS

_KBIT_FOR_PINGS = 1000  # A capped bulk flow leaves this much for the pings beside it.
_LEAST_ROUND_TRIPS_PER_TURN = 12


class RemoteService(TargetService):
    """What lasts from one repeat to the next: the logins, and what is known of the path.

    There are no sandboxes. A sandbox's number in a request stands for one repeat.
    """

    def __init__(self) -> None:
        self.ports: Ports | None = None
        self.rested_ports = defaultdict[str, RestedPorts](partial(RestedPorts, time.time()))
        """The ports for flows that open many connections, by direction."""
        self.round_trips: dict[tuple[str, str], float] = {}
        """The shortest round trip for each direction and kind of traffic that has been tried."""
        self._repeats: dict[int, RemoteRepeat] = {}
        self._relays: dict[End, Relay] = {}
        self._refusals: dict[End, FabricError] = {}

    def set_up_guest(self, sysctl: PolicyFile) -> None:
        raise FabricError("--between changes no setting")

    def describe(self, target: Target) -> Facts:
        """Return no facts. Each repeat reads them, since an end may be upgraded meanwhile."""
        return {}

    def open(self, sandbox: int) -> None:
        self._repeats[sandbox] = RemoteRepeat(self)

    def repeat(self, sandbox: int) -> "RemoteRepeat":
        return self._repeats[sandbox]

    def kill(self, sandboxes: list[int]) -> None:
        for number in self._repeats.keys() & sandboxes:
            self._repeats.pop(number).end()

    def reap(self) -> None:
        """Do nothing, since `kill` has already waited for the generators to end."""

    def relay(self, end: End) -> Relay:
        """Return an end's relay with a fresh description, and log in first if need be.

        An end that has refused a login is not asked again, since that could lock the account.
        """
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


class _ExistingNetwork(LiveFabric):
    """A fabric that has two relays as its places, and no namespaces."""

    def enter_host(self) -> None:
        """Do nothing: the namespace that we run in is the machine's own, and is left alone."""


class _RemoteRoute(Route):
    """A direction of traffic between two existing ends."""

    def flow_options(self, load: Load) -> dict[str, object]:
        """Return the generator's options for the source address, the cores and any cap on rate."""
        source = self.sender.address6 if load.ip == 6 else self.sender.address
        if not source:
            raise self.dead("the ends have no IPv6 addresses")
        options: dict[str, object] = {"source": source, "one_core": int(load.form == "quiet")}
        network = self.fabric.target.existing
        if network and network.most_gbit:
            options["most_kbit"] = round(network.most_gbit * 1e6) - _KBIT_FOR_PINGS
        if self.fabric.target.ports and load.form == "unconstrained":
            # The few ports of --dport cannot rest until TIME_WAIT is over.
            options["hangs_up"] = 0
        return options


class RemoteRepeat(FabricAgent):
    """One repeat of the measurements between two existing ends."""

    def __init__(self, ends: RemoteService) -> None:
        super().__init__()
        self._ends = ends

    def build(self, request: BuildFabric) -> Built:
        """Reach both ends and choose their addresses. Nothing is built."""
        topology = request.topology
        network = request.target.existing
        assert network
        if not all(isinstance(node, ExistingEnd) for node in topology.nodes):
            raise FabricError("--between builds nothing, so its fabric must be two ExistingEnds")
        self._workloads = request.workloads
        self._fabric = _ExistingNetwork(topology, request.target, (), {})
        relays = [self._ends.relay(end) for end in network.ends]
        usual_pair, ipv6_pair = addresses.choose(relays, network.addresses)
        for position, name in enumerate((topology.sender, topology.receiver)):
            self._fabric.places[name] = relays[position]
            self._fabric.addresses[name] = usual_pair[position]
            self._fabric.addresses6[name] = ipv6_pair[position] if ipv6_pair else ""
        first, second = relays
        facts = {key: f"{first.facts[key]} and {second.facts[key]}" for key in first.facts}
        facts["addresses"] = " and ".join(usual_pair)
        return Built(facts, {}, [])

    def end(self) -> None:
        """End the generators of every flow that is still open."""
        for load in list(self._flows):
            self.drop_flow(load)

    def check_traffic(self) -> None:
        """Check that the ports are free and that TCP gets through, if no earlier repeat has."""
        if not self._ends.round_trips:
            for direction in ("forward", "reverse"):
                require_free(self._route(direction))
        self._try_ports_once("forward", "requests")

    def slice_flow(self, turn: SliceFlow) -> None:
        """Run one turn of a flow, lengthened to a few round trips if the path is a long one.

        It is never calibrated, since this machine's speed says nothing of the ends'.
        """
        least_seconds = 0.0
        if self._workloads[turn.load.workload].manner == "in_turns":
            least_seconds = _LEAST_ROUND_TRIPS_PER_TURN * self._fabric.round_trip_seconds
        settle_seconds = max(turn.settle_seconds, least_seconds)
        seconds = max(turn.seconds, least_seconds)
        super().slice_flow(SliceFlow(turn.load, settle_seconds, seconds, calibrate=False))

    def configuration(self) -> Configuration:
        return Configuration([])

    def _route(self, direction: str, needs_rested_ports: bool = False) -> Route:
        """Return a route that uses the ports of --dport, or else the usual few, in rotation."""
        target = self._fabric.target
        if self._ends.ports is None:
            usual = dict.fromkeys(TRANSPORTS, cycle(PORTS))
            self._ends.ports = in_rotation(target) if target.ports else usual
        ports = self._ends.ports
        if needs_rested_ports and not target.ports:
            ports = dict.fromkeys(TRANSPORTS, self._ends.rested_ports[direction])
        return _RemoteRoute(self._fabric, self._fabric.topology.path(direction), ports, ())

    def _flow(self, load: Load) -> Probe:
        """Return the generator's flow for a load, once the ports that it needs have been tried."""
        workload = self._workloads[load.workload]
        assert workload.traffic
        self._try_ports_once(load.direction, "requests")
        if workload.traffic.is_udp:
            self._try_ports_once(load.direction, "pings")
        needs_rested_ports = "faults" in workload.traffic.statistics
        route = self._route(load.direction, needs_rested_ports)
        return self._probe_along(route, load)

    def _try_ports_once(self, direction: str, kind: str) -> None:
        """Try the ports unless that has been done, and give the fabric the shortest round trip."""
        round_trips = self._ends.round_trips
        if (direction, kind) not in round_trips:
            seconds = try_ports(self._route(direction), kind)
            if seconds:
                round_trips[direction, kind] = seconds
        self._fabric.round_trip_seconds = min(round_trips.values(), default=0)

    def _explained(self, reading: Reading) -> Reading:
        """Remove a reading's CPU times and scheduling, which cannot be seen from this machine."""
        reading.counts = {
            name: count for name, count in reading.counts.items() if not name.startswith("cpu_")
        }
        reading.settings.pop("scheduling", None)
        return reading
