"""Two namespaces joined by OVS bridges in a row."""

from itertools import pairwise

from fabricbench.topology import Link, OvsBridge, Patch, Port, Topology, Veth
from topologies.endpoints import LEFT, RIGHT, between_namespaces

LINKS: dict[str, type[Link]] = {"patch": Patch, "veth": Veth}
_CHAINS = "patch-N and veth-N are N bridges in a row, linked by patch ports or by veth pairs."
_IDLE = (
    "one-bridge+N-idle is one bridge with N unconnected ones beside it, so that the switch has as "
    "many bridges to poll as in the chain."
)


def chain(bridges: int, link: str | None = None, offloads: bool = True, idle: int = 0) -> Topology:
    """left ──veth── br1 ──link── br2 ⋯ brN ──veth── right

    `idle` more bridges stand beside the chain, joined to nothing.
    """
    names = [f"br{number}" for number in range(1, bridges + idle + 1)]
    links: list[Link] = [
        Veth(LEFT, Port(names[0], "to-left")),
        Veth(RIGHT, Port(names[bridges - 1], "to-right")),
    ]
    for near, far in pairwise(names[:bridges]):
        links.append(LINKS[link or ""](Port(near, f"{near}-{far}"), Port(far, f"{far}-{near}")))
    name = f"{link}-{bridges}" if bridges > 1 else "one-bridge"
    name += f"+{idle}-idle" if idle else ""
    legend = _IDLE if idle else _CHAINS if bridges > 1 else ""
    return between_namespaces(name, [OvsBridge(each) for each in names], links, offloads, legend)
