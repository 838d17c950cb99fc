"""A node of Kubernetes, Docker or OpenStack that forwards with the kernel alone.

              pod1 ──┐                                ┌── node2, at the far end of VXLAN
              pod2 ──┴── bridge ── host ── uplink ── client
              pod3 ──── routed veth ─┘ └─ second uplink ── router ── far

Only reachability is tried on the second uplink, on `router` and `far`, and on two late pods.
"""

from typing import NamedTuple

from fabricbench.topology import (
    HOST,
    Command,
    IpRoute,
    LinuxBridge,
    Namespace,
    OvsBridge,
    Port,
    Reachability,
    Ruleset,
    Topology,
    TrafficPath,
    Tunnel,
    Veth,
    ipv6_address_for,
)
from topologies.services import Service, in_iptables, in_nftables, other_services

MAIN_WORKLOADS = ("tcp", "udp", "latency", "connect")
VXLAN_PORT = 4789

# A flow that the tracker has forgotten breaks only behind NAT.
_THROUGH_NAT = (*MAIN_WORKLOADS, "idle_tcp", "idle_udp")

_NODE, _NODE_PORTS, _CLIENT = "10.77.0.1", "10.77.0.3", "10.77.0.2"
_SECOND_NODE, _CLIENT_FOR_SECOND_NODE = "10.77.1.2", "10.77.1.1"
_PODS, _PODS_OF_SECOND_NODE = "10.244.0.0/16", "10.244.128.0/17"
_BRIDGE, _POD1, _POD2 = "10.244.0.1", "10.244.0.2", "10.244.0.3"
_GATEWAY_OF_POD3, _POD3 = "10.244.1.1", "10.244.1.2"
_OVERLAY, _OVERLAY_OF_SECOND_NODE = "10.244.2.1", "10.244.2.2"
_NFTABLES_SERVICES, _IPTABLES_SERVICES = "10.96.0.0/16", "10.97.0.0/16"
_SERVICE = Service("10.96.0.1", (_POD3,))
_IPTABLES_SERVICE = Service("10.97.0.1", (_POD3,))
_SMALL_MTU = 1400
_LEGEND = "node-S is a Linux node with pods, a client outside, and S services."


class Interfaces(NamedTuple):
    """The names of the node's interfaces."""

    uplink: str = "eth0"
    second_uplink: str = "eth1"
    bridge: str = "cni0"


def linux_node(
    services: int, names: Interfaces, has_idle_ovs: bool = False, to_node: tuple[str, ...] = ()
) -> Topology:
    """Return a node with so many services in nftables, and as many again in iptables.

    Its first path takes all workloads, unless `to_node` names some.
    """
    return Topology(
        name=f"node-{services}",
        nodes=(
            Namespace("client", forwards=True),
            *map(Namespace, ("pod1", "pod2", "pod3", "node2")),
            LinuxBridge(names.bridge, f"{_BRIDGE}/24"),
            *([OvsBridge("br-idle")] if has_idle_ovs else []),
        ),
        links=(
            _link((HOST, names.uplink, _NODE), ("client", "eth0", _CLIENT)),
            Veth(Port("pod1", address=f"{_POD1}/24"), Port(names.bridge, "veth-pod1")),
            Veth(Port("pod2", address=f"{_POD2}/24"), Port(names.bridge, "veth-pod2")),
            _link((HOST, "veth-pod3", _GATEWAY_OF_POD3), ("pod3", "eth0", _POD3)),
            Tunnel(
                Port(HOST, "vxlan0", f"{_OVERLAY}/24"),
                Port("node2", "vxlan0", f"{_OVERLAY_OF_SECOND_NODE}/24"),
                "vxlan",
                _NODE,
                _SECOND_NODE,
            ),
            _link(("client", "eth1", _CLIENT_FOR_SECOND_NODE), ("node2", "eth0", _SECOND_NODE)),
        ),
        sender="client",
        receiver=HOST,
        host_forwards=True,
        commands=(_ip(HOST, f"address add {_NODE_PORTS}/24 dev {names.uplink}"),),
        routes=(
            IpRoute(HOST, "default", _CLIENT),
            IpRoute(HOST, _PODS_OF_SECOND_NODE, _OVERLAY_OF_SECOND_NODE),
            # The client has no route to pod1, which so depends on masquerading.
            IpRoute("client", f"{_POD3}/32", _NODE),
            IpRoute("pod1", "default", _BRIDGE),
            IpRoute("pod2", "default", _BRIDGE),
            IpRoute("pod3", "default", _GATEWAY_OF_POD3),
            IpRoute("node2", "default", _CLIENT_FOR_SECOND_NODE),
            IpRoute("node2", _PODS, _OVERLAY),
        ),
        rulesets=_rulesets(services),
        paths=(
            TrafficPath("to_node", "client", HOST, workloads=to_node, is_from_anywhere=True),
            TrafficPath("between_pods", "pod1", "pod2", _POD2, workloads=MAIN_WORKLOADS),
            TrafficPath("masqueraded", "pod1", "client", _CLIENT, workloads=_THROUGH_NAT),
            TrafficPath(
                "node_port",
                "client",
                "pod3",
                _NODE_PORTS,
                workloads=MAIN_WORKLOADS,
                is_from_anywhere=True,
            ),
            TrafficPath("service", "pod1", "pod3", _SERVICE.address, workloads=MAIN_WORKLOADS),
            # Only a connection's first packet meets the rules for NAT.
            TrafficPath(
                "iptables_service",
                "pod1",
                "pod3",
                _IPTABLES_SERVICE.address,
                workloads=("connect",),
            ),
            TrafficPath(
                "overlay",
                "pod1",
                "node2",
                _OVERLAY_OF_SECOND_NODE,
                workloads=MAIN_WORKLOADS,
                rides_on=("to_node", VXLAN_PORT),
            ),
        ),
        reachability=_rarer_paths(names),
        legend=_LEGEND,
    )


