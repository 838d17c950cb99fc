"""Two namespaces, joined by one of the kernel's tunnels over a veth pair."""

from dataclasses import replace
from typing import get_args

from fabricbench.topology import Link, Port, Topology, Tunnel, TunnelKind, Veth
from topologies.endpoints import LEFT, RIGHT, between_namespaces

KINDS: tuple[TunnelKind, ...] = get_args(TunnelKind)
_UNDERLAY = ("192.0.2.1", "192.0.2.2")


def overlay(kind: TunnelKind) -> Topology:
    """left ══tunnel══ right"""
    inner = [replace(each, interface="tun0") for each in (LEFT, RIGHT)]
    outer = [Port(k.node, address=f"{a}/24") for k, a in zip(inner, _UNDERLAY, strict=True)]
    links: list[Link] = [Tunnel(inner[0], inner[1], kind, *_UNDERLAY), Veth(outer[0], outer[1])]
    return between_namespaces(kind, [], links, offloads=True)
