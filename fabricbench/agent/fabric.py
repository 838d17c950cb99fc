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
from fabricbench.model.images import SCRATCH
from fabricbench.model.policies import SysctlLine
from fabricbench.model.target import Target
from fabricbench.topology import HOST, Command, Node, Port, Topology
from fabricbench.topology.drawing import hops
from fabricbench.topology.ipv6 import ipv6_address_for

Resident = TypeVar("Resident")
Prepared = TypeVar("Prepared")

# A large fabric's timeout grows by the target's timeout for each so many nodes or flows.
_NODES_PER_TIMEOUT = 100
_FLOWS_PER_TIMEOUT = 50_000


class Pausable(Protocol):
    """A VM or program that can be stopped and continued as a whole."""

    task: Task

    def pause(self) -> None: ...
    def resume(self) -> None: ...


class SparePort(NamedTuple):
    """A namespace that is ready to send, and unknown to the fabric until `add` is called."""

    namespace: NetworkNamespace
    add: Callable[[], None]


class LiveFabric:
    """A built topology: its namespaces, containers, VMs and daemons."""

    def __init__(
        self,
        topology: Topology,
        target: Target,
        prepared: Iterable[object],
        residents: dict[object, Any],
    ) -> None:
        self.topology = topology
        self.target = target
        for_nodes = len(topology.nodes) // _NODES_PER_TIMEOUT
        for_flows = topology.flow_count // _FLOWS_PER_TIMEOUT
        self.timeout = target.timeout * (1 + for_nodes + for_flows)
        """The seconds to wait for something that should be instant."""
        self.round_trip_seconds = topology.round_trip_seconds
        self.namespaces: dict[str, NetworkNamespace] = {}
        self.enter_host()
        self.places: dict[str, Place] = {}
        """The containers and VMs, by node."""
        self.addresses: dict[str, str] = {}
        """The IPv4 address of each node that got it from a daemon and not from the topology."""
        self.addresses6: dict[str, str] = {}
        """The IPv6 address of each node for which a driver decides it. It is empty for none."""
        self.make_spare_port: Callable[[], SparePort] | None = None
        """A driver sets this if its control plane can take another port beside the sender's."""
        self.controllers: list[Process] = []
        """The daemons that put their own flows back into a switch, such as ovn-controller."""
        self.source_ports_used = Counter[str]()
        """How many source ports each sender's flows have used so far."""
        self.terminals: dict[str, str] = {}
        """The device on which each VM has a shell for the user."""
        self.daemons: list[Watched] = []
        """The programs whose death is an error."""
        self.switches: list[Task] = []
        """The processes that forward packets."""
        self.slow_paths: list[Task] = []
        """The switches' threads that take the packets for which the kernel has no flow."""
        self.most_connections = math.inf
        """The most connections that docker-proxy's open-file limit allows."""
        self.pausable: dict[str, Pausable] = {}
        """The nodes that are paused as a whole, by name."""
        self.bystanders: list[Pausable] = []
        """The background loads, which run only while this fabric is being measured."""
        self.environments: dict[str, dict[str, str]] = defaultdict(dict)
        """The variables that lead a program to its namespace's private daemons, by namespace."""
        self.settings_not_applied: list[SysctlLine] = []
        """The lines of --sysctl that would change the whole machine."""
        self._prepared = {type(value): value for value in prepared}
        self._residents = residents

    def enter_host(self) -> None:
        """Make the network namespace that the agent is in the fabric's host namespace."""
        self.host = self.namespaces[HOST] = NetworkNamespace(HOST)

    def prepared(self, kind: type[Prepared]) -> Prepared:
        """Return the value of this class that a driver's preparer made outside the sandbox."""
        return cast(Prepared, self._prepared[kind])

    def add_namespace(self, node: str) -> NetworkNamespace:
        """Create a network namespace for a node."""
        self.namespaces[node] = NetworkNamespace.create(node)
        return self.namespaces[node]

    def bring_up(self, port: Port) -> None:
        """Give an interface that exists the MAC, MTU, address and offloads of the topology."""
        namespace = self.namespace_of(port)
        index = namespace.index(port.interface)
        if not self.topology.offloads:
            namespace.turn_offloads_off(port.interface)
        attributes: dict[str, object] = {}
        if port.mac:
            attributes["address"] = port.mac
        if port.mtu:
            attributes["mtu"] = port.mtu
        namespace.netlink.link("set", index=index, state="up", **attributes)
        if port.address6:
            namespace.turn_ipv6_on(port.interface)
        node = self.topology.by_name.get(port.node)
        if node and node.addresses_its_ports:
            return
        for text in (port.address, port.address6):
            if text:
                address = ipaddress.ip_interface(text)
                namespace.netlink.addr(
                    "add", index=index, address=str(address.ip), prefixlen=address.network.prefixlen
                )

    def bring_up_own_ports(self, nodes: Iterable[Node]) -> None:
        """Bring up each bridge's own interface, if the topology gives it an address."""
        for node in nodes:
            if node.own_port and node.own_port.address:
                self.bring_up(node.own_port)

    def run(self, command: Command) -> None:
        """Run one of a topology's commands, and raise if it fails."""
        program, *arguments = command.argv
        if command.lines:
            file = SCRATCH / "command"
            file.write_text("".join(f"{line}\n" for line in command.lines))
            arguments.append(str(file))
        environment = self.environment(command.namespace)
        namespace = self.namespaces[command.namespace]
        # Its PATH leads to the tools of the side's own OVS.
        namespace.spawn(["env", program, *arguments], environment).finish(self.timeout)

    def resident(self, start: Callable[["LiveFabric"], Resident]) -> Resident:
        """Return what `start` makes, calling it only once in this sandbox.

        This is for things that are slow to start, and that stay for the sandbox's later fabrics.
        """
        if start not in self._residents:
            self._residents[start] = start(self)
        return cast(Resident, self._residents[start])

    @cached_property
    def namespaces_in_use(self) -> list[NetworkNamespace]:
        """The namespaces that measured traffic can cross. Bystanders may have hundreds more."""
        topology = self.topology
        names = {HOST}
        for direction in topology.directions(["forward"]):
            for hop in hops(topology, direction):
                names.add(topology.namespace_of(Port(hop.node)))
        # A distributed router has a copy on each node, and replies cross another one.
        gateways = {route.gateway for route in topology.routes if route.node in names}
        for port in topology.ports:
            if port.address and port.address.partition("/")[0] in gateways:
                names.add(topology.namespace_of(port))
        return [namespace for name, namespace in self.namespaces.items() if name in names]

    def environment(self, node: str) -> dict[str, str]:
        """Return the variables that lead a program in this node to the fabric's daemons."""
        return self.environments[HOST] | self.environments[node]

    def namespace_of(self, port: Port) -> NetworkNamespace:
        return self.namespaces[self.topology.namespace_of(port)]

    def place(self, node: str) -> Place:
        """Return where a node's programs run: its container or VM, or else its namespace."""
        return self.places.get(node) or self.namespaces[node]

    def endpoint(self, node: str) -> Endpoint:
        """Return the place, interface and addresses with which a node sends and receives."""
        port = self.topology.addressed_port(node)
        address = self.addresses.get(node) or str(ipaddress.IPv4Interface(port.address).ip)
        if node in self.addresses6:
            address6 = self.addresses6[node]
        else:
            address6 = port.address6 or ipv6_address_for(address)
        return Endpoint(self.place(node), port.interface, address, address6.partition("/")[0])

    @contextmanager
    def daemons_alive(self) -> Iterator[None]:
        """Raise `DaemonDied` after the block if any daemon has died.

        That replaces the block's own error, since the death is the cause of whatever else failed.
        """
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
        """Let the bystanders run during the block.

        Their load is machine-wide, so they are paused while any other fabric is measured.
        """
        for bystander in self.bystanders:
            bystander.resume()
        try:
            yield
        finally:
            for bystander in self.bystanders:
                bystander.pause()
