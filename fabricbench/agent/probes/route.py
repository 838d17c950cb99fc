"""The two ends that a probe sends between, and the ports that it may use."""

from collections.abc import Callable, Iterator, Sequence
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

SomeDriver = TypeVar("SomeDriver", bound=Driver)

_MOST_PORTS_TRIED = 200
_OWN_SOURCE_PORTS = range(6000, 32768)


def port_numbers(topology: Topology, target: Target) -> Iterator[int]:
    """Yield ports to listen on. Each is new, unless only a few are published or in --dport."""
    published = max((node.open_ports or 0 for node in topology.nodes), default=0)
    if published:
        return cycle(target.ports_to_publish(published))
    if target.ports:
        return cycle(target.ports)
    return count(FIRST_PORT)


class Route:
    """One path through a fabric that has been built, as a probe sees it."""

    def __init__(
        self, fabric: LiveFabric, path: TrafficPath, ports: Iterator[int], drivers: Sequence[Driver]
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

    def free_port(self) -> int:
        """Return the next port on which nothing listens at the receiver."""
        for port in islice(self._ports, _MOST_PORTS_TRIED):
            if not self.receiver.place.listens_on(port):
                return port
        raise self.out_of_ports()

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
            way += f" on --dport {','.join(map(str, self.fabric.target.ports))}"
        clues: list[str] = []
        for driver in self._drivers:
            clues += driver.clues((self.sender, self.receiver))
        clues.sort(key=lambda clue: "\n" in clue)  # a trace has many lines, so it goes last
        return DeadTraffic("; ".join([f"dead traffic from {way}: {symptom}", *clues]))
