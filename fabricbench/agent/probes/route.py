"""The two ends that a probe sends between, and the ports that it may use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, cycle, islice
from typing import TypeVar

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.program import Program, holds_within
from fabricbench.environments import environment_of
from fabricbench.errors import DeadTraffic, FabricError
from fabricbench.model.target import Target
from fabricbench.model.workloads import Load
from fabricbench.topology import FIRST_PORT, Topology, TrafficPath
from fabricbench.topology.ipv6 import ipv6_address_for
from fabricbench.topology.paths import TRANSPORTS, Permit, Transport

SomeDriver = TypeVar("SomeDriver", bound=Driver)

_MOST_PORTS_TRIED = 200
_OWN_SOURCE_PORTS = range(6000, 32768)


Ports = Mapping[Transport, Iterator[int]]
"""The ports to listen on next, for TCP and for UDP."""


def port_numbers(topology: Topology, target: Target) -> Ports:
    """Give each probe a new port, unless only a few are published or in --dport."""
    if target.ports:
        return in_rotation(target)
    published = max((node.open_ports or 0 for node in topology.nodes), default=0)
    ports = cycle(target.ports_to_publish(published)) if published else count(FIRST_PORT)
    return dict.fromkeys(TRANSPORTS, ports)


def in_rotation(source: Target | Permit) -> Ports:
    """Use the ports of --dport, or those that rules permit, again and again."""
    tcp_ports, udp_ports = map(source.ports_for, TRANSPORTS)
    if udp_ports in (tcp_ports, ()):
        return dict.fromkeys(TRANSPORTS, cycle(tcp_ports))
    return {"tcp": cycle(tcp_ports), "udp": cycle(udp_ports)}


class Route:
    """One path through a fabric that has been built, as a probe sees it."""

    def __init__(
        self, fabric: LiveFabric, path: TrafficPath, ports: Ports, drivers: Sequence[Driver]
    ) -> None:
        self.fabric = fabric
        self.environment = environment_of(fabric.target)
        self.sender = fabric.endpoint(path.sender)
        self.receiver = fabric.endpoint(path.receiver)
        self.destination = path.dialled or self.receiver.address
        """What the sender connects to."""
        self.destination6 = self.receiver.address6
        if path.dialled:
            self.destination6 = ipv6_address_for(path.dialled)
        self.timeout = fabric.timeout
        """The seconds to wait for what should be instant."""
        self.patience = fabric.timeout
        """The seconds to wait for a flow's first packets."""
        self.permit = fabric.topology.permit(path.name)
        """What the rules of a user's host let through along this path, if the fabric is a twin."""
        self._ports = ports
        self._drivers = drivers

    def driver(self, kind: type[SomeDriver]) -> SomeDriver:
        """Return the fabric's driver of that class."""
        return next(driver for driver in self._drivers if isinstance(driver, kind))

    def free_port(self, protocol: Transport = "tcp") -> int:
        """Return the next port for that protocol on which no TCP server listens at the receiver."""
        for port in islice(self._ports[protocol], _MOST_PORTS_TRIED):
            if not self.receiver.place.listens_on(port):
                return port
        raise self.out_of_ports()

    @property
    def may_send_udp(self) -> bool:
        """Whether neither the rules nor --dport leave UDP without a port."""
        if self.permit:
            return self.permit.has_udp
        return bool(self.fabric.target.udp_ports or not self.fabric.target.ports)

    def out_of_ports(self) -> FabricError:
        """Return the error for a receiver that has no usable port left."""
        name = self.receiver.place.name
        if self.permit:
            return FabricError(f"{name} has all ports in use that the rules permit")
        if self.fabric.target.ports:
            return FabricError(f"{name} has all ports of --dport in use: name one more")
        return FabricError(f"{name} has or publishes too few free ports for this traffic")

    def make_cold(self) -> None:
        """Have the fabric forget its neighbours, its MACs and its cached flows."""
        for driver in self._drivers:
            driver.make_cold()

    def cache_misses(self) -> int:
        """Return the running total of packets that no datapath had a cached flow for."""
        return sum(driver.cache_misses() for driver in self._drivers)

    def flow_options(self, load: Load) -> dict[str, object]:
        """Return further options for the generator. Only an existing network has any."""
        return {}

    def source_ports(self, count: int) -> range:
        """Reserve source ports that no recent flow of this sender has had.

        They lie below the range from which Linux chooses, and are used again once all are taken.
        """
        sender = self.sender.place.name
        first = self.fabric.source_ports_used[sender]
        if first + count > len(_OWN_SOURCE_PORTS):
            first = 0
        self.fabric.source_ports_used[sender] = first + count
        return _OWN_SOURCE_PORTS[first : first + count]

    def serve(self, command: Callable[[int], list[str]]) -> tuple[Program, int]:
        """Start a server at the receiver, on a free port, and return once it listens."""
        port, place = self.free_port(), self.receiver.place
        server = place.spawn(command(port))
        if not holds_within(self.timeout, lambda: place.listens_on(port), server):
            raise FabricError(server.error_text(f"did not listen within {self.timeout:g} s"))
        return server, port

    def dead(self, symptom: str) -> DeadTraffic:
        """Return the error for traffic that does not get through, with what may explain it."""
        way = f"{self.sender.place.name} to {self.receiver.place.name}"
        if self.fabric.target.ports:
            way += f" on --dport {self.fabric.target.dport}"
        clues: list[str] = []
        for driver in self._drivers:
            clues += driver.clues((self.sender, self.receiver))
        clues.sort(key=lambda clue: "\n" in clue)  # a trace has many lines, so it goes last
        return DeadTraffic("; ".join([f"dead traffic from {way}: {symptom}", *clues]))
