"""A topology as it stands in a sandbox: what the drivers fill in and the probes use."""

import ipaddress
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint, Place
from fabricbench.agent.process import Process
from fabricbench.agent.program import Task, Watched
from fabricbench.errors import DaemonDied, FabricError
from fabricbench.model.target import Target
from fabricbench.topology import HOST, Node, Port, Topology
from fabricbench.topology.drawing import hops
from fabricbench.topology.ipv6 import twin

Resident = TypeVar("Resident")
Prepared = TypeVar("Prepared")

_NODES_PER_TIMEOUT, _FLOWS_PER_TIMEOUT = 100, 50_000


class Pausable(Protocol):
    task: Task

    def pause(self) -> None: ...
    def resume(self) -> None: ...


class SparePort(NamedTuple):
    """A namespace that is ready to send, and unknown to the fabric until `add` is called."""

    namespace: NetworkNamespace
    add: Callable[[], None]


class LiveFabric:
    def __init__(
        self,
        topology: Topology,
        target: Target,
        prepared: Iterable[object],
        residents: dict[object, Any],
    ) -> None:
        self.topology = topology
        self.target = target
        size = len(topology.nodes) // _NODES_PER_TIMEOUT + topology.flow_count // _FLOWS_PER_TIMEOUT
        self.timeout = target.timeout * (1 + size)
        self.round_trip_seconds = topology.round_trip_seconds
        self.namespaces: dict[str, NetworkNamespace] = {}
        self.enter_host()
        self.places: dict[str, Place] = {}
        """The containers and VMs."""
        self.addresses: dict[str, str] = {}
        """Of the nodes that a daemon has given one."""
        self.addresses6: dict[str, str] = {}
        self.make_spare_port: Callable[[], SparePort] | None = None
        """Set by a driver whose control plane can take another port beside the sender's."""
        self.controllers: list[Process] = []
        """Those that put their own flows back into a switch."""
        self.source_ports_used = Counter[str]()
        self.terminals: dict[str, str] = {}
        """The device on which each VM has a shell for the user."""
        self.daemons: list[Watched] = []
        self.switches: list[Task] = []
        """The processes that forward packets."""
        self.slow_paths: list[Task] = []
        """The threads of those that take the packets for which the kernel has no flow."""
        self.most_connections = math.inf
        """That its proxies have the descriptors for."""
        self.pausable: dict[str, Pausable] = {}
        """The nodes that are paused as a whole."""
        self.bystanders: list[Pausable] = []
        """Those that run during this fabric's turns."""
        self.environments: dict[str, dict[str, str]] = defaultdict(dict)
        """For each namespace, the variables that lead a program to its private daemons."""
        self._prepared = {type(each): each for each in prepared}
        self._residents = residents

    def enter_host(self) -> None:
        self.host = self.namespaces[HOST] = NetworkNamespace(HOST)

    def prepared(self, kind: type[Prepared]) -> Prepared:
        """What a driver's preparer has returned."""
        return cast(Prepared, self._prepared[kind])

    def add_namespace(self, node: str) -> NetworkNamespace:
        self.namespaces[node] = NetworkNamespace.create(node)
        return self.namespaces[node]

    def bring_up(self, port: Port) -> None:
        """Give an interface that exists the MAC, MTU, address and offloads of the topology."""
        namespace, node = self.namespace_of(port), self.topology.by_name.get(port.node)
        index = namespace.index(port.interface)
        if not self.topology.offloads:
            namespace.turn_offloads_off(port.interface)
        given = {"address": port.mac, "mtu": port.mtu}
        wanted = {name: value for name, value in given.items() if value}
        namespace.netlink.link("set", index=index, state="up", **wanted)
        if port.address6:
            namespace.turn_ipv6_on(port.interface)
        own = () if node and node.addresses_its_ports else (port.address, port.address6)
        for address in map(ipaddress.ip_interface, filter(None, own)):
            namespace.netlink.addr(
                "add", index=index, address=str(address.ip), prefixlen=address.network.prefixlen
            )

    def bring_up_own_ports(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.own_port and node.own_port.address:
                self.bring_up(node.own_port)

    def resident(self, start: Callable[["LiveFabric"], Resident]) -> Resident:
        """Something slow to start, which stays for the sandbox's later fabrics."""
        if start not in self._residents:
            self._residents[start] = start(self)
        return cast(Resident, self._residents[start])

    @cached_property
    def in_use(self) -> list[NetworkNamespace]:
        """The namespaces that measured traffic can cross. Bystanders may have hundreds more."""
        ways = (hops(self.topology, each) for each in self.topology.directions(["forward"]))
        ports = (Port(hop.node) for way in ways for hop in way)
        names = {HOST, *map(self.topology.namespace_of, ports)}
        # A distributed router has a copy on each node, and replies cross another one.
        gateways = {each.gateway for each in self.topology.routes if each.node in names}
        for port in self.topology.ports:
            if port.address and port.address.partition("/")[0] in gateways:
                names.add(self.topology.namespace_of(port))
        return [each for name, each in self.namespaces.items() if name in names]

    def environment(self, node: str) -> dict[str, str]:
        return self.environments[HOST] | self.environments[node]

    def namespace_of(self, port: Port) -> NetworkNamespace:
        return self.namespaces[self.topology.namespace_of(port)]

    def place(self, node: str) -> Place:
        return self.places.get(node) or self.namespaces[node]

    def endpoint(self, node: str) -> Endpoint:
        port = self.topology.addressed_port(node)
        address = self.addresses.get(node) or str(ipaddress.IPv4Interface(port.address).ip)
        own6 = self.addresses6[node] if node in self.addresses6 else port.address6 or twin(address)
        return Endpoint(self.place(node), port.interface, address, own6.partition("/")[0])

    @contextmanager
    def daemons_alive(self) -> Iterator[None]:
        """A daemon's death is the cause of whatever else went wrong, so it is what is raised."""
        try:
            yield
        finally:
            try:
                for daemon in self.daemons:
                    daemon.require_alive()
            except FabricError as error:
                raise DaemonDied(error) from None

    @contextmanager
    def bystanders_running(self) -> Iterator[None]:
        """Their load is machine-wide, so no other fabric's turn may feel it."""
        for each in self.bystanders:
            each.resume()
        try:
            yield
        finally:
            for each in self.bystanders:
                each.pause()
