"""These are the bundled kinds of node and link, and the other things that make up a topology.

Baselines find a fabric by a digest of its classes' and fields' names, so those must stay.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, get_args

from fabricbench.topology import openflow
from fabricbench.topology.base import HOST, Link, Node, Port

Origin = tuple[str, Sequence[int]]
"""An origin is the file that some rules came from, and the line of each rule in it."""


@dataclass(frozen=True)
class Namespace(Node):
    """This is a network namespace. One that `forwards` is a router."""

    forwards: bool = False

    label = "namespace"

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return "router" if self.forwards else self.label


@dataclass(frozen=True)
class Container(Node):
    """This is a Docker container.

    It shares the host's network, has a DockerLink, or has neither.
    """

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
    """This is a libvirt guest with one virtio NIC.

    Without `has_tools` it is smaller and only pings.
    """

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
    """This is a VPP in the host namespace, which routes between its ports."""

    label = "VPP"
    addresses_its_ports = True

    @property
    def network_namespace(self) -> str:
        return HOST

    def spins(self, is_endpoint: bool) -> bool:
        return True


@dataclass(frozen=True)
class Bridge(Node):
    """A bridge is a switch.

    If it has an `address`, its namespace reaches the network through it.
    """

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
    """This is the kernel's own bridge."""

    label = "Linux bridge"


@dataclass(frozen=True)
class Bond:
    """A bond joins some of an OVS bridge's interfaces into one port, with LACP."""

    name: str
    interfaces: tuple[str, ...]
    mode: Literal["balance-tcp", "balance-slb"] = field(
        default="balance-tcp", metadata={"in_digest": False}
    )
    """This is OVS's `bond_mode`.

    It is a setting, so a baseline still finds the fabric if it changes.
    """


@dataclass(frozen=True)
class OvsBridge(Bridge):
    """This is an OVS bridge. Each namespace with such bridges runs an Open vSwitch of its own."""

    flows: str = ""
    """These are in the language of `ovs-ofctl add-flows`. With none, it is a learning switch."""
    _: KW_ONLY
    groups: str = ""
    meters: str = ""
    """Groups and meters stand one on each line, as `add-group` and `add-meter` take them."""
    tlv_map: str = ""
    """This maps Geneve options to fields, as `ovs-ofctl add-tlv-map` takes it."""
    commands: tuple[tuple[str, ...], ...] = ()
    """These commands of `ovs-vsctl`, such as `("set", "Port", "up", "tag=5")`, precede the rules.
    """
    other_ports: tuple[int | str, ...] = ()
    """The rules may name these ports though no link makes them, such as ports that are gone."""
    origins: Mapping[str, Origin] = field(
        default_factory=dict, compare=False, metadata={"in_digest": False}
    )
    """This says where the `flows`, `groups` and `meters` came from, for an error's message."""
    bonds: tuple[Bond, ...] = ()
    idle_tunnels: tuple[str, ...] = ()
    """Each of these addresses of absent hosts gets a VXLAN port, named BRIDGE-0 and so on."""

    label = "OVS bridge"

    @property
    def has_own_flows(self) -> bool:
        return bool(self.flows)

    def problems(self, links: Sequence[Link]) -> Iterator[str]:
        ports: set[Port] = set()
        for link in links:
            ports.update(port for port in (link.a, link.b) if port.node == self.name)
        interfaces = {port.interface for port in ports}
        for bond in self.bonds:
            if len(interfaces.intersection(bond.interfaces)) < max(2, len(bond.interfaces)):
                yield f"bond {bond.name} needs two or more interfaces of {self.name}"
        numbers = [port.number for port in ports if port.number]
        if len(set(numbers)) < len(numbers):
            yield f"two ports of {self.name} have the same number"
        missing = self._missing_ports(interfaces, numbers)
        if missing:
            problem = f"the rules of {self.name} name ports that it lacks"
            if any(isinstance(port, int) for port in missing):
                # Left to itself, OVS numbers ports in an order that is not the host's.
                problem += "; give a Port its number="
            yield f"{problem}: {', '.join(map(str, missing))}"

    def _missing_ports(self, interfaces: set[str], numbers: list[int]) -> list[str | int]:
        """Return the ports that the rules name, and that the bridge will not have."""
        cut_names = [name[: openflow.LONGEST_PORT_NAME] for name in interfaces]
        idle_tunnels = [f"{self.name}-{index}" for index in range(len(self.idle_tunnels))]
        known = {self.name, *interfaces, *cut_names, *idle_tunnels, *numbers, *self.other_ports}
        named = openflow.ports_in(f"{self.flows}\n{self.groups}")
        return [port for port in named if port not in known]


@dataclass(frozen=True)
class DockerBridge(Bridge):
    """This is the Docker engine's default bridge."""

    name: str = "docker0"
    address: str | None = "10.88.0.1/24"

    label = "Docker bridge"


@dataclass(frozen=True)
class Veth(Link):
    """This is a veth pair. An end on a bridge becomes its port, and one on VPP a host-interface."""

    label = "veth"


@dataclass(frozen=True)
class Patch(Link):
    """This is a pair of patch ports between two OVS bridges."""

    label = "patch"
    takes_a_wire = has_devices = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvsBridge, OvsBridge, "two OVS bridges")


