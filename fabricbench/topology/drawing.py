"""Work out which devices the traffic crosses, as data for the report's diagrams."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import pairwise

from fabricbench.topology.base import HOST
from fabricbench.topology.parts import CniNetwork, Namespace
from fabricbench.topology.whole import Topology


@dataclass(frozen=True)
class Hop:
    """A hop is a node on a path, with the link over which traffic arrives there."""

    node: str
    kind: str
    link: str = ""
    """This is the kind of link that leads here."""
    interfaces: tuple[str, ...] = ()
    """These are that link's ends, in the order in which traffic crosses them."""


@dataclass(frozen=True)
class Drawing:
    """A drawing has the hops of each path through one topology."""

    name: str
    paths: dict[str, list[Hop]]
    others: dict[str, int]
    """This counts, for each kind, the nodes that lie on no path."""
    legend: str = ""


def draw(topology: Topology) -> Drawing:
    paths = {name: hops(topology, name) for name in topology.directions(["forward"])}
    crossed = {hop.node for path in paths.values() for hop in path}
    off_path = (node for node in topology.nodes if node.name not in crossed)
    others = Counter(node.drawn_as(topology.by_name) for node in off_path)
    return Drawing(topology.name, paths, dict(others), topology.legend)


def hops(topology: Topology, direction: str) -> list[Hop]:
    """Return the hops from the sender to the receiver, by way of the nodes that the path names."""
    path = topology.path(direction)
    neighbours = _neighbours(topology)
    crossed = [_hop(topology, path.sender)]
    for start, goal in pairwise((path.sender, *path.through, path.receiver)):
        crossed += _shortest_way(neighbours, start, goal)
    return crossed


def _shortest_way(neighbours: dict[str, list[Hop]], start: str, goal: str) -> list[Hop]:
    """Search breadth first. Return the hops after `start`, or none if the goal is out of reach."""
    way_to: dict[str, list[Hop]] = {start: []}
    waiting = deque([start])
    while waiting and goal not in way_to:
        here = waiting.popleft()
        for hop in neighbours[here]:
            if hop.node not in way_to:
                way_to[hop.node] = [*way_to[here], hop]
                waiting.append(hop.node)
    return way_to.get(goal, [])


def _neighbours(topology: Topology) -> dict[str, list[Hop]]:
    """Return, for each node, the hops that lead one step away from it."""
    neighbours = defaultdict(list)

    def join(near: str, far: str, link: str, *interfaces: str) -> None:
        ends = tuple(dict.fromkeys(interfaces))
        neighbours[near].append(_hop(topology, far, link, ends))
        neighbours[far].append(_hop(topology, near, link, ends[::-1]))

    for link in topology.links:
        kind = ", ".join(filter(None, (link.drawn_as(topology.by_name), str(link.wire or ""))))
        join(link.a.node, link.b.node, kind, link.a.interface, link.b.interface)
    for name, port in topology.own_ports.items():
        if port.address:
            join(port.node, name, "own port", port.interface)
    for node in topology.nodes:
        if isinstance(node, CniNetwork):
            join(HOST, node.name, "route")
        if node.reached_as:
            join(node.reached_as, node.name, "same namespace")
    return neighbours


def _hop(topology: Topology, node: str, link: str = "", interfaces: tuple[str, ...] = ()) -> Hop:
    kind = topology.by_name.get(node, Namespace(HOST)).drawn_as(topology.by_name)
    return Hop(node, kind, link, interfaces)
