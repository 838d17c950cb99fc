"""What a topology is made of."""

from dataclasses import dataclass
from typing import Literal

HOST = "host"
"""The sandbox's own network namespace, where bridges live unless they name another."""


@dataclass(frozen=True)
class Node:
    name: str


@dataclass(frozen=True)
class Namespace(Node):
    """A network namespace. One that `forwards` is a router."""

    forwards: bool = False


@dataclass(frozen=True)
class Container(Node):
    """A Docker container. Its network is the host's, Docker's bridge by a DockerLink, or none."""

    shares_host: bool = False
    published_ports: int = 0
    """So many of the probes' ports are published on the host, for TCP and UDP."""


@dataclass(frozen=True)
class VirtualMachine(Node):
    """A libvirt guest with one virtio NIC. Without `has_tools` it is smaller, and only pings."""

    has_tools: bool = True


@dataclass(frozen=True)
class Vpp(Node):
    """A VPP in the host namespace, which routes between its ports."""


@dataclass(frozen=True)
class Bridge(Node):
    """A switch. Its namespace reaches the network through it if it has an `address`."""

    address: str | None = None
    namespace: str = HOST


@dataclass(frozen=True)
class LinuxBridge(Bridge):
    pass


@dataclass(frozen=True)
class OvsBridge(Bridge):
    """Each namespace with such bridges has an Open vSwitch of its own."""

    flows: str = ""
    """In the language of `ovs-ofctl add-flows`. With none, it is a learning switch."""


@dataclass(frozen=True)
class DockerBridge(Bridge):
    """The engine's default bridge."""

    name: str = "docker0"
    address: str | None = "10.88.0.1/24"


@dataclass(frozen=True)
class Port:
    """One end of a link: an interface of a node, with an address such as `10.0.0.1/24`."""

    node: str
    interface: str = "eth0"
    address: str | None = None
    mac: str | None = None
    mtu: int | None = None
    vlan: int | None = None
    """Makes a port of an OVS bridge an access port."""


@dataclass(frozen=True)
class Link:
    a: Port
    b: Port


@dataclass(frozen=True)
class Veth(Link):
    """A veth pair. An end on a bridge becomes one of its ports, and on VPP a host-interface."""


@dataclass(frozen=True)
class Patch(Link):
    """A pair of patch ports between two OVS bridges."""


@dataclass(frozen=True)
class InternalPort(Link):
    """An internal port of the OVS bridge at `a`, moved to `b`. Both ends have the same name."""


@dataclass(frozen=True)
class Vxlan(Link):
    """A tunnel between two OVS bridges, whose flows set the tunnel id."""

    a_underlay: str
    b_underlay: str


@dataclass(frozen=True)
class DockerLink(Link):
    """The veth pair that Docker makes, and addresses, for the container at `a`."""


@dataclass(frozen=True)
class Tap(Link):
    """The NIC of the VM at `a`, as a tap on a bridge. To OVS, libvirt adds it as a virtualport."""


@dataclass(frozen=True)
class VhostUser(Link):
    """The NIC of the VM at `a`, served by the VPP at `b` through shared memory."""


NICS = (Tap, VhostUser)


@dataclass(frozen=True)
class Ruleset:
    """Firewall rules for one namespace, as `nft -f` or `iptables-restore` reads them."""

    namespace: str
    text: str
    language: Literal["nft", "iptables"] = "nft"


@dataclass(frozen=True)
class IpRoute:
    """With no `gateway`, the destination is on the link of the node's addressed port."""

    node: str
    destination: str
    gateway: str | None = None


@dataclass(frozen=True)
class ArpEntry:
    namespace: str
    interface: str
    address: str
    mac: str


@dataclass(frozen=True)
class Bystander:
    """A node that pings `address` once a second in its own fabric's turns, unless `paused`."""

    node: str
    address: str
    paused: bool = False


@dataclass(frozen=True)
class TrafficPath:
    """A named way for traffic, in a fabric that has more than there and back."""

    name: str
    sender: str
    receiver: str
    dialled: str | None = None
    """The address that the sender connects to, if it is not the receiver's own."""
    through: tuple[str, ...] = ()
    """Nodes, such as a router, that the shortest way would miss. Only the diagram uses it."""
