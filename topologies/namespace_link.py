"""Two namespaces can be joined in these four ways."""

from dataclasses import replace

from fabricbench.topology import (
    Bridge,
    InternalPort,
    Link,
    LinuxBridge,
    OvsBridge,
    Port,
    Topology,
    Veth,
    Wire,
)
from topologies.endpoints import LEFT, RIGHT, between_namespaces

_LEGEND = "ovs_veth and ovs_internal are an OVS bridge, reached by veth pairs or by internal ports."


def veth(offloads: bool = True) -> Topology:
    """left ──veth── right"""
    return between_namespaces("veth", [], [Veth(LEFT, RIGHT)], offloads)


def linux_bridge(offloads: bool = True) -> Topology:
    """left ──veth── Linux bridge ──veth── right"""
    return _through("linux_bridge", LinuxBridge("br1"), offloads)


def ovs_veth(offloads: bool = True) -> Topology:
    """left ──veth── OVS bridge ──veth── right"""
    return replace(_through("ovs_veth", OvsBridge("br1"), offloads), legend=_LEGEND)


def ovs_internal(offloads: bool = True) -> Topology:
    """left ──internal port── OVS bridge ──internal port── right"""
    ends = [replace(end, interface=f"in-{end.node}") for end in (LEFT, RIGHT)]
    links: list[Link] = [InternalPort(Port("br1", end.interface), end) for end in ends]
    return between_namespaces("ovs_internal", [OvsBridge("br1")], links, offloads, _LEGEND)


def delayed(wiring: Topology, milliseconds: float) -> Topology:
    """Return the wiring with that many milliseconds added to its round trip, half each way."""
    if not milliseconds:
        return wiring
    # An internal port is one device, which delays only what its namespace sends.
    count = 2 if wiring.every(InternalPort) else 1
    slow = [replace(link, wire=Wire(delay_ms=milliseconds / 2)) for link in wiring.links[:count]]
    links = (*slow, *wiring.links[count:])
    return replace(wiring, name=f"{wiring.name}-{milliseconds:g}ms", links=links)


def _through(name: str, bridge: Bridge, offloads: bool) -> Topology:
    links: list[Link] = [Veth(end, Port(bridge.name, f"to-{end.node}")) for end in (LEFT, RIGHT)]
    return between_namespaces(name, [bridge], links, offloads)


WIRINGS = {wiring.__name__: wiring for wiring in (veth, linux_bridge, ovs_veth, ovs_internal)}
