"""OVS bridges in a row join two namespaces."""

from itertools import pairwise

from fabricbench.topology import Link, OvsBridge, Patch, Port, Topology, Veth
from topologies.endpoints import LEFT, RIGHT, between_namespaces

LINKS: dict[str, type[Link]] = {"patch": Patch, "veth": Veth}
_ONE = "one-bridge is two namespaces, left and right, joined by one OVS bridge."
_CHAINS = "patch-N and veth-N are N bridges in a row, linked by patch ports or by veth pairs."


def chain(bridges: int, link: str | None = None, offloads: bool = True) -> Topology:
    """left ──veth── br1 ──link── br2 ⋯ brN ──veth── right"""
    names = [f"br{number}" for number in range(1, bridges + 1)]
    links: list[Link] = [
        Veth(LEFT, Port(names[0], "to-left")),
        Veth(RIGHT, Port(names[-1], "to-right")),
    ]
    for near, far in pairwise(names):
        links.append(LINKS[link or ""](Port(near, f"{near}-{far}"), Port(far, f"{far}-{near}")))
    name = f"{link}-{bridges}" if bridges > 1 else "one-bridge"
    legend = _CHAINS if bridges > 1 else _ONE
    return between_namespaces(name, [*map(OvsBridge, names)], links, offloads, legend)
