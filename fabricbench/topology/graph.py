"""The fields of a topology, and what can be asked of them."""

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
    IpRoute,
    OvsBridge,
    Permit,
    Ruleset,
    TrafficPath,
)

Kind = TypeVar("Kind", bound=Node | Link)

_LOOPBACK = Port(HOST, "lo", "127.0.0.1/8")


@dataclass(frozen=True, eq=False)
class Graph:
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
    """Namespaces whose flows, rules, ports and routers are counted for the results."""
    legend: str = field(default="", metadata={"in_digest": False})
    """A sentence that explains the name, under each table that has it."""
    takes_tune: bool = True
    """Otherwise a tune script does not run in it."""
    permits: tuple[Permit, ...] = ()
    """With any, other traffic is known to be denied, and is not sent."""

    @cached_property
    def ports(self) -> list[Port]:
        return [port for link in self.links for port in (link.a, link.b)]

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def endpoints(self) -> list[str]:
        ends = [end for path in self.paths for end in (path.sender, path.receiver)]
        return list(dict.fromkeys([self.sender, self.receiver, *ends]))

    @cached_property
    def flow_count(self) -> int:
        """For deadlines. OVN makes up to one flow of twenty bytes of its database."""
        flows = sum(each.flows.count("\n") for each in self.every(OvsBridge))
        return flows + sum(len(each.database) // 20 for each in self.every(OvnCentral))

    @cached_property
    def rule_lines(self) -> int:
        # OVS takes a flow about twenty times as quickly as a firewall does a rule.
        return self.flow_count // 20 + sum(ruleset.text.count("\n") for ruleset in self.rulesets)

    @cached_property
    def has_rules_to_prove(self) -> bool:
        """They are the user's own."""
        return bool(self.permits) or any(each.flows for each in self.every(OvsBridge))

    @cached_property
    def round_trip_seconds(self) -> float:
        """The most that its wires can add to a round trip."""
        delays = (
            link.wire.delay_ms * len(link.queues(self.namespace_of))
            for link in self.links
            if link.wire
        )
        return sum(delays) / 1000

    @cached_property
    def needs_all_cores(self) -> bool:
        """A node that spins cannot have priority over a sender on the same core."""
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
        """What a sandbox keeps between fabrics. Two fabrics can share one if this is equal."""
        found = (part.resident for part in (*self.nodes, *self.links))
        return tuple(dict.fromkeys(filter(None, found)))

    @cached_property
    def own_ports(self) -> dict[str, Port]:
        return {node.name: port for node in self.nodes if (port := node.own_port)}

    def every(self, kind: type[Kind]) -> list[Kind]:
        return [part for part in (*self.nodes, *self.links) if isinstance(part, kind)]

    def is_a(self, node: str, kind: type[Node]) -> bool:
        return isinstance(self.by_name.get(node), kind)

    def namespace_of(self, port: Port) -> str:
        node = self.by_name.get(port.node)
        return node.network_namespace if node else port.node

    def addressed_port(self, node: str) -> Port:
        """The port at which traffic reaches `node`."""
        return self.addressed_ports[node]

    @cached_property
    def addressed_ports(self) -> dict[str, Port]:
        own = [port for port in self.ports if port.address]
        own += [port for link in self.links for port in link.leased_ports]
        own += [port for port in self.own_ports.values() if port.address]
        found = {port.node: port for port in reversed([*own, _LOOPBACK])}
        sharing = (node for node in self.nodes if node.reached_as in found)
        return found | {node.name: found[str(node.reached_as)] for node in sharing}

    @cached_property
    def known_paths(self) -> dict[str, TrafficPath]:
        """By direction: forward, reverse, a path's name, or that name with `_reverse`."""
        known: dict[str, TrafficPath] = {}
        for path in (TrafficPath("forward", self.sender, self.receiver), *self.paths):
            back = "reverse" if path.name == "forward" else f"{path.name}_reverse"
            known |= {path.name: path, back: TrafficPath(back, path.receiver, path.sender)}
        return known

    def path(self, direction: str) -> TrafficPath:
        if direction not in self.known_paths:
            known = ", ".join(self.known_paths)
            raise BadDeclaration(f"{self.name} has no direction {direction!r}, only {known}")
        return self.known_paths[direction]

    def permit(self, direction: str) -> Permit | None:
        return next((each for each in self.permits if each.direction == direction), None)

    def directions(self, wanted: Iterable[str]) -> list[str]:
        """What forward and reverse amount to here: with named paths, each that differs."""
        if not self.paths:
            return list(wanted)
        names = [path.name for path in self.paths]
        ends = {(path.sender, path.receiver) for path in self.paths}
        back = [
            f"{path.name}_reverse"
            for path in self.paths
            if not path.dialled and (path.receiver, path.sender) not in ends
        ]
        return [name for way in wanted for name in (names if way == "forward" else back)] or names
