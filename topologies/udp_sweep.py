"""Two endpoints in different subnets are joined by a veth pair, by OVS or by VPP."""

from collections.abc import Callable
from dataclasses import replace

from fabricbench.topology import (
    IpRoute,
    Link,
    Namespace,
    Node,
    OvsBridge,
    Port,
    Topology,
    Veth,
    VhostUser,
    VirtualMachine,
    Vpp,
)

_ENDS = (Port("left", address="10.77.1.2/24"), Port("right", address="10.77.2.2/24"))
_SUBNETS = ("10.77.1.0/24", "10.77.2.0/24")
_GATEWAYS = ("10.77.1.1", "10.77.2.1")
_LEGEND = (
    "subnets-X is two subnets joined by X. The ends are namespaces, but in subnets-vpp_vms they "
    "are VMs on vhost-user ports."
)


def veth() -> Topology:
    """left ──veth── right, each with a route to the other's subnet on the link"""
    return _joined("veth", Namespace, [], [Veth(*_ENDS)])


def ovs() -> Topology:
    """left ──veth── OVS bridge ──veth── right, with the same routes"""
    links: list[Link] = [Veth(end, Port("br1", f"to-{end.node}")) for end in _ENDS]
    return _joined("ovs", Namespace, [OvsBridge("br1")], links)


def vpp() -> Topology:
    """left ──veth── VPP, routing ──veth── right"""
    return _routed("vpp", Namespace, Veth)


def vpp_vms() -> Topology:
    """left VM ──vhost-user── VPP, routing ──vhost-user── right VM"""
    return _routed("vpp_vms", VirtualMachine, VhostUser)


def _routed(name: str, kind: type[Node], link: type[Link]) -> Topology:
    """Join two ends of that kind through a VPP, which is the gateway of both."""
    links = [
        link(end, Port("vpp", f"to-{end.node}", f"{gateway}/24"))
        for end, gateway in zip(_ENDS, _GATEWAYS, strict=True)
    ]
    topology = _joined(name, kind, [Vpp("vpp")], links)
    routes = tuple(
        replace(route, gateway=gateway)
        for route, gateway in zip(topology.routes, _GATEWAYS, strict=True)
    )
    return replace(topology, routes=routes)


def _joined(name: str, kind: type[Node], between: list[Node], links: list[Link]) -> Topology:
    """Join two ends of that kind. Each has a route without a gateway to the other's subnet."""
    left, right = (end.node for end in _ENDS)
    return Topology(
        name=f"subnets-{name}",
        nodes=(kind(left), kind(right), *between),
        links=tuple(links),
        sender=left,
        receiver=right,
        routes=(IpRoute(left, _SUBNETS[1]), IpRoute(right, _SUBNETS[0])),
        forbids_firewall=True,
        legend=_LEGEND,
    )


FABRICS: dict[str, Callable[[], Topology]] = {
    fabric.__name__: fabric for fabric in (veth, ovs, vpp, vpp_vms)
}
