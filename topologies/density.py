"""Two Neutron compute nodes, a tester on each, and the neighbours that fill them up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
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
    """Counts are for each node."""

    neighbours: int = 0
    placement: Placement = "own_routers"
    paused: bool = False
    neighbour_rules: int = 0
    tester_rules: int = 0

    @property
    def name(self) -> str:
        words = [f"{self.neighbours}_{self.placement}" if self.neighbours else "testers"]
        words += ["paused"] * self.paused
        rules = self.neighbour_rules or self.tester_rules
        words += [f"{rules}_rules"] if rules else [] if self.neighbours else ["only"]
        return "_".join(words)


@dataclass
class _Network:
    number: int
    router: str | None
    tenants: dict[str, list[Tenant]] = field(default_factory=lambda: {s: [] for s in _SIDES})

    def address(self, host: int) -> str:
        return f"10.{self.number >> 6}.{(self.number & 63) << 2 | host >> 8}.{host & 255}/22"

    def mac(self, host: int) -> str:
        return "fa:16:" + (self.number << 16 | host).to_bytes(4).hex(":")

    @property
    def gateway(self) -> str:
        return self.address(1).partition("/")[0]

    @property
    def everyone(self) -> list[Tenant]:
        return [tenant for side in _SIDES for tenant in self.tenants[side]]

    def add(self, side: str, name: str, kind: Kind, has_tools: bool) -> Tenant:
        host = 2 + len(self.everyone)
        self.tenants[side].append(Tenant(name, self.address(host), self.mac(host), kind, has_tools))
        return self.tenants[side][-1]

    def vlan(self, side: str) -> int:
        """Local to a node, so the two differ."""
        return 2 * self.number + _SIDES.index(side)


def compute_nodes(scenario: Scenario, kind: Kind = "namespace", offloads: bool = True) -> Topology:
    """east ── qbr ── br-int ── router ── br-int ── br-tun ══VXLAN══ br-tun ── br-int ── qbr ── west

    Each neighbour pings its twin on the other node.
    """
    east, west = _Network(1, "router"), _Network(2, "router")
    rules = {
        network.add(side, name, "namespace", has_tools=True): scenario.tester_rules
        for network, side, name in ((east, "a", "east"), (west, "b", "west"))
    }
    networks, bystanders = [east, west], []
    for number in range(1, scenario.neighbours + 1):
        if scenario.placement == "own_routers":
            networks.append(_Network(2 + number, f"r{number}"))
        elif scenario.placement == "other_network" and number == 1:
            networks.append(_Network(3, None))
        home = east if scenario.placement == "east" else networks[-1]
        twins = [home.add(side, f"n{number}{side}", kind, has_tools=False) for side in _SIDES]
        rules |= dict.fromkeys(twins, scenario.neighbour_rules)
        pairs = zip(twins, reversed(twins), strict=True)
        bystanders += [Bystander(one.name, other.ip, scenario.paused) for one, other in pairs]
    parts = [part for side in _SIDES for part in _node(side, networks, rules)]
    parts += [
        Veth(*(Port(f"br-phy-{side}", "wire", mtu=_UNDERLAY_MTU) for side in _SIDES)),
        Vxlan(Port("br-tun-a", flows.TUNNEL), Port("br-tun-b", flows.TUNNEL), *_UNDERLAY.values()),
    ]
    return Topology(
        name=f"density-{scenario.name}" + "-vms" * (kind == "vm" and bool(bystanders)),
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


def _node(side: str, networks: list[_Network], rules: dict[Tenant, int]) -> Iterator[object]:
    node, br_int, br_tun = (f"{name}-{side}" for name in ("node", "br-int", "br-tun"))
    (peer,) = set(_SIDES) - {side}
    views = [
        flows.LocalNetwork(
            vlan=each.vlan(side),
            tunnel_id=_FIRST_TUNNEL_ID + each.number,
            local=each.tenants[side],
            remote=each.tenants[peer],
            gateway_ip=each.gateway,
            gateway_mac=each.mac(1) if each.router else None,
        )
        for each in networks
    ]
    yield Namespace(node)
    yield OvsBridge(br_int, None, node, flows.integration_flows(views, _DVR_MACS[peer]))
    yield OvsBridge(br_tun, None, node, flows.tunnel_flows(views, _DVR_MACS[side], _DVR_MACS[peer]))
    # The userspace datapath needs the tunnel's own address on an OVS bridge.
    yield OvsBridge(f"br-phy-{side}", f"{_UNDERLAY[side]}/24", node)
    yield Patch(Port(br_int, flows.TO_TUNNEL_BRIDGE), Port(br_tun, flows.TO_INTEGRATION_BRIDGE))
    for router in dict.fromkeys(each.router for each in networks if each.router):
        yield Namespace(f"{router}-{side}", forwards=True)
    for network in networks:
        for tenant in network.tenants[side]:
            nodes, links = hybrid_port(tenant, br_int, vlan=network.vlan(side), namespace=node)
            yield from (*nodes, *links)
            if network.router:
                yield IpRoute(tenant.name, "0.0.0.0/0", network.gateway)
        if network.router:
            yield from _router_port(side, network, br_int)
    yield security_groups(node, [(t, rules[t]) for each in networks for t in each.tenants[side]])


def _router_port(side: str, network: _Network, br_int: str) -> Iterator[object]:
    router, interface = f"{network.router}-{side}", f"qr-{network.number}"
    inside = Port(router, interface, network.address(1), mac=network.mac(1))
    yield InternalPort(Port(br_int, interface, vlan=network.vlan(side)), inside)
    for tenant in network.everyone:
        yield ArpEntry(router, interface, tenant.ip, tenant.mac)
