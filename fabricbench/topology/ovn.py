"""The parts of an OVN network. Each subnet of its ports is a logical switch.

If there are several, one logical router joins them, at the first address of each.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fabricbench.topology.base import HOST, Link, Node, Port
from fabricbench.topology.parts import Namespace, OvsBridge, Veth


def logical_name(port: Port) -> str:
    """Of the logical port, for an ACL's match."""
    return f"{port.node}/{port.interface}"


@dataclass(frozen=True)
class Acl:
    """As in ovn-nb(5). It is on every logical switch."""

    priority: int
    match: str
    action: Literal["allow", "allow-related", "allow-stateless", "drop", "reject"]
    direction: Literal["to-lport", "from-lport"] = "to-lport"


@dataclass(frozen=True)
class Service:
    """A load balancer on every logical switch. Without a `port`, it takes all traffic."""

    address: str
    backends: tuple[str, ...]
    port: int | None = None


@dataclass(frozen=True)
class OvnCentral(Node):
    """Both databases and ovn-northd. A topology has one."""

    acls: tuple[Acl, ...] = ()
    services: tuple[Service, ...] = ()
    database: str = ""
    """The text of a standalone northbound database, in place of one that is made from the ports."""

    label = "OVN central"
    boot_seconds = 300

    @property
    def network_namespace(self) -> str:
        return HOST


@dataclass(frozen=True)
class OvnBridge(OvsBridge):
    """The integration bridge of the chassis in its namespace, with an ovn-controller."""

    underlay: str = ""
    """The chassis' address for Geneve. The userspace datapath needs it on another OVS bridge."""

    label = "OVN chassis"

    @property
    def has_own_flows(self) -> bool:
        return True

    def problems(self, links: Sequence[Link]) -> Iterator[str]:
        if not self.underlay:
            yield f"OvnBridge {self.name} needs an underlay address"


@dataclass(frozen=True)
class OvnPort(Veth):
    """A logical port with port security: a veth pair from the namespace at `a` to a chassis."""

    logical: str = ""
    """Its name in the `database` of the OvnCentral."""

    @property
    def iface_id(self) -> str:
        return self.logical or logical_name(self.a)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        yield from self.must_join(nodes, Namespace, OvnBridge, "a namespace to an OvnBridge")
        if not (self.logical or (self.a.address and self.a.mac)):
            yield f"OvnPort {self.b.interface} needs an address and a MAC"
        if sum(isinstance(each, OvnCentral) for each in nodes.values()) != 1:
            yield f"OvnPort {self.b.interface} needs one OvnCentral in its topology"


@dataclass(frozen=True)
class OvnTunnel(Link):
    """For the diagram: OVN itself joins every two chassis."""

    label = "Geneve"
    takes_a_wire = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvnBridge, OvnBridge, "two OvnBridges")
