"""One of the kernel's tunnels joins two namespaces, over a veth pair."""

from dataclasses import replace
from typing import get_args

from fabricbench.topology import Port, Topology, Tunnel, TunnelKind, Veth
from topologies.endpoints import LEFT, RIGHT, between_namespaces

KINDS: tuple[TunnelKind, ...] = get_args(TunnelKind)
_LEFT_UNDERLAY = "192.0.2.1"
_RIGHT_UNDERLAY = "192.0.2.2"


def overlay(kind: TunnelKind) -> Topology:
    """left ══tunnel══ right"""
    left = replace(LEFT, interface="tun0")
    right = replace(RIGHT, interface="tun0")
    tunnel = Tunnel(left, right, kind, _LEFT_UNDERLAY, _RIGHT_UNDERLAY)
    underlay = Veth(
        Port(LEFT.node, address=f"{_LEFT_UNDERLAY}/24"),
        Port(RIGHT.node, address=f"{_RIGHT_UNDERLAY}/24"),
    )
    return between_namespaces(kind, [], [tunnel, underlay], offloads=True)
