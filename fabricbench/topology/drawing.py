"""The devices that traffic crosses, as data for the report's diagrams."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import pairwise

from fabricbench.topology.base import HOST
from fabricbench.topology.parts import CniNetwork, Namespace
from fabricbench.topology.whole import Topology


@dataclass(frozen=True)
class Hop:
    node: str
    kind: str
    link: str = ""
    """The kind of link that leads here."""
    interfaces: tuple[str, ...] = ()
    """That link's ends, in the order in which traffic crosses them."""


@dataclass(frozen=True)
class Drawing:
    name: str
    paths: dict[str, list[Hop]]
    others: dict[str, int]
    """How many nodes of each kind lie on no path."""
    legend: str = ""


def draw(topology: Topology) -> Drawing:
    paths = {name: hops(topology, name) for name in topology.directions(["forward"])}
    crossed = {hop.node for each in paths.values() for hop in each}
    off_path = (node for node in topology.nodes if node.name not in crossed)
    others = Counter(node.drawn_as(topology.by_name) for node in off_path)
    return Drawing(topology.name, paths, dict(others), topology.legend)


def hops(topology: Topology, direction: str) -> list[Hop]:
    path, steps = topology.path(direction), _steps(topology)
    found = [_hop(topology, path.sender)]
    for start, goal in pairwise((path.sender, *path.through, path.receiver)):
        ways: dict[str, list[Hop]] = {start: []}
        waiting = deque([start])
        while waiting and goal not in ways:
            here = waiting.popleft()
            for step in steps[here]:
                if step.node not in ways:
                    ways[step.node] = [*ways[here], step]
                    waiting.append(step.node)
        found += ways.get(goal, [])
    return found


def _steps(topology: Topology) -> dict[str, list[Hop]]:
    steps = defaultdict(list)

    def join(near: str, far: str, link: str, *interfaces: str) -> None:
        ends = tuple(dict.fromkeys(interfaces))
        steps[near].append(_hop(topology, far, link, ends))
        steps[far].append(_hop(topology, near, link, ends[::-1]))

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
    return steps


def _hop(topology: Topology, node: str, link: str = "", interfaces: tuple[str, ...] = ()) -> Hop:
    kind = topology.by_name.get(node, Namespace(HOST)).drawn_as(topology.by_name)
    return Hop(node, kind, link, interfaces)
