"""These are the parts of an OVN network. Each subnet of its ports is a logical switch.

If there are several, one logical router joins them, at the first address of each.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fabricbench.topology.base import HOST, Link, Node, Port
from fabricbench.topology.parts import Namespace, OvsBridge, Veth


def logical_name(port: Port) -> str:
    """Return the name of a port's logical port, by which an ACL's match refers to it."""
    return f"{port.node}/{port.interface}"


@dataclass(frozen=True)
class Acl:
    """This is an ACL as in ovn-nb(5). It is put on every logical switch."""

    priority: int
    match: str
    action: Literal["allow", "allow-related", "allow-stateless", "drop", "reject"]
    direction: Literal["to-lport", "from-lport"] = "to-lport"


@dataclass(frozen=True)
class Service:
    """A service is a load balancer on every logical switch.

    With no `port`, it takes all traffic.
    """

    address: str
    backends: tuple[str, ...]
    port: int | None = None


@dataclass(frozen=True)
class OvnCentral(Node):
    """This node runs both databases and ovn-northd. A topology has one."""

    acls: tuple[Acl, ...] = ()
    services: tuple[Service, ...] = ()
    database: str = ""
    """If given, this text of a standalone northbound database replaces the one made from ports."""

    label = "OVN central"
    boot_seconds = 300

    @property
    def network_namespace(self) -> str:
        return HOST


@dataclass(frozen=True)
class OvnBridge(OvsBridge):
    """This is the integration bridge of a chassis. An ovn-controller runs in its namespace."""

    underlay: str = ""
    """This is the chassis' Geneve address. The userspace datapath needs it on another bridge."""

    label = "OVN chassis"

    @property
    def has_own_flows(self) -> bool:
        return True

    def problems(self, links: Sequence[Link]) -> Iterator[str]:
        if not self.underlay:
            yield f"OvnBridge {self.name} needs an underlay address"


@dataclass(frozen=True)
class OvnPort(Veth):
    """This is a logical port with port security: a veth from the namespace at `a` to a chassis."""

    logical: str = ""
    """This is the port's name in the `database` of the OvnCentral."""

    @property
    def iface_id(self) -> str:
        return self.logical or logical_name(self.a)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        yield from self.must_join(nodes, Namespace, OvnBridge, "a namespace to an OvnBridge")
        if not (self.logical or (self.a.address and self.a.mac)):
            yield f"OvnPort {self.b.interface} needs an address and a MAC"
        if sum(isinstance(node, OvnCentral) for node in nodes.values()) != 1:
            yield f"OvnPort {self.b.interface} needs one OvnCentral in its topology"


@dataclass(frozen=True)
class OvnTunnel(Link):
    """This link is only for the diagram, since OVN itself joins every two chassis."""

    label = "Geneve"
    takes_a_wire = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvnBridge, OvnBridge, "two OvnBridges")
