"""Two namespaces joined by OVS bridges in a row."""

from itertools import pairwise

from fabricbench.topology import Link, OvsBridge, Patch, Port, Topology, Veth
from topologies.endpoints import LEFT, RIGHT, between_namespaces

LINKS: dict[str, type[Link]] = {"patch": Patch, "veth": Veth}


def chain(bridges: int, link: str | None = None, offloads: bool = True, idle: int = 0) -> Topology:
    """left ──veth── br1 ──link── br2 ⋯ brN ──veth── right

    `idle` more bridges stand beside the chain, joined to nothing.

    The userspace datapath numbers a port after the digits in its name, and the order in which it
    polls the two ends is worth 20%. So the ends have the same numbers in every chain.
    """
    names = [f"br{number}" for number in range(1, bridges + idle + 1)]
    links: list[Link] = [
        Veth(LEFT, Port(names[0], "end1")),
        Veth(RIGHT, Port(names[bridges - 1], "end2")),
    ]
    for hop, (near, far) in enumerate(pairwise(names[:bridges])):
        ends = Port(near, f"link{200 + 2 * hop}"), Port(far, f"link{201 + 2 * hop}")
        links.append(LINKS[link or ""](*ends))
    name = f"{link}-{bridges}" if bridges > 1 else "one-bridge"
    name += f"+{idle}-idle" if idle else ""
    return between_namespaces(name, [OvsBridge(each) for each in names], links, offloads)
