"""Two pods on one node, attached by CNI plugins. A client outside reaches the node's uplink."""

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

_UPLINK, _CLIENT = Port(HOST, "eth0", "192.0.2.1/24"), Port("client", "eth0", "192.0.2.2/24")
_IPAM = {"type": "host-local", "subnet": "10.77.0.0/24"}
_ROUTED = {"ipam": _IPAM | {"routes": [{"dst": "0.0.0.0/0"}]}}
_BRIDGE = {"type": "bridge", "bridge": "cni0", "isGateway": True, **_ROUTED}
_CHAIN: list[dict[str, Any]] = [
    _BRIDGE,
    {"type": "portmap", "capabilities": {"portMappings": True}},
    # In bits, and above any machine's speed. A limit on egress would need the kernel's ifb.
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
PROGRAMS = {_IPAM["type"], *(each["type"] for chain in PLUGINS.values() for each in chain)}
OWN = "own_file"
_HOST_PORTS = 6
_LEGEND = (
    "cni-chain is the plugins bridge, portmap and bandwidth; cni-host_port is the same, reached "
    "from outside the node through a mapped port."
)


def pods(network: str) -> Topology:
    """left ──CNI── network ──CNI── right, with `network` a key of PLUGINS, or OWN"""
    described = {"cniVersion": "0.4.0", "name": "pods", "plugins": PLUGINS.get(network)}
    is_mapped, names = network == "host_port", ("left", "right")
    node, client = (str(each.address).partition("/")[0] for each in (_UPLINK, _CLIENT))
    cni = CniNetwork(
        "cni", None if network == OWN else json.dumps(described), _HOST_PORTS * is_mapped
    )
    inbound = TrafficPath("from_outside", _CLIENT.node, "right", dialled=node)
    return Topology(
        name=f"cni-{network}",
        nodes=(*map(Namespace, (*names, _CLIENT.node)), cni),
        links=(
            *(CniLink(Port(k), Port(cni.name, f"to-{k}")) for k in names),
            Veth(_CLIENT, _UPLINK),
        ),
        sender=_CLIENT.node if is_mapped else "left",
        receiver="right",
        paths=(inbound,) * is_mapped,
        # Without a `master`, macvlan and ipvlan take the interface of the default route.
        routes=(IpRoute(_CLIENT.node, "default", node), IpRoute(HOST, "default", client)),
        legend=_LEGEND * (PLUGINS.get(network) is _CHAIN),
    )
