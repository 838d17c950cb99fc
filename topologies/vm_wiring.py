"""Two VMs, or two namespaces in their place, are wired in each of seven ways."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fabricbench.topology import (
    HOST,
    InternalPort,
    Link,
    LinuxBridge,
    Namespace,
    Node,
    OvsBridge,
    Port,
    Topology,
    TrafficPath,
    Veth,
)
from topologies.hybrid_port import Kind, Tenant, hybrid_port, security_groups

_HOST_ADDRESS = "10.77.0.1/24"
_VLAN = 1
DIRECTIONS = ("host_to_vm", "vm_to_vm")
_LEGEND = (
    "A hybrid wiring puts a Linux bridge between each endpoint and OVS, joined by a veth pair or "
    "an internal port. A neutron one adds a VLAN, security groups and a router. ovs_per_vm gives "
    "each endpoint its own OVS bridge."
)


def linux_bridge(kind: Kind) -> Topology:
    """vm ──tap── shared Linux bridge"""
    return _shared("linux_bridge", kind, LinuxBridge("br0", _HOST_ADDRESS))


def ovs(kind: Kind) -> Topology:
    """vm ──virtualport── shared OVS bridge"""
    return _shared("ovs", kind, OvsBridge("br-int", _HOST_ADDRESS))


def ovs_per_vm(kind: Kind) -> Topology:
    """vm ──virtualport── own OVS bridge ──internal port── shared Linux bridge"""
    nodes: list[Node] = [LinuxBridge("br0", _HOST_ADDRESS)]
    links: list[Link] = []
    for tenant in _tenants(kind):
        bridge = f"br-{tenant.name}"
        port = f"int-{tenant.name}"
        nodes += [tenant.node, OvsBridge(bridge)]
        links += [tenant.plugged_into(bridge), InternalPort(Port(bridge, port), Port("br0", port))]
    return _wired("ovs_per_vm", kind, nodes, links)


def hybrid(name: str, link: type[Veth | InternalPort], kind: Kind) -> Topology:
    """vm ──tap── own Linux bridge ──link── shared OVS bridge"""
    nodes, links = _hybrid_ports(kind, link, vlan=None)
    return _wired(name, kind, [*nodes, OvsBridge("br-int", _HOST_ADDRESS)], links)


def neutron(name: str, link: type[Veth | InternalPort], kind: Kind) -> Topology:
    """Add to the hybrid a VLAN, security groups, and a router namespace that plays the host."""
    nodes, links = _hybrid_ports(kind, link, _VLAN)
    nodes += [OvsBridge("br-int"), Namespace("router", forwards=True)]
    links += [InternalPort(Port("br-int", "qr", vlan=_VLAN), Port("router", "qr", _HOST_ADDRESS))]
    groups = security_groups(HOST, [(tenant, 0) for tenant in _tenants(kind)])
    return replace(_wired(name, kind, nodes, links, host="router"), rulesets=(groups,))


def _tenants(kind: Kind) -> list[Tenant]:
    return [
        Tenant(f"vm{number}", f"10.77.0.1{number}/24", f"fa:16:3e:00:00:0{number}", kind)
        for number in (1, 2)
    ]


def _hybrid_ports(
    kind: Kind, link: type[Veth | InternalPort], vlan: int | None
) -> tuple[list[Node], list[Link]]:
    nodes: list[Node] = []
    links: list[Link] = []
    for tenant in _tenants(kind):
        its_nodes, its_links = hybrid_port(tenant, "br-int", link, vlan)
        nodes += its_nodes
        links += its_links
    return nodes, links


def _shared(name: str, kind: Kind, bridge: Node) -> Topology:
    """Plug both tenants into one bridge."""
    tenants = _tenants(kind)
    links = [tenant.plugged_into(bridge.name) for tenant in tenants]
    return _wired(name, kind, [*(tenant.node for tenant in tenants), bridge], links)


def _wired(
    name: str, kind: Kind, nodes: list[Node], links: list[Link], host: str = HOST
) -> Topology:
    """Return a topology with the paths from the host to a VM, and from that to the other VM."""
    paths = (TrafficPath(DIRECTIONS[0], host, "vm1"), TrafficPath(DIRECTIONS[1], "vm1", "vm2"))
    return Topology(
        f"{name}-{kind}s", tuple(nodes), tuple(links), host, "vm1", paths=paths, legend=_LEGEND
    )


WIRINGS: dict[str, Callable[[Kind], Topology]] = {
    "linux_bridge": linux_bridge,
    "hybrid_veth": partial(hybrid, "hybrid_veth", Veth),
    "hybrid_internal": partial(hybrid, "hybrid_internal", InternalPort),
    "ovs": ovs,
    "ovs_per_vm": ovs_per_vm,
    "neutron_veth": partial(neutron, "neutron_veth", Veth),
    "neutron_internal": partial(neutron, "neutron_internal", InternalPort),
}
