"""The two ends that a probe sends between, and the ports that it may use."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle, islice
from typing import TypeVar

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic, FabricError
from fabricbench.model.target import Target
from fabricbench.model.workloads import Load
from fabricbench.topology import FIRST_PORT, Topology, TrafficPath
from fabricbench.topology.ipv6 import twin

Some = TypeVar("Some", bound=Driver)

_MOST_PORTS_TRIED = 200
_OWN_SOURCE_PORTS = range(6000, 32768)


def port_numbers(topology: Topology, target: Target) -> Iterator[int]:
    """Each is new, unless only a few are published or named."""
    published = max((node.open_ports or 0 for node in topology.nodes), default=0)
    few = target.first_ports(published) if published else target.ports
    return cycle(few) if few else count(FIRST_PORT)


class Route:
    def __init__(
        self, fabric: LiveFabric, path: TrafficPath, ports: Iterator[int], drivers: Sequence[Driver]
    ) -> None:
        self.fabric = fabric
        self.sender = fabric.endpoint(path.sender)
        self.receiver = fabric.endpoint(path.receiver)
        self.destination = path.dialled or self.receiver.address
        """What the sender connects to."""
        self.destination6 = twin(path.dialled) if path.dialled else self.receiver.address6
        self.timeout = fabric.timeout
        self.patience = fabric.timeout
        """For a flow's first packets."""
        self.permit = fabric.topology.permit(path.name)
        self._ports = ports
        self._drivers = drivers

    def driver(self, kind: type[Some]) -> Some:
        return next(each for each in self._drivers if isinstance(each, kind))

    def free_port(self) -> int:
        for port in islice(self._ports, _MOST_PORTS_TRIED):
            if not self.receiver.place.listens_on(port):
                return port
        raise self.out_of_ports()

    def out_of_ports(self) -> FabricError:
        name = self.receiver.place.name
        if self.permit:
            return FabricError(f"{name} has all ports in use that the rules permit")
        if self.fabric.target.ports:
            return FabricError(f"{name} has all ports of --dport in use: name one more")
        return FabricError(f"{name} has or publishes too few free ports for this traffic")

    def make_cold(self) -> None:
        for each in self._drivers:
            each.make_cold()

    def cache_misses(self) -> int:
        return sum(each.cache_misses() for each in self._drivers)

    def flow_options(self, load: Load) -> dict[str, object]:
        """What the generator needs to know of this route."""
        return {}

    def source_ports(self, count: int) -> range:
        """Those that no earlier flow of this sender's has had, below the ones that Linux gives."""
        used, name = self.fabric.source_ports_used, self.sender.place.name
        used[name] = used[name] * (used[name] + count <= len(_OWN_SOURCE_PORTS)) + count
        return _OWN_SOURCE_PORTS[used[name] - count : used[name]]

    def serve(self, command: Callable[[int], list[str]]) -> tuple[Program, int]:
        """Start a server at the receiver, on a free port, and return once it listens."""
        port, place = self.free_port(), self.receiver.place
        server = place.spawn(command(port))
        if not holds_within(self.timeout, lambda: place.listens_on(port), server):
            raise FabricError(server.report(f"did not listen within {self.timeout:g} s"))
        return server, port

    def dead(self, symptom: str) -> DeadTraffic:
        """The error for traffic that does not get through, with what may explain it."""
        way = f"{self.sender.place.name} to {self.receiver.place.name}"
        clues = (
            clue for each in self._drivers for clue in each.clues((self.sender, self.receiver))
        )
        with_trace_last = sorted(clues, key=lambda each: "\n" in each)
        if ports := self.fabric.target.ports:
            way += f" on --dport {','.join(map(str, ports))}"
        return DeadTraffic("; ".join([f"dead traffic from {way}: {symptom}", *with_trace_last]))
