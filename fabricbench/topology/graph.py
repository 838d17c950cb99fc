"""A graph holds the fields of a topology, and answers questions about them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from fabricbench.errors import BadDeclaration
from fabricbench.topology.base import HOST, Link, Node, Port
from fabricbench.topology.ovn import OvnCentral
from fabricbench.topology.parts import (
    ArpEntry,
    Bystander,
    Command,
    IpRoute,
    OvsBridge,
    Ruleset,
)
from fabricbench.topology.paths import Permit, Reachability, TrafficPath

Kind = TypeVar("Kind", bound=Node | Link)

_LOOPBACK = Port(HOST, "lo", "127.0.0.1/8")


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph is a topology that has not been checked yet."""

    name: str
    nodes: tuple[Node, ...]
    links: tuple[Link, ...]
    sender: str
    receiver: str
    offloads: bool = True
    rulesets: tuple[Ruleset, ...] = ()
    forbids_firewall: bool = False
    paths: tuple[TrafficPath, ...] = ()
    routes: tuple[IpRoute, ...] = ()
    arp_entries: tuple[ArpEntry, ...] = ()
    bystanders: tuple[Bystander, ...] = ()
    counted: tuple[str, ...] = ()
    """The flows, rules, ports and routers of these namespaces are counted for the results."""
    legend: str = field(default="", metadata={"in_digest": False})
    """This sentence explains the name, under each table that has it."""
    takes_tune: bool = True
    """If false, no tune script runs in this fabric."""
    permits: tuple[Permit, ...] = ()
    """If there are any, all other traffic is known to be denied, and is not sent."""
    host_forwards: bool = False
    """If true, the host namespace is a router."""
    commands: tuple[Command, ...] = ()
    """These run once the links are up, and before the routes are added."""
    reachability: Reachability | None = field(default=None, metadata={"in_digest": False})
    """With this, a comparison first checks that the same gets through on both sides."""
    has_traffic_check: bool = True
    """If false, that check has shown the paths to work, so no ping precedes each repeat."""

    @cached_property
    def ports(self) -> list[Port]:
        return [port for link in self.links for port in (link.a, link.b)]

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def endpoints(self) -> list[str]:
        """Return the name of every node that sends or receives on some path."""
        ends = [end for path in self.paths for end in (path.sender, path.receiver)]
        return list(dict.fromkeys([self.sender, self.receiver, *ends]))

    @cached_property
    def flow_count(self) -> int:
        """Estimate the number of OpenFlow rules, for deadlines."""
        written = sum(bridge.flows.count("\n") for bridge in self.every(OvsBridge))
        # OVN makes at most one flow from twenty bytes of its database.
        made_by_ovn = sum(len(central.database) // 20 for central in self.every(OvnCentral))
        return written + made_by_ovn

    @cached_property
    def rule_lines(self) -> int:
        """Estimate the work of loading all rules, in lines of a firewall."""
        # OVS takes a flow about twenty times as quickly as a firewall does a rule.
        return self.flow_count // 20 + sum(ruleset.text.count("\n") for ruleset in self.rulesets)

    @cached_property
    def has_rules_to_prove(self) -> bool:
        """Tell whether the fabric has rules of its own, which the traffic must be shown to hit."""
        return bool(self.permits) or any(bridge.flows for bridge in self.every(OvsBridge))

    @cached_property
    def round_trip_seconds(self) -> float:
        """Return the most that the wires can add to a round trip."""
        delays = (
            link.wire.delay_ms * len(link.queues(self.namespace_of))
            for link in self.links
            if link.wire
        )
        return sum(delays) / 1000

    @cached_property
    def needs_all_cores(self) -> bool:
        """Tell whether a node polls, and so cannot have priority over a sender on its core."""
        return any(node.spins(node.name in self.endpoints) for node in self.nodes)

    @cached_property
    def is_slow_to_start(self) -> bool:
        return any(node.is_slow_to_start for node in self.nodes)

    @cached_property
    def has_own_kernels(self) -> bool:
        return any(node.has_own_kernel for node in self.nodes)

    @cached_property
    def keeps_host_namespace(self) -> bool:
        return any(node.keeps_host_namespace for node in self.nodes)

    @cached_property
    def residents(self) -> tuple[Hashable, ...]:
        """Return what a sandbox keeps between fabrics. Two can share a sandbox if this is equal."""
        residents = (part.resident for part in (*self.nodes, *self.links))
        return tuple(dict.fromkeys(filter(None, residents)))

    @cached_property
    def own_ports(self) -> dict[str, Port]:
        """Return, by node, the devices that exist without a link, such as a bridge's own."""
        return {node.name: port for node in self.nodes if (port := node.own_port)}

    def every(self, kind: type[Kind]) -> list[Kind]:
        """Return the nodes or links of that class, and of its subclasses."""
        return [part for part in (*self.nodes, *self.links) if isinstance(part, kind)]

    def is_a(self, node: str, kind: type[Node]) -> bool:
        return isinstance(self.by_name.get(node), kind)

    def namespace_of(self, port: Port) -> str:
        node = self.by_name.get(port.node)
        return node.network_namespace if node else port.node

    def addressed_port(self, node: str) -> Port:
        """Return the port at which traffic reaches that node."""
        return self.addressed_ports[node]

    @cached_property
    def addressed_ports(self) -> dict[str, Port]:
        """Return the first port with an address of each node that has one."""
        candidates = [port for port in self.ports if port.address]
        for link in self.links:
            candidates += link.leased_ports
        candidates += [port for port in self.own_ports.values() if port.address]
        candidates.append(_LOOPBACK)
        first_ports = {port.node: port for port in reversed(candidates)}
        shared_ports = {}
        for node in self.nodes:
            if node.reached_as in first_ports:
                shared_ports[node.name] = first_ports[node.reached_as]
        return first_ports | shared_ports

    @cached_property
    def known_paths(self) -> dict[str, TrafficPath]:
        """Return the path of each direction: `forward`, `reverse`, NAME and `NAME_reverse`."""
        known: dict[str, TrafficPath] = {}
        for path in (TrafficPath("forward", self.sender, self.receiver), *self.paths):
            back = "reverse" if path.name == "forward" else f"{path.name}_reverse"
            known[path.name] = path
            known[back] = TrafficPath(back, path.receiver, path.sender, workloads=path.workloads)
        return known

    def path(self, direction: str) -> TrafficPath:
        if direction not in self.known_paths:
            known = ", ".join(self.known_paths)
            raise BadDeclaration(f"{self.name} has no direction {direction!r}, only {known}")
        return self.known_paths[direction]

    def permit(self, direction: str) -> Permit | None:
        return next((permit for permit in self.permits if permit.direction == direction), None)

    def is_side_path(self, direction: str) -> bool:
        """Tell whether a comparison sends only a few workloads along a path."""
        return direction in self.known_paths and bool(self.path(direction).workloads)

    def carries(self, direction: str, workload: str, is_main_form: bool) -> bool:
        """Tell whether a comparison sends a workload, in its main form or another, along a path."""
        named = self.path(direction).workloads
        return not named or (workload in named and is_main_form)

    def directions(self, wanted: Iterable[str]) -> list[str]:
        """Return the directions to measure, given a choice of `forward` and `reverse`."""
        if not self.paths:
            return list(wanted)
        forward = [path.name for path in self.paths]
        # A path is not reversed if it dials another address, or if another path is its reverse.
        ends = {(path.sender, path.receiver) for path in self.paths}
        reverse = [
            f"{path.name}_reverse"
            for path in self.paths
            if not path.dialled and (path.receiver, path.sender) not in ends
        ]
        directions = []
        for direction in wanted:
            directions += forward if direction == "forward" else reverse
        return directions or forward