def _rulesets(count: int) -> tuple[Ruleset, ...]:
    """Return the rules of the services. Only the two that are called have IPv6 too."""
    others = other_services(count - 1, _NFTABLES_SERVICES, _PODS_OF_SECOND_NODE)
    nftables = in_nftables([*others, _SERVICE], _NODE_PORTS, _SERVICE)
    over_ipv6 = _in_ipv6(_SERVICE)
    nftables += in_nftables([over_ipv6], ipv6_address_for(_NODE_PORTS), over_ipv6)

    others = other_services(count - 1, _IPTABLES_SERVICES, _PODS_OF_SECOND_NODE)
    iptables = in_iptables([*others, _IPTABLES_SERVICE], _IPTABLES_SERVICES, _PODS)
    networks = map(ipv6_address_for, (_IPTABLES_SERVICES, _PODS))
    ip6tables = in_iptables([_in_ipv6(_IPTABLES_SERVICE)], *networks)
    return (
        Ruleset(HOST, nftables),
        Ruleset(HOST, iptables, "iptables", filters_bridges=False),
        Ruleset(HOST, ip6tables, "ip6tables"),
    )


def _in_ipv6(service: Service) -> Service:
    return Service(ipv6_address_for(service.address), tuple(map(ipv6_address_for, service.pods)))


def _rarer_paths(names: Interfaces) -> Reachability:
    """Return the paths that are not measured, of which only some hosts have the later ones."""
    second_uplink, router_for_node = "10.77.2.1", "10.77.2.2"
    client_for_router, router_for_client = "10.77.3.1", "10.77.3.2"
    router_for_far, far, far_by_second_uplink = "10.77.4.1", "10.77.4.2", "10.77.4.3"
    new_pod, gateway_of_new_pod, new_bridged_pod = "10.244.3.2", "10.244.3.1", "10.244.0.4"
    return Reachability(
        nodes=(
            Namespace("router", forwards=True),
            *map(Namespace, ("far", "new-pod", "new-bridged-pod")),
        ),
        links=(
            _link(
                (HOST, names.second_uplink, second_uplink),
                ("router", "eth0", router_for_node),
                _SMALL_MTU,
            ),
            _link(
                ("client", "eth2", client_for_router),
                ("router", "eth1", router_for_client),
                _SMALL_MTU,
            ),
            _link(("router", "eth2", router_for_far), ("far", "eth0", far)),
        ),
        commands=(_ip("far", f"address add {far_by_second_uplink}/24 dev eth0"),),
        routes=(
            IpRoute(HOST, f"{far_by_second_uplink}/32", router_for_node),
            IpRoute("client", "10.77.4.0/24", router_for_client),
            IpRoute("client", "10.77.2.0/24", _NODE),
            IpRoute("router", "default", client_for_router),
            IpRoute("far", "default", router_for_far),
        ),
        paths=(
            TrafficPath("loopback", HOST, HOST, "127.0.0.1"),
            TrafficPath("pod_to_node", "pod1", HOST, _NODE),
            TrafficPath("node_to_pod", HOST, "pod1", _POD1),
            TrafficPath("node_to_service", HOST, "pod3", _SERVICE.address),
            TrafficPath("routed_pods", "pod3", "pod1", _POD1),
            TrafficPath("straight_to_pod", "client", "pod3", _POD3),
            TrafficPath("overlay_in", "node2", "pod1", _POD1, rides_on=("to_node", VXLAN_PORT)),
            TrafficPath("hairpin", "pod3", "pod3", _SERVICE.address),
            # This comes in by the second uplink, and is answered by the first.
            TrafficPath("asymmetric", "router", HOST, second_uplink, source=router_for_far),
            # Each of these has another source at `far`, which would lower its MSS for a known one.
            TrafficPath("small_mtu", HOST, "far", far, ("client", "router"), source=_NODE_PORTS),
            TrafficPath("small_mtu_from_pod", "pod1", "far", far, ("client", "router")),
            TrafficPath("small_uplink", "pod1", "far", far_by_second_uplink),
        ),
        late_links=(
            _link((HOST, "veth-new", gateway_of_new_pod), ("new-pod", "eth0", new_pod)),
            Veth(Port("new-bridged-pod", address=f"{new_bridged_pod}/24"), Port(HOST, "veth-late")),
        ),
        late_commands=(
            _ip(HOST, f"link set veth-late master {names.bridge}"),
            _ip("new-pod", f"route add default via {gateway_of_new_pod}"),
            _ip("new-bridged-pod", f"route add default via {_BRIDGE}"),
        ),
        late_paths=(
            TrafficPath("new_pod", "pod1", "new-pod", new_pod),
            TrafficPath("new_bridged_pod", "pod3", "new-bridged-pod", new_bridged_pod),
        ),
    )


def _link(near: tuple[str, str, str], far: tuple[str, str, str], mtu: int | None = None) -> Veth:
    """Join two ends, each of which is a node, its interface, and its address in a /24."""
    return Veth(
        *(Port(node, name, f"{address}/24", mtu=mtu) for node, name, address in (near, far))
    )


def _ip(node: str, line: str) -> Command:
    return Command(node, ("ip", *line.split()))
