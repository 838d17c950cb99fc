"""Two Neutron compute nodes each have one tester, and neighbours that fill them up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Literal

from fabricbench.topology import (
    ArpEntry,
    Bystander,
    InternalPort,
    IpRoute,
    Link,
    Namespace,
    Node,
    OvsBridge,
    Patch,
    Port,
    Ruleset,
    Topology,
    TrafficPath,
    Veth,
    Vxlan,
)
from topologies import neutron_flows as flows
from topologies.hybrid_port import Kind, Tenant, hybrid_port, security_groups

Placement = Literal["other_network", "east", "own_routers"]

_SIDES = ("a", "b")
_UNDERLAY = {"a": "192.0.2.1", "b": "192.0.2.2"}
_LEGEND = (
    "density-N_PLACE has N neighbours on each compute node: in a third network (other_network), in "
    "the sender's (east), or each behind its own router. The testers are the pair that is measured."
)
_UNDERLAY_MTU = 1550  # room for VXLAN around 1500 bytes
_DVR_MACS = {"a": "fa:16:3f:00:00:01", "b": "fa:16:3f:00:00:02"}
_FIRST_TUNNEL_ID = 1000


@dataclass(frozen=True)
class Scenario:
    """A scenario says how many neighbours each node has, and how many idle rules each port."""

    neighbours: int = 0
    placement: Placement = "own_routers"
    paused: bool = False
    neighbour_rules: int = 0
    tester_rules: int = 0

    @property
    def name(self) -> str:
        words = [f"{self.neighbours}_{self.placement}" if self.neighbours else "testers"]
        if self.paused:
            words.append("paused")
        rules = self.neighbour_rules or self.tester_rules
        if rules:
            words.append(f"{rules}_rules")
        elif not self.neighbours:
            words.append("only")
        return "_".join(words)


@dataclass
class _Network:
    """This is a tenant network, with its instances on each of the two nodes."""

    number: int
    router: str | None
    tenants: dict[str, list[Tenant]] = field(default_factory=lambda: {side: [] for side in _SIDES})

    def address(self, host: int) -> str:
        """Return a host's address. Network N is the Nth /22 of 10.0.0.0/8."""
        return f"{IPv4Address('10.0.0.0') + (self.number << 10) + host}/22"

    def mac(self, host: int) -> str:
        return "fa:16:" + (self.number << 16 | host).to_bytes(4).hex(":")

    @property
    def gateway(self) -> str:
        return self.address(1).partition("/")[0]

    @property
    def everyone(self) -> list[Tenant]:
        return [tenant for side in _SIDES for tenant in self.tenants[side]]

    def add(self, side: str, name: str, kind: Kind, has_tools: bool) -> Tenant:
        """Add an instance with the next free address to that node, and return it."""
        host = 2 + len(self.everyone)
        tenant = Tenant(name, self.address(host), self.mac(host), kind, has_tools)
        self.tenants[side].append(tenant)
        return tenant

    def vlan(self, side: str) -> int:
        """Return the network's VLAN on that node. VLANs are local, so the two nodes' differ."""
        return 2 * self.number + _SIDES.index(side)


