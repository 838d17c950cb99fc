"""What can be wrong with a topology."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fabricbench.topology import parts
from fabricbench.topology.parts import HOST

if TYPE_CHECKING:
    from fabricbench.topology.whole import Topology

_DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")
_ENDS: dict[type[parts.Link], tuple[type[parts.Node], type[parts.Node], str]] = {
    parts.Patch: (parts.OvsBridge, parts.OvsBridge, "two OVS bridges"),
    parts.Vxlan: (parts.OvsBridge, parts.OvsBridge, "two OVS bridges"),
    parts.DockerLink: (parts.Container, parts.DockerBridge, "a container to Docker's bridge"),
    parts.Tap: (parts.VirtualMachine, parts.Bridge, "a VM to a bridge"),
    parts.VhostUser: (parts.VirtualMachine, parts.Vpp, "a VM to VPP"),
}


def problems(topology: "Topology") -> Iterator[str]:
    yield from _names(topology)
    yield from _ports(topology)
    yield from _links(topology)


def _names(topology: "Topology") -> Iterator[str]:
    names = [HOST, *(node.name for node in topology.nodes)]
    yield from (f"two nodes are called {name!r}" for name in _repeated(names))
    for name in (*names, *(port.interface for port in topology.ports)):
        if not _DEVICE_NAME.fullmatch(name):
            yield f"{name!r} is not a name of 1 to 15 letters, digits, '.', '_' or '-'"
    used = [*topology.endpoints, *topology.counted]
    for group in (topology.ports, topology.routes, topology.bystanders):
        used += [each.node for each in group]
    for placed in (topology.rulesets, topology.arp_entries, topology.every(parts.Bridge)):
        used += [each.namespace for each in placed]
    for name in used:
        if name != HOST and name not in topology.by_name:
            yield f"there is no node {name!r}; the nodes are {', '.join(names)}"


def _ports(topology: "Topology") -> Iterator[str]:
    devices = [f"{bridge.namespace}/{bridge.name}" for bridge in topology.every(parts.Bridge)]
    for link in topology.links:
        ends = [f"{topology.namespace_of(port)}/{port.interface}" for port in (link.a, link.b)]
        devices += set(ends) if isinstance(link, parts.InternalPort) else ends
    yield from (f"interface {device} is used twice" for device in _repeated(devices))
    groups = (topology.ports, topology.every(parts.Bridge))
    for address in (each.address for group in groups for each in group):
        try:
            ipaddress.IPv4Interface(address or 0)
        except ValueError:
            yield f"{address!r} is not an IPv4 address such as 10.0.0.1/24"
    for end in topology.endpoints:
        if end not in topology.addressed_ports:
            yield f"endpoint {end!r} has no address"


def _links(topology: "Topology") -> Iterator[str]:
    for link in topology.links:
        if type(link) in _ENDS:
            near, far, what = _ENDS[type(link)]
            if not (topology.is_a(link.a.node, near) and topology.is_a(link.b.node, far)):
                yield f"{type(link).__name__} {link.b.interface} must join {what}"
        if isinstance(link, parts.InternalPort) and not (
            topology.is_a(link.a.node, parts.OvsBridge) and link.a.interface == link.b.interface
        ):
            yield f"internal port {link.a.interface} needs an OVS bridge and a single name"
    nics = Counter(link.a.node for link in topology.links if type(link) in parts.NICS)
    ports = Counter(port.node for port in topology.ports)
    for machine in topology.every(parts.VirtualMachine):
        if not nics[machine.name] == ports[machine.name] == 1:
            yield f"VM {machine.name} needs one Tap or VhostUser, and no other link"


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
