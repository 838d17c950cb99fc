"""A fabric as frozen data. It is validated and hashed without root, and builds nothing."""

import hashlib
import ipaddress
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

HOST = "host"
"""The sandbox's own network namespace, where the bridges live."""

_DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")


@dataclass(frozen=True)
class Node:
    name: str


@dataclass(frozen=True)
class Namespace(Node):
    """A network namespace."""


@dataclass(frozen=True)
class Bridge(Node):
    """A switch in the host namespace."""


@dataclass(frozen=True)
class LinuxBridge(Bridge):
    pass


@dataclass(frozen=True)
class OvsBridge(Bridge):
    pass


@dataclass(frozen=True)
class Port:
    """One end of a link: an interface of a node, with an address such as `10.0.0.1/24`."""

    node: str
    interface: str = "eth0"
    address: str | None = None


@dataclass(frozen=True)
class Link:
    a: Port
    b: Port


@dataclass(frozen=True)
class Veth(Link):
    """A veth pair. An end on a bridge becomes one of its ports."""


@dataclass(frozen=True)
class Patch(Link):
    """A pair of patch ports between two OVS bridges."""


@dataclass(frozen=True)
class InternalPort(Link):
    """An internal port of the OVS bridge at `a`, moved to `b`. Both ends have the same name."""


@dataclass(frozen=True)
class Ruleset:
    """Firewall rules for one namespace, in the language of `nft -f`."""

    namespace: str
    text: str


Part = TypeVar("Part", bound=Node | Link)


@dataclass(frozen=True)
class Topology:
    """Nodes and links, and the two nodes between which traffic is measured."""

    name: str
    nodes: tuple[Node, ...]
    links: tuple[Link, ...]
    sender: str
    receiver: str
    offloads: bool = True
    rulesets: tuple[Ruleset, ...] = ()
    forbids_firewall: bool = False

    def __post_init__(self) -> None:
        problem = next(self._problems(), None)
        if problem:
            raise ValueError(f"topology {self.name}: {problem}")

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    @property
    def ports(self) -> list[Port]:
        return [port for link in self.links for port in (link.a, link.b)]

    def every(self, kind: type[Part]) -> list[Part]:
        return [part for part in (*self.nodes, *self.links) if isinstance(part, kind)]

    def namespace_of(self, port: Port) -> str:
        on_bridge = any(bridge.name == port.node for bridge in self.every(Bridge))
        return HOST if on_bridge else port.node

    def addressed_port(self, node: str) -> Port:
        """The port at which traffic reaches `node`."""
        return next(port for port in self.ports if port.node == node and port.address)

    def _problems(self) -> Iterator[str]:
        names = [HOST, *(node.name for node in self.nodes)]
        yield from (f"two nodes are called {name!r}" for name in _repeated(names))
        for name in (*names, *(port.interface for port in self.ports)):
            if not _DEVICE_NAME.fullmatch(name):
                yield f"{name!r} is not a name of 1 to 15 letters, digits, '.', '_' or '-'"
        used = [port.node for port in self.ports] + [rules.namespace for rules in self.rulesets]
        for name in (*used, self.sender, self.receiver):
            if name not in names:
                yield f"there is no node {name!r}; the nodes are {', '.join(names)}"
        yield from self._port_problems()
        yield from self._link_problems()

    def _port_problems(self) -> Iterator[str]:
        devices = [f"{self.namespace_of(port)}/{port.interface}" for port in self.ports]
        devices += [f"{HOST}/{bridge.name}" for bridge in self.every(Bridge)]
        yield from (f"interface {device} is used twice" for device in _repeated(devices))
        addressed = {port.node: port.address for port in self.ports if port.address}
        for address in addressed.values():
            try:
                ipaddress.IPv4Interface(address)
            except ValueError:
                yield f"{address!r} is not an IPv4 address such as 10.0.0.1/24"
        for end in (self.sender, self.receiver):
            if end not in addressed:
                yield f"endpoint {end!r} has no address"

    def _link_problems(self) -> Iterator[str]:
        ovs = {bridge.name for bridge in self.every(OvsBridge)}
        for patch in self.every(Patch):
            if not {patch.a.node, patch.b.node} <= ovs:
                yield f"patch port {patch.a.interface} must join two OVS bridges"
        for port in self.every(InternalPort):
            if port.a.node not in ovs or port.a.interface != port.b.interface:
                yield f"internal port {port.a.interface} needs an OVS bridge and a single name"


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