@dataclass(frozen=True)
class InternalPort(Link):
    """This internal port of the OVS bridge at `a` is moved to `b`. Both ends have the same name."""

    label = "internal port"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        is_on_ovs = isinstance(nodes.get(self.a.node), OvsBridge)
        if not is_on_ovs or self.a.interface != self.b.interface:
            yield f"internal port {self.a.interface} needs an OVS bridge and a single name"

    def interfaces(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        return list(dict.fromkeys(super().interfaces(namespace_of)))  # both may be one namespace

    def queues(self, namespace_of: Callable[[Port], str]) -> list[tuple[str, str]]:
        return [(namespace_of(self.b), self.b.interface)]  # it is one device


@dataclass(frozen=True)
class Vxlan(Link):
    """This is a tunnel between two OVS bridges, whose flows set the tunnel id."""

    a_underlay: str
    b_underlay: str

    label = "VXLAN"
    takes_a_wire = has_devices = False

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, OvsBridge, OvsBridge, "two OVS bridges")


@dataclass(frozen=True)
class CapturedTunnel(Vxlan):
    """This is a replayed host's tunnel. Its bridges' `commands` turn it from VXLAN into `kind`."""

    kind: str

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return f"{self.kind} tunnel"


TunnelKind = Literal["vxlan", "geneve", "gre", "wireguard"]


@dataclass(frozen=True)
class Tunnel(Link):
    """This is a kernel tunnel between two namespaces that reach each other's underlay address.

    Unless a port states an MTU, it has the largest that its underlay carries.
    """

    kind: TunnelKind
    a_underlay: str
    b_underlay: str

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return f"{self.kind} tunnel"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        kinds = get_args(TunnelKind)
        if self.kind not in kinds:
            yield f"a tunnel is one of {', '.join(kinds)}, and not {self.kind!r}"
        with_host = {HOST: Namespace(HOST), **nodes}
        yield from self.must_join(with_host, Namespace, Namespace, "two namespaces")


@dataclass(frozen=True)
class CniNetwork(Node):
    """This node stands for whatever CNI plugins make in the host namespace."""

    configuration: str | None = None
    """This is the text of a `.conflist` or `.conf`. None means the file of `--cni`."""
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
    """The plugins of the network at `b` give the pod at `a` this interface, and its address."""

    label = "CNI"
    takes_a_wire = False

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        return (self.a,)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, Namespace, CniNetwork, "a namespace to a CniNetwork")


@dataclass(frozen=True)
class DockerLink(Link):
    """Docker makes this veth pair for the container at `a`, and chooses its address."""

    label = "veth"
    takes_a_wire = False

    @property
    def leased_ports(self) -> tuple[Port, ...]:
        return (self.a,)

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, Container, DockerBridge, "a container to Docker's bridge")


@dataclass(frozen=True)
class Tap(Link):
    """This is the NIC of the VM at `a`, as a tap on a bridge.

    On OVS it is libvirt's virtualport.
    """

    label = "tap"
    takes_a_wire = False

    def drawn_as(self, nodes: Mapping[str, Node]) -> str:
        return "virtualport" if isinstance(nodes[self.b.node], OvsBridge) else self.label

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, VirtualMachine, Bridge, "a VM to a bridge")


@dataclass(frozen=True)
class VhostUser(Link):
    """This is the NIC of the VM at `a`, which the VPP at `b` serves through shared memory."""

    label = "vhost-user"
    takes_a_wire = False

    @property
    def resident(self) -> Hashable:
        return "VMs that share their memory"

    def problems(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        return self.must_join(nodes, VirtualMachine, Vpp, "a VM to VPP")


@dataclass(frozen=True)
class ExistingEnd(Node):
    """This is an end of `--between`. The first end is the sender, and the second the receiver."""

    label = "existing end"

    def spins(self, is_endpoint: bool) -> bool:
        return True  # its cores are not ours to share out, which comes to the same


@dataclass(frozen=True)
class ExistingPath(Link):
    """This link stands for whatever lies between the two ends of `--between`."""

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
    """A ruleset is the firewall of one namespace, as `nft -f` or `iptables-restore` reads it."""

    namespace: str
    text: str
    language: Literal["nft", "iptables", "ip6tables"] = "nft"
    filters_bridges: bool = True
    """If true, iptables must also see what Linux bridges forward, which loads br_netfilter."""

    @property
    def needs_br_netfilter(self) -> bool:
        return self.language == "iptables" and self.filters_bridges


@dataclass(frozen=True)
class IpRoute:
    """This is a node's route.

    With no `gateway`, the destination is on its addressed port's link.
    """

    node: str
    destination: str
    gateway: str | None = None


@dataclass(frozen=True)
class ArpEntry:
    """This is a static entry in a namespace's neighbour table."""

    namespace: str
    interface: str
    address: str
    mac: str


@dataclass(frozen=True)
class Bystander:
    """A bystander pings `address` once a second during its own fabric's turns, unless `paused`."""

    node: str
    address: str
    paused: bool = False


@dataclass(frozen=True)
class Command:
    """A command sets up in a namespace what no other part describes."""

    namespace: str
    argv: tuple[str, ...]
    lines: tuple[str, ...] = ()
    """If there are any, the command gets a file of them as its last argument."""
