"""Find what is wrong with a topology, before anything is built."""

import ipaddress
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from fabricbench.topology.base import HOST, Port
from fabricbench.topology.graph import Graph
from fabricbench.topology.parts import CniNetwork, DockerBridge, Namespace, OvsBridge, Tap

Name = TypeVar("Name")

DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")
UNICAST_MAC = re.compile(r"(?!(00:){5}00)[0-9a-f][02468ace](:[0-9a-f]{2}){5}", re.IGNORECASE)
_LONGEST_NAME = 200


def problems(graph: Graph) -> Iterator[str]:
    yield from _name_problems(graph)
    yield from _port_problems(graph)
    yield from _part_problems(graph)
    yield from _address_problems(graph)


def _name_problems(graph: Graph) -> Iterator[str]:
    if not 0 < len(graph.name) <= _LONGEST_NAME or not graph.name.isprintable():
        yield f"its name must be 1 to {_LONGEST_NAME} printable characters"
    for path in graph.paths or [graph.path("forward")]:
        if path.sender == path.receiver and not path.dialled:
            yield f"{path.sender} is both sender and receiver, so no packet would cross the fabric"
    node_names = [HOST, *(node.name for node in graph.nodes)]
    for name in _repeated(node_names):
        yield f"two nodes are called {name!r}"
    device_names = []
    for link in graph.links:
        if link.has_devices:
            device_names += [link.a.interface, link.b.interface]
    for name in node_names + device_names:
        if not DEVICE_NAME.fullmatch(name):
            yield f"{name!r} is not a name of 1 to 15 letters, digits, '.', '_' or '-'"
    for name in _nodes_referred_to(graph):
        if name != HOST and name not in graph.by_name:
            yield f"there is no node {name!r}; the nodes are {', '.join(node_names)}"


def _nodes_referred_to(graph: Graph) -> list[str]:
    return [
        *graph.endpoints,
        *graph.counted,
        *(port.node for port in graph.ports),
        *(route.node for route in graph.routes),
        *(bystander.node for bystander in graph.bystanders),
        *(ruleset.namespace for ruleset in graph.rulesets),
        *(entry.namespace for entry in graph.arp_entries),
        *(command.namespace for command in graph.commands),
        *(node.network_namespace for node in graph.nodes),
    ]


def _port_problems(graph: Graph) -> Iterator[str]:
    devices = [(port.node, port.interface) for port in graph.own_ports.values()]
    for link in graph.links:
        devices += link.interfaces(graph.namespace_of)
    for device in _repeated(map("/".join, devices)):
        yield f"interface {device} is used twice"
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
        yield from _link_layer_problems(graph, port)
    for end in graph.endpoints:
        if end not in graph.addressed_ports:
            yield f"endpoint {end!r} has no address"


def _part_problems(graph: Graph) -> Iterator[str]:
    links_of = defaultdict(list)
    for link in graph.links:
        yield from link.problems(graph.by_name)
        if link.wire and not link.takes_a_wire:
            yield f"{type(link).__name__} {link.b.interface} has no queue, so it takes no wire"
        if link.wire:
            yield from link.wire.problems()
        if isinstance(link, Tap) and link.b.number:
            yield f"libvirt adds {link.b.interface} to its bridge, so it takes no number"
        for port in (link.a, link.b):
            links_of[port.node].append(link)
    for node in graph.nodes:
        yield from node.problems(links_of[node.name])


def _link_layer_problems(graph: Graph, port: Port) -> Iterator[str]:
    where = f"{port.node}/{port.interface}"
    if port.mac and not UNICAST_MAC.fullmatch(str(port.mac)):
        yield f"{where}: {port.mac!r} is not a unicast MAC such as 02:00:00:00:00:01"
    for name, value, least, most in (
        ("mtu", port.mtu, 68, 65535),
        ("vlan", port.vlan, 0, 4094),
        ("number", port.number, 1, 65279),
    ):
        if value is not None and not (isinstance(value, int) and least <= value <= most):
            yield f"{where}: {name} must be a whole number from {least} to {most}, not {value!r}"
    node = graph.by_name.get(port.node)
    has_vlans = node and node.is_switch and not isinstance(node, DockerBridge | CniNetwork)
    if port.vlan and not has_vlans:
        yield f"{where}: only a port of a LinuxBridge or an OvsBridge takes a vlan"
    if port.number and not isinstance(node, OvsBridge):
        yield f"{where}: only a port of an OvsBridge takes a number"


def _address_problems(graph: Graph) -> Iterator[str]:
    addresses = [
        *(route.gateway for route in graph.routes),
        *(path.dialled for path in graph.paths),
        *(entry.address for entry in graph.arp_entries),
        *(bystander.address for bystander in graph.bystanders),
    ]
    for address in filter(None, addresses):
        try:
            ipaddress.ip_address(address)
        except ValueError:
            yield f"{address!r} is not an address such as 10.0.0.1"
    for route in graph.routes:
        if route.destination == "default":
            continue
        try:
            ipaddress.ip_network(route.destination)
        except ValueError:
            yield f"a route's {route.destination!r} is no network such as 10.0.0.0/24"
    for node, destination in _repeated((route.node, route.destination) for route in graph.routes):
        yield f"{node} has two routes to {destination}"
    for entry in graph.arp_entries:
        if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", entry.mac, re.IGNORECASE):
            yield f"an ARP entry's {entry.mac!r} is not a MAC such as 02:00:00:00:00:01"


def _repeated(names: Iterable[Name]) -> list[Name]:
    return [name for name, count in Counter(names).items() if count > 1]
