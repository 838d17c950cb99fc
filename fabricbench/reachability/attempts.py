"""Choose what to try along each path of a topology."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_network
from itertools import product

from fabricbench.model.plan import Plan
from fabricbench.model.reachability import Attempt, Protocol
from fabricbench.model.workloads import FAMILIES, Family
from fabricbench.reachability.rules import Address, Named
from fabricbench.topology import FIRST_PORT, Topology, TrafficPath
from fabricbench.topology.ipv6 import ipv6_address_for
from fabricbench.topology.paths import TRANSPORTS

PROBES_PORTS = (FIRST_PORT, FIRST_PORT + 200)
"""If these two are open, so are the ports between them, on which probes listen."""

_USUAL_NUMBERS: dict[Protocol, tuple[int, ...]] = {
    "tcp": (22, 25, 53, 80, 179, 443, 445, 3306, 6443, 8080, 10250, 30000, 60000, *PROBES_PORTS),
    "udp": (53, 67, 123, 161, 443, 500, 30000, 51820, *PROBES_PORTS),
    "icmp": (0,),
    "proto": (47, 50, 89, 112),  # GRE, ESP, OSPF and VRRP
    "vlan": (100,),
}
_LARGE_OF: dict[Protocol, Protocol] = {"tcp": "transfer", "udp": "fragments"}

_MOST_PORTS_THAT_DIFFER = 200
_MOST_ATTEMPTS_FOR_OTHER_PORTS = 1000
_MOST_SENDERS = 16


@dataclass(frozen=True)
class Choice:
    attempts: list[Attempt]
    ports_not_tried: int


def paths_of(topology: Topology) -> dict[str, TrafficPath]:
    """Return each path that is tried, by its name. The topology has its `reachability` added."""
    assert topology.reachability
    usual = map(topology.path, topology.directions(["forward", "reverse"]))
    return {path.name: path for path in (*usual, *topology.reachability.late_paths)}


def choose_attempts(topology: Topology, named: Named, plan: Plan) -> Choice:
    """Return the usual attempts, and those that the rules and the options call for."""
    assert topology.reachability
    paths = list(paths_of(topology).values())
    has_ipv6 = 6 in plan.families and plan.traffic == "generator"
    most_others = _MOST_ATTEMPTS_FOR_OTHER_PORTS // (len(paths) * len(TRANSPORTS))
    differing = _undeclared_first(named.ports_that_differ, plan)[:_MOST_PORTS_THAT_DIFFER]
    of_rules = [*differing, *named.other_ports[:most_others]]
    numbers = _numbers(topology, paths, of_rules, plan)
    senders = _strangers(topology, named.senders, plan)

    attempts = []
    for path in paths:
        is_late = path in topology.reachability.late_paths
        for ip in FAMILIES if has_ipv6 and not is_late else FAMILIES[:1]:
            sources = [
                str(each) for each in senders if path.is_from_anywhere and each.version == ip
            ]
            for protocol in _protocols(path is paths[0], ip):
                from_where = [""] if protocol == "vlan" else ["", *sources]
                for number, source in product(numbers[protocol], from_where):
                    attempts.append(Attempt(path.name, protocol, number, ip, source))
    left_out = len(named.ports_that_differ) + len(named.other_ports) - len(of_rules)
    return Choice(attempts, left_out)


def large_attempts(open_on_all: Iterable[Attempt], plan: Plan) -> list[Attempt]:
    """Return a long exchange and a large datagram for each path, to a port that is open there."""
    chosen: dict[tuple[str, Protocol, Family], Attempt] = {}
    wanted = {"tcp": plan.target.ports, "udp": plan.target.udp_ports}
    small = [each for each in open_on_all if each.protocol in _LARGE_OF and not each.source]
    for attempt in sorted(small, key=lambda each: (each.number not in wanted[each.protocol], each)):
        large = attempt._replace(protocol=_LARGE_OF[attempt.protocol])
        chosen.setdefault((large.path, large.protocol, large.ip), large)
    return list(chosen.values())


def _protocols(is_first_path: bool, ip: Family) -> Iterator[Protocol]:
    yield from ("icmp", "tcp", "udp")
    if ip == 4:
        yield "vlan"
    # These have no ports, so conntrack would take one path's packet for the reply to another's.
    if is_first_path:
        yield "proto"


def _numbers(
    topology: Topology, paths: Sequence[TrafficPath], of_rules: Sequence[int], plan: Plan
) -> Mapping[Protocol, Collection[int]]:
    numbers = {protocol: set(usual) for protocol, usual in _USUAL_NUMBERS.items()}
    for protocol in TRANSPORTS:
        numbers[protocol].update(of_rules, plan.target.ports_for(protocol))
        for permit in topology.permits:
            numbers[protocol].update(permit.ports_for(protocol))
    numbers["udp"].update(path.rides_on[1] for path in paths if path.rides_on)
    for name in plan.expectations.names:
        if name.protocol and name.numbers:
            numbers[name.protocol].update((name.numbers[0], name.numbers[-1]))
    numbers["proto"] &= set(range(1, 255))
    numbers["vlan"] &= set(range(4095))
    return {protocol: sorted(each) for protocol, each in numbers.items()}


def _undeclared_first(ports: Sequence[int], plan: Plan) -> list[int]:
    """A long list of ports that is declared must not crowd out one port that is not."""
    declared = [name.numbers for name in plan.expectations.names if name.numbers]
    return sorted(ports, key=lambda port: any(port in numbers for numbers in declared))


def _strangers(topology: Topology, senders: Iterable[Address], plan: Plan) -> list[Address]:
    """Return some of those senders that lie outside the fabric's own networks."""
    own = [port.address for port in (*topology.ports, *topology.own_ports.values()) if port.address]
    own += [route.destination for route in topology.routes if route.destination != "default"]
    networks = [ip_network(text, strict=False) for text in (*own, *map(ipv6_address_for, own))]
    strangers = [each for each in senders if not any(each in network for network in networks)]
    return strangers[:_MOST_SENDERS]
