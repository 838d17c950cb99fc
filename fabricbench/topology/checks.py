"""What can be wrong with a topology."""

import ipaddress
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from fabricbench.topology.base import HOST
from fabricbench.topology.graph import Graph
from fabricbench.topology.parts import Namespace

_DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")


def problems(graph: Graph) -> Iterator[str]:
    yield from _names(graph)
    yield from _ports(graph)
    yield from _parts(graph)


def _names(graph: Graph) -> Iterator[str]:
    names = [HOST, *(node.name for node in graph.nodes)]
    yield from (f"two nodes are called {name!r}" for name in _repeated(names))
    for name in (*names, *(port.interface for port in graph.ports)):
        if not _DEVICE_NAME.fullmatch(name):
            yield f"{name!r} is not a name of 1 to 15 letters, digits, '.', '_' or '-'"
    used = [*graph.endpoints, *graph.counted]
    for group in (graph.ports, graph.routes, graph.bystanders):
        used += [each.node for each in group]
    for placed in (graph.rulesets, graph.arp_entries):
        used += [each.namespace for each in placed]
    for name in (*used, *(node.network_namespace for node in graph.nodes)):
        if name != HOST and name not in graph.by_name:
            yield f"there is no node {name!r}; the nodes are {', '.join(names)}"


def _ports(graph: Graph) -> Iterator[str]:
    devices = [(port.node, port.interface) for port in graph.own_ports.values()]
    devices += [each for link in graph.links for each in link.interfaces(graph.namespace_of)]
    yield from (f"interface {each} is used twice" for each in _repeated(map("/".join, devices)))
    for port in (*graph.ports, *graph.own_ports.values()):
        try:
            ipaddress.IPv4Interface(port.address or 0)
        except ValueError:
            yield f"{port.address!r} is not an IPv4 address such as 10.0.0.1/24"
        try:
            ipaddress.IPv6Interface(port.address6 or 0)
        except ValueError:
            yield f"{port.address6!r} is not an IPv6 address such as 2001:db8::1/64"
        if port.address6 and not (port.node == HOST or graph.is_a(port.node, Namespace)):
            yield f"{port.node} is no namespace, so its ports take no address6"
    for end in graph.endpoints:
        if end not in graph.addressed_ports:
            yield f"endpoint {end!r} has no address"


def _parts(graph: Graph) -> Iterator[str]:
    links_of = defaultdict(list)
    for link in graph.links:
        yield from link.problems(graph.by_name)
        if link.wire and not link.takes_a_wire:
            yield f"{type(link).__name__} {link.b.interface} has no queue, so it takes no wire"
        yield from link.wire.problems() if link.wire else ()
        for port in (link.a, link.b):
            links_of[port.node].append(link)
    for node in graph.nodes:
        yield from node.problems(links_of[node.name])


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
