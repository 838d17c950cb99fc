"""The bundled kinds of node and link, and what else a topology is made of."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, get_args

from fabricbench.topology import openflow
from fabricbench.topology.base import HOST, Link, Node, Port

Origin = tuple[str, Sequence[int]]
"""The file that some rules came from, and the line of each."""


@dataclass(frozen=True)
class Namespace(Node):
    """A network namespace. One that `forwards` is a router."""

    forwards: bool = False

    label = "namespace"

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return "router" if self.forwards else self.label


@dataclass(frozen=True)
class Container(Node):
    """A Docker container. Its network is the host's, Docker's bridge by a DockerLink, or none."""

    shares_host: bool = False
    published_ports: int = 0
    """So many of the probes' ports are published on the host, for TCP and UDP."""

    label = "container"
    is_slow_to_start = keeps_host_namespace = True
    boot_seconds, answer_seconds = 120, 10

    @property
    def resident(self) -> Hashable:
        return "Docker engine"

    @property
    def network_namespace(self) -> str:
        return self.reached_as or self.name

    @property
    def reached_as(self) -> str | None:
        return HOST if self.shares_host else None

    @property
    def open_ports(self) -> int | None:
        return self.published_ports or None


@dataclass(frozen=True)
class VirtualMachine(Node):
    """A libvirt guest with one virtio NIC. Without `has_tools` it is smaller, and only pings."""

    has_tools: bool = True

    label = "VM"
    is_slow_to_start = has_own_kernel = True
    boot_seconds, answer_seconds = 120, 30

    @property
    def resident(self) -> Hashable:
        return self

    def spins(self, is_endpoint: bool) -> bool:
        return is_endpoint

    def problems(self, links: Sequence[Link]) -> Iterator[str]:
        if len(links) != 1 or not isinstance(links[0], NICS) or links[0].a.node != self.name:
            yield f"VM {self.name} needs one Tap or VhostUser, and no other link"


@dataclass(frozen=True)
class Vpp(Node):
    """A VPP in the host namespace, which routes between its ports."""

    label = "VPP"
    addresses_its_ports = True

    @property
    def network_namespace(self) -> str:
        return HOST

    def spins(self, is_endpoint: bool) -> bool:
        return True


@dataclass(frozen=True)
class Bridge(Node):
    """A switch. Its namespace reaches the network through it if it has an `address`."""

    address: str | None = None
    namespace: str = HOST

    is_switch = True

    @property
    def network_namespace(self) -> str:
        return self.namespace

    @property
    def own_port(self) -> Port:
        return Port(self.namespace, self.name, self.address)


@dataclass(frozen=True)
class LinuxBridge(Bridge):
    label = "Linux bridge"


@dataclass(frozen=True)
class Bond:
    """Some of an OVS bridge's interfaces as one port, with LACP."""

    name: str
    interfaces: tuple[str, ...]
    mode: Literal["balance-tcp", "balance-slb"] = field(
        default="balance-tcp", metadata={"in_digest": False}
    )
    """OVS's `bond_mode`. It is a setting, so a baseline still finds the fabric if it changes."""


@dataclass(frozen=True)
class OvsBridge(Bridge):
    """Each namespace with such bridges has an Open vSwitch of its own."""

    flows: str = ""
    """In the language of `ovs-ofctl add-flows`. With none, it is a learning switch."""
    _: KW_ONLY
    groups: str = ""
    meters: str = ""
    """These have one on each line, as `ovs-ofctl add-group` and `add-meter` take it."""
    tlv_map: str = ""
    """As `ovs-ofctl add-tlv-map` takes it."""
    commands: tuple[tuple[str, ...], ...] = ()
    """Of `ovs-vsctl`, such as `("set", "Port", "up", "trunks=5,6")`. They come before the rules."""
    other_ports: tuple[int | str, ...] = ()
    """Those that its rules may name though no link makes them, such as ports that are gone."""
    origins: Mapping[str, Origin] = field(
        default_factory=dict, compare=False, metadata={"in_digest": False}
    )
    """Of its `flows`, `groups` and `meters`, for an error's message."""
    bonds: tuple[Bond, ...] = ()
    idle_tunnels: tuple[str, ...] = ()
    """Addresses of absent hosts. Each gets a VXLAN port, named BRIDGE-0 and so on."""

    label = "OVS bridge"

    @property
    def has_own_flows(self) -> bool:
        return bool(self.flows)

    def problems(self, links: Sequence[Link]) -> Iterator[str]:
        ports = dict.fromkeys(k for link in links for k in (link.a, link.b) if k.node == self.name)
        own = {each.interface for each in ports}
        for bond in self.bonds:
            if len(own.intersection(bond.interfaces)) < max(2, len(bond.interfaces)):
                yield f"bond {bond.name} needs two or more interfaces of {self.name}"
        numbers = [each.number for each in ports if each.number]
        if len(set(numbers)) < len(numbers):
            yield f"two ports of {self.name} have the same number"
        idle = (f"{self.name}-{n}" for n in range(len(self.idle_tunnels)))
        known = {self.name, *own, *idle, *numbers, *self.other_ports}
        known |= {each[: openflow.LONGEST_PORT_NAME] for each in own}
        named = openflow.ports_in(f"{self.flows}\n{self.groups}")
        if missing := [each for each in named if each not in known]:
            # Left to itself, OVS numbers ports in an order that is not the host's.
            advice = "; give a Port its number=" * any(isinstance(k, int) for k in missing)
            names = ", ".join(map(str, missing))
            yield f"the rules of {self.name} name ports that it lacks{advice}: {names}"