def compute_nodes(scenario: Scenario, kind: Kind = "namespace", offloads: bool = True) -> Topology:
    """Build both nodes. Each neighbour pings its counterpart on the other node.

    east ── qbr ── br-int ── router ── br-int ── br-tun ══VXLAN══ br-tun ── br-int ── qbr ── west
    """
    east = _Network(1, "router")
    west = _Network(2, "router")
    sender = east.add("a", "east", "namespace", has_tools=True)
    receiver = west.add("b", "west", "namespace", has_tools=True)
    idle_rules = dict.fromkeys((sender, receiver), scenario.tester_rules)
    networks = [east, west]
    bystanders = []
    for number in range(1, scenario.neighbours + 1):
        if scenario.placement == "own_routers":
            networks.append(_Network(2 + number, f"r{number}"))
        elif scenario.placement == "other_network" and number == 1:
            networks.append(_Network(3, None))
        home = east if scenario.placement == "east" else networks[-1]
        on_a = home.add("a", f"n{number}a", kind, has_tools=False)
        on_b = home.add("b", f"n{number}b", kind, has_tools=False)
        idle_rules |= dict.fromkeys((on_a, on_b), scenario.neighbour_rules)
        bystanders.append(Bystander(on_a.name, on_b.ip, scenario.paused))
        bystanders.append(Bystander(on_b.name, on_a.ip, scenario.paused))
    parts = [*_node("a", networks, idle_rules), *_node("b", networks, idle_rules)]
    parts += [
        Veth(*(Port(f"br-phy-{side}", "wire", mtu=_UNDERLAY_MTU) for side in _SIDES)),
        Vxlan(Port("br-tun-a", flows.TUNNEL), Port("br-tun-b", flows.TUNNEL), *_UNDERLAY.values()),
    ]
    name = f"density-{scenario.name}"
    if kind == "vm" and bystanders:
        name += "-vms"
    return Topology(
        name=name,
        nodes=tuple(part for part in parts if isinstance(part, Node)),
        links=tuple(part for part in parts if isinstance(part, Link)),
        sender="east",
        receiver="west",
        offloads=offloads,
        rulesets=tuple(part for part in parts if isinstance(part, Ruleset)),
        paths=(TrafficPath("east_to_west", "east", "west", through=("router-a",)),),
        routes=tuple(part for part in parts if isinstance(part, IpRoute)),
        arp_entries=tuple(part for part in parts if isinstance(part, ArpEntry)),
        bystanders=tuple(bystanders),
        counted=tuple(f"node-{side}" for side in _SIDES),
        legend=_LEGEND,
    )


def _node(side: str, networks: list[_Network], idle_rules: dict[Tenant, int]) -> Iterator[object]:
    """Yield all parts of one compute node: its bridges, routers, instances and firewall."""
    node, br_int, br_tun = (f"{name}-{side}" for name in ("node", "br-int", "br-tun"))
    (peer,) = set(_SIDES) - {side}
    views = [
        flows.LocalNetwork(
            vlan=network.vlan(side),
            tunnel_id=_FIRST_TUNNEL_ID + network.number,
            local=network.tenants[side],
            remote=network.tenants[peer],
            gateway_ip=network.gateway,
            gateway_mac=network.mac(1) if network.router else None,
        )
        for network in networks
    ]
    yield Namespace(node)
    yield OvsBridge(br_int, None, node, flows.integration_flows(views, _DVR_MACS[peer]))
    yield OvsBridge(br_tun, None, node, flows.tunnel_flows(views, _DVR_MACS[side], _DVR_MACS[peer]))
    # The userspace datapath needs the tunnel's own address on an OVS bridge.
    yield OvsBridge(f"br-phy-{side}", f"{_UNDERLAY[side]}/24", node)
    yield Patch(Port(br_int, flows.TO_TUNNEL_BRIDGE), Port(br_tun, flows.TO_INTEGRATION_BRIDGE))
    for router in dict.fromkeys(network.router for network in networks if network.router):
        yield Namespace(f"{router}-{side}", forwards=True)
    for network in networks:
        for tenant in network.tenants[side]:
            nodes, links = hybrid_port(tenant, br_int, vlan=network.vlan(side), namespace=node)
            yield from (*nodes, *links)
            if network.router:
                yield IpRoute(tenant.name, "0.0.0.0/0", network.gateway)
        if network.router:
            yield from _router_port(side, network, br_int)
    tenants = [tenant for network in networks for tenant in network.tenants[side]]
    yield security_groups(node, [(tenant, idle_rules[tenant]) for tenant in tenants])


def _router_port(side: str, network: _Network, br_int: str) -> Iterator[object]:
    """Yield a router's port in a network, with the static ARP entries that Neutron gives it."""
    router = f"{network.router}-{side}"
    interface = f"qr-{network.number}"
    inside = Port(router, interface, network.address(1), mac=network.mac(1))
    yield InternalPort(Port(br_int, interface, vlan=network.vlan(side)), inside)
    for tenant in network.everyone:
        yield ArpEntry(router, interface, tenant.ip, tenant.mac)
