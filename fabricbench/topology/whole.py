"""A whole topology, and the questions that can be asked of it."""

import hashlib
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cached_property
from typing import TypeVar

from fabricbench.topology.checks import problems
from fabricbench.topology.parts import (
    HOST,
    ArpEntry,
    Bridge,
    Bystander,
    Container,
    DockerLink,
    IpRoute,
    Link,
    Node,
    Port,
    Ruleset,
    TrafficPath,
    VirtualMachine,
    Vpp,
)

Part = TypeVar("Part", bound=Node | Link)

_LOOPBACK = Port(HOST, "lo", "127.0.0.1/8")


@dataclass(frozen=True, eq=False)
class Topology:
    """Nodes and links, and the two nodes between which traffic goes `forward`."""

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

    def __post_init__(self) -> None:
        problem = next(problems(self), None)
        if problem:
            raise ValueError(f"topology {self.name}: {problem}")

    # By digest, since a topology is a key in every look-up and may have thousands of parts.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Topology) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(_essence(self)).encode()).hexdigest()[:12]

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
    def rule_lines(self) -> int:
        return sum(ruleset.text.count("\n") for ruleset in self.rulesets)

    @cached_property
    def needs_all_cores(self) -> bool:
        """QEMU and VPP spin, so neither can have priority over a sender on the same core."""
        has_vm_end = any(self.is_a(end, VirtualMachine) for end in self.endpoints)
        return has_vm_end or bool(self.every(Vpp))

    def every(self, kind: type[Part]) -> list[Part]:
        return [part for part in (*self.nodes, *self.links) if isinstance(part, kind)]

    def is_a(self, node: str, kind: type[Node]) -> bool:
        return isinstance(self.by_name.get(node), kind)

    def namespace_of(self, port: Port) -> str:
        node = self.by_name.get(port.node)
        if isinstance(node, Bridge):
            return node.namespace
        is_in_host = isinstance(node, Vpp) or (isinstance(node, Container) and node.shares_host)
        return HOST if is_in_host else port.node

    def addressed_port(self, node: str) -> Port:
        """The port at which traffic reaches `node`."""
        return self.addressed_ports[node]

    @cached_property
    def addressed_ports(self) -> dict[str, Port]:
        own = [port for port in self.ports if port.address]
        own += [link.a for link in self.every(DockerLink)]
        own += [Port(b.namespace, b.name, b.address) for b in self.every(Bridge) if b.address]
        found = {port.node: port for port in reversed([*own, _LOOPBACK])}
        return found | {c.name: found[HOST] for c in self.every(Container) if c.shares_host}

    def path(self, direction: str) -> TrafficPath:
        """`direction` is forward, reverse, a path's name, or that name with `_reverse`."""
        known = {path.name: path for path in self._both_ways()}
        if direction not in known:
            raise ValueError(f"{self.name} has no direction {direction!r}, only {', '.join(known)}")
        return known[direction]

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

    def _both_ways(self) -> Iterable[TrafficPath]:
        for path in (TrafficPath("forward", self.sender, self.receiver), *self.paths):
            back = "reverse" if path.name == "forward" else f"{path.name}_reverse"
            yield from (path, TrafficPath(back, path.receiver, path.sender))


def _essence(value: object) -> object:
    """Fields at their defaults are left out, so that a new field keeps stored digests valid."""
    if isinstance(value, tuple):
        return [_essence(each) for each in value]
    if not is_dataclass(value):
        return value
    given = {
        each.name: _essence(own)
        for each in fields(value)
        if (own := getattr(value, each.name)) != each.default or each.default is MISSING
    }
    return type(value).__name__, given