@dataclass(frozen=True)
class DockerBridge(Bridge):
    """The engine's default bridge."""

    name: str = "docker0"
    address: str | None = "10.88.0.1/24"

    label = "Docker bridge"


@dataclass(frozen=True)
class Veth(Link):
    """A veth pair. An end on a bridge becomes one of its ports, and on VPP a host-interface."""

    label = "veth"


@dataclass(frozen=True)
class Patch(Link):
    """A pair of patch ports between two OVS bridges."""

    label = "patch"
    takes_a_wire = has_devices = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvsBridge, OvsBridge, "two OVS bridges")


@dataclass(frozen=True)
class InternalPort(Link):
    """An internal port of the OVS bridge at `a`, moved to `b`. Both ends have the same name."""

    label = "internal port"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        is_on_ovs = isinstance(nodes.get(self.a.node), OvsBridge)
        if not is_on_ovs or self.a.interface != self.b.interface:
            yield f"internal port {self.a.interface} needs an OVS bridge and a single name"

    def interfaces(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        return list(dict.fromkeys(super().interfaces(namespace_of)))  # it need not move

    def queues(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        return [(namespace_of(self.b), self.b.interface)]  # it is one device


@dataclass(frozen=True)
class Vxlan(Link):
    """A tunnel between two OVS bridges, whose flows set the tunnel id."""

    a_underlay: str
    b_underlay: str

    label = "VXLAN"
    takes_a_wire = has_devices = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvsBridge, OvsBridge, "two OVS bridges")


@dataclass(frozen=True)
class CapturedTunnel(Vxlan):
    """Its bridges' `commands` make it one of that `kind`."""

    kind: str

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return f"{self.kind} tunnel"


TunnelKind = Literal["vxlan", "geneve", "gre", "wireguard"]


@dataclass(frozen=True)
class Tunnel(Link):
    """One of the kernel's own, between two namespaces that reach each other's underlay address.

    Unless a port states an MTU, it has the largest that its underlay carries.
    """

    kind: TunnelKind
    a_underlay: str
    b_underlay: str

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return f"{self.kind} tunnel"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        if self.kind not in (kinds := get_args(TunnelKind)):
            yield f"a tunnel is one of {', '.join(kinds)}, and not {self.kind!r}"
        yield from self.must_join(nodes, Namespace, Namespace, "two namespaces")


@dataclass(frozen=True)
class CniNetwork(Node):
    """What CNI plugins make in the host namespace."""

    configuration: str | None = None
    """The text of a `.conflist` or `.conf`. With none, it is the target's, from `--cni`."""
    host_ports: int = 0
    """So many of the probes' ports are mapped from the host to the receiver, for TCP and UDP."""

    label = "CNI network"
    is_switch = True

    @property
    def network_namespace(self) -> str:
        return HOST

    @property
    def open_ports(self) -> int | None:
        return self.host_ports or None


@dataclass(frozen=True)
class CniLink(Link):
    """The interface and address that the plugins of the network at `b` give the pod at `a`."""

    label = "CNI"
    takes_a_wire = False

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        return (self.a,)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, Namespace, CniNetwork, "a namespace to a CniNetwork")


@dataclass(frozen=True)
class DockerLink(Link):
    """The veth pair that Docker makes, and addresses, for the container at `a`."""

    label = "veth"
    takes_a_wire = False

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        return (self.a,)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, Container, DockerBridge, "a container to Docker's bridge")


@dataclass(frozen=True)
class Tap(Link):
    """The NIC of the VM at `a`, as a tap on a bridge. To OVS, libvirt adds it as a virtualport."""

    label = "tap"
    takes_a_wire = False

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return "virtualport" if isinstance(nodes[self.b.node], OvsBridge) else self.label

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, VirtualMachine, Bridge, "a VM to a bridge")


@dataclass(frozen=True)
class VhostUser(Link):
    """The NIC of the VM at `a`, served by the VPP at `b` through shared memory."""

    label = "vhost-user"
    takes_a_wire = False

    @property
    def resident(self) -> Hashable:
        return "VMs that share their memory"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, VirtualMachine, Vpp, "a VM to VPP")


@dataclass(frozen=True)
class ExistingEnd(Node):
    """An end of `--between`. A topology's sender is the first, and its receiver the second."""

    label = "existing end"

    def spins(self, is_endpoint: bool) -> bool:
        return True  # as good as: its cores are not ours to share out


@dataclass(frozen=True)
class ExistingPath(Link):
    """Whatever lies between those two."""

    label = "existing path"
    takes_a_wire = False

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        return self.a, self.b

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, ExistingEnd, ExistingEnd, "two existing ends")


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
class Permit:
    """What a fabric's rules let a sender start in one direction."""

    direction: str
    ports: tuple[int, ...]
    """Of TCP."""
    has_udp: bool = False
    """On those ports."""
    has_ipv6: bool = False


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
