"""A topology as it stands in a sandbox: what the drivers fill in and the probes use."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager

from fabricbench.agent.namespace import Endpoint, NetworkNamespace
from fabricbench.agent.process import Process
from fabricbench.site import Site
from fabricbench.topology import HOST, Port, Topology


class LiveFabric:
    def __init__(self, topology: Topology, site: Site) -> None:
        self.topology = topology
        self.site = site
        self.host = NetworkNamespace(HOST)
        self.namespaces = {HOST: self.host}
        self.daemons: list[Process] = []
        self.switches: list[Process] = []
        """The daemons that forward packets."""
        self.environment: dict[str, str] = {}
        """Variables that lead a program to the private daemons."""

    def namespace_of(self, port: Port) -> NetworkNamespace:
        return self.namespaces[self.topology.namespace_of(port)]

    def endpoint(self, node: str) -> Endpoint:
        port = self.topology.addressed_port(node)
        address = ipaddress.IPv4Interface(port.address).ip
        return Endpoint(self.namespace_of(port), port.interface, str(address))

    @contextmanager
    def daemons_alive(self) -> Iterator[None]:
        """A daemon's death is the cause of whatever else went wrong, so it is what is raised."""
        try:
            yield
        finally:
            for daemon in self.daemons:
                daemon.require_alive()


class Driver:
    """Builds one kind of node or link. Every driver does a step before any does the next."""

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

    def versions(self) -> dict[str, str]:
        """What the running daemons report."""
        return {}

    def settings(self) -> dict[str, str]:
        """The state that may explain a slowdown."""
        return {}

    def counters(self) -> dict[str, float]:
        """Running totals that may explain a slowdown."""
        return {}
