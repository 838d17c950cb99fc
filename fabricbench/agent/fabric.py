"""A topology as it stands in a sandbox: what the drivers fill in and the probes use."""

import ipaddress
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol, TypeVar, cast

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint, Place
from fabricbench.agent.program import Task, Watched
from fabricbench.site import Site
from fabricbench.supplies import Supplies
from fabricbench.topology import HOST, Port, Topology
from fabricbench.topology.drawing import hops

Resident = TypeVar("Resident")

_NODES_PER_PATIENCE = 100


class Pausable(Protocol):
    task: Task

    def pause(self) -> None: ...
    def resume(self) -> None: ...


class LiveFabric:
    def __init__(
        self, topology: Topology, site: Site, supplies: Supplies, residents: dict[object, Any]
    ) -> None:
        self.topology = topology
        self.site = site
        self.supplies = supplies
        self.patience = site.patience * (1 + len(topology.nodes) // _NODES_PER_PATIENCE)
        self.host = NetworkNamespace(HOST)
        self.namespaces = {HOST: self.host}
        self.places: dict[str, Place] = {}
        """The containers and VMs."""
        self.addresses: dict[str, str] = {}
        """Of the nodes that a daemon has given one."""
        self.terminals: dict[str, str] = {}
        """The device on which each VM has a shell for the user."""
        self.daemons: list[Watched] = []
        self.switches: list[Task] = []
        """The processes that forward packets."""
        self.bystanders: list[Pausable] = []
        """Those that run during this fabric's turns."""
        self.environments: dict[str, dict[str, str]] = defaultdict(dict)
        """For each namespace, the variables that lead a program to its private daemons."""
        self._residents = residents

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
        return Endpoint(self.place(node), port.interface, address)

    @contextmanager
    def daemons_alive(self) -> Iterator[None]:
        """A daemon's death is the cause of whatever else went wrong, so it is what is raised."""
        try:
            yield
        finally:
            for daemon in self.daemons:
                daemon.require_alive()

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


class Driver:
    """Builds one kind of node or link. Every driver does a step before any does the next."""

    STEPS = ("create_nodes", "create_links", "attach", "configure", "start")

    def __init__(self, fabric: LiveFabric) -> None:
        self.fabric = fabric
        self.topology = fabric.topology

    def create_nodes(self) -> None:
        pass

    def create_links(self) -> None:
        pass

    def attach(self) -> None:
        """Plug the links into the nodes."""

    def configure(self) -> None:
        """Addresses, offloads and rules."""

    def start(self) -> None:
        """Whatever needs a working network."""

    def dismantle(self) -> None:
        """Undo what would outlast the fabric's namespaces, in a sandbox that will serve again."""

    def versions(self) -> dict[str, str]:
        """What the running daemons report."""
        return {}

    def settings(self) -> dict[str, str]:
        """The state that may explain a slowdown."""
        return {}

    def counters(self) -> dict[str, float]:
        """Running totals that may explain a slowdown."""
        return {}

    def inventory(self, namespace: str) -> dict[str, int]:
        """What is really there."""
        return {}
