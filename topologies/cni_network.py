"""CNI plugins attach two pods to one node, whose uplink leads to a client outside."""

import json
from typing import Any

from fabricbench.topology import (
    HOST,
    CniLink,
    CniNetwork,
    IpRoute,
    Namespace,
    Port,
    Topology,
    TrafficPath,
    Veth,
)

_NODE_ADDRESS = "192.0.2.1"
_CLIENT_ADDRESS = "192.0.2.2"
_UPLINK = Port(HOST, "eth0", f"{_NODE_ADDRESS}/24")
_CLIENT = Port("client", "eth0", f"{_CLIENT_ADDRESS}/24")
_IPAM = {"type": "host-local", "subnet": "10.77.0.0/24"}
_ROUTED = {"ipam": _IPAM | {"routes": [{"dst": "0.0.0.0/0"}]}}
_BRIDGE = {"type": "bridge", "bridge": "cni0", "isGateway": True, **_ROUTED}
_CHAIN: list[dict[str, Any]] = [
    _BRIDGE,
    {"type": "portmap", "capabilities": {"portMappings": True}},
    # The rate is in bit/s, and above any machine's. A limit on egress would need the kernel's ifb.
    {"type": "bandwidth", "ingressRate": 400 * 10**9, "ingressBurst": 10**9},
]
PLUGINS: dict[str, list[dict[str, Any]]] = {
    "bridge": [_BRIDGE],
    "ptp": [{"type": "ptp", **_ROUTED}],
    "macvlan": [{"type": "macvlan", "master": _UPLINK.interface, "ipam": _IPAM}],
    "ipvlan": [{"type": "ipvlan", "master": _UPLINK.interface, "ipam": _IPAM}],
    "chain": _CHAIN,
    "host_port": _CHAIN,
}
PROGRAMS = {_IPAM["type"], *(plugin["type"] for chain in PLUGINS.values() for plugin in chain)}
OWN = "own_file"
_HOST_PORTS = 6
_LEGEND = (
    "cni-chain is the plugins bridge, portmap and bandwidth; cni-host_port is the same, reached "
    "from outside the node through a mapped port."
)


def pods(network: str) -> Topology:
    """Join two pods by a network of PLUGINS, or for OWN by the user's own file.

    left ──CNI── network ──CNI── right
    """
    configuration = None
    if network != OWN:
        conflist = {"cniVersion": "0.4.0", "name": "pods", "plugins": PLUGINS.get(network)}
        configuration = json.dumps(conflist)
    is_mapped = network == "host_port"
    cni = CniNetwork("cni", configuration, host_ports=_HOST_PORTS if is_mapped else 0)
    inbound = TrafficPath("from_outside", _CLIENT.node, "right", dialled=_NODE_ADDRESS)
    return Topology(
        name=f"cni-{network}",
        nodes=(Namespace("left"), Namespace("right"), Namespace(_CLIENT.node), cni),
        links=(
            CniLink(Port("left"), Port(cni.name, "to-left")),
            CniLink(Port("right"), Port(cni.name, "to-right")),
            Veth(_CLIENT, _UPLINK),
        ),
        sender=_CLIENT.node if is_mapped else "left",
        receiver="right",
        paths=(inbound,) if is_mapped else (),
        # Without a `master`, macvlan and ipvlan take the interface of the default route.
        routes=(
            IpRoute(_CLIENT.node, "default", _NODE_ADDRESS),
            IpRoute(HOST, "default", _CLIENT_ADDRESS),
        ),
        legend=_LEGEND if PLUGINS.get(network) is _CHAIN else "",
    )
