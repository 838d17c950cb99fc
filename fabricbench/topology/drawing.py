"""The devices that traffic crosses, as data for the report's diagrams."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import pairwise

from fabricbench.topology import parts
from fabricbench.topology.parts import HOST
from fabricbench.topology.whole import Topology

_KINDS = {
    parts.Namespace: "namespace",
    parts.Container: "container",
    parts.VirtualMachine: "VM",
    parts.Vpp: "VPP",
    parts.LinuxBridge: "Linux bridge",
    parts.OvsBridge: "OVS bridge",
    parts.DockerBridge: "Docker bridge",
    parts.Veth: "veth",
    parts.Patch: "patch",
    parts.InternalPort: "internal port",
    parts.Vxlan: "VXLAN",
    parts.DockerLink: "veth",
    parts.Tap: "tap",
    parts.VhostUser: "vhost-user",
}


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


def draw(topology: Topology) -> Drawing:
    paths = {name: hops(topology, name) for name in topology.directions(["forward"])}
    crossed = {hop.node for each in paths.values() for hop in each}
    others = Counter(_kind(node) for node in topology.nodes if node.name not in crossed)
    return Drawing(topology.name, paths, dict(others))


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
        is_virtualport = isinstance(link, parts.Tap) and topology.is_a(link.b.node, parts.OvsBridge)
        kind = "virtualport" if is_virtualport else _KINDS[type(link)]
        join(link.a.node, link.b.node, kind, link.a.interface, link.b.interface)
    for bridge in topology.every(parts.Bridge):
        if bridge.address:
            join(bridge.namespace, bridge.name, "own port", bridge.name)
    for container in topology.every(parts.Container):
        if container.shares_host:
            join(HOST, container.name, "same namespace")
    return steps


def _hop(topology: Topology, node: str, link: str = "", interfaces: tuple[str, ...] = ()) -> Hop:
    return Hop(node, _kind(topology.by_name.get(node, parts.Namespace(HOST))), link, interfaces)


def _kind(node: parts.Node) -> str:
    return "router" if isinstance(node, parts.Namespace) and node.forwards else _KINDS[type(node)]
