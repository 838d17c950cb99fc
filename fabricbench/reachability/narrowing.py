"""Narrow a topology to the paths and ports that are open, so that those can be measured."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from fabricbench.model.reachability import Attempt
from fabricbench.model.target import Target
from fabricbench.reachability.attempts import PROBES_PORTS
from fabricbench.topology import Topology
from fabricbench.topology.paths import TRANSPORTS, Permit, Transport

_MOST_PORTS = 16


def measured_directions(topology: Topology) -> list[str]:
    directions = topology.directions(["forward", "reverse"])
    return [each for each in directions if topology.permit(each) or not topology.permits]


def needed_attempts(topology: Topology, target: Target) -> Iterator[Attempt]:
    """Yield what must be open over IPv4, for the topology to be measured as it is."""
    for direction in measured_directions(topology):
        for protocol in TRANSPORTS:
            for port in _wanted_ports(topology, direction, protocol, target):
                yield Attempt(direction, protocol, port)
        if topology.has_rules_to_prove and not (topology.permits or target.ports):
            yield Attempt(direction, "icmp")  # for the traffic check


def narrowed(
    topology: Topology, usable: Set[Attempt], open_on_old: Set[Attempt], target: Target
) -> Topology | None:
    """Return the topology with only the usable paths and ports, or None if no TCP is usable."""
    permits = [_permit(topology, each, usable, target) for each in measured_directions(topology)]
    newly_filtered = {attempt.path for attempt in open_on_old - usable}
    permits = [
        replace(permit, has_only_those=permit.direction in newly_filtered)
        for permit in permits
        if permit.ports
    ]
    kept = {permit.direction for permit in permits}
    if not kept:
        return None
    needed = {attempt for attempt in needed_attempts(topology, target) if attempt.path in kept}
    paths = tuple(path for path in topology.paths if path.name in kept)
    directions = replace(topology, paths=paths).directions(["forward", "reverse"])
    is_all_open = usable >= needed and kept.issuperset(directions) and not kept & newly_filtered
    return replace(
        topology,
        paths=paths,
        permits=topology.permits if is_all_open else tuple(permits),
        # Where rules have to be hit, the traffic check is what hits them.
        has_traffic_check=topology.has_rules_to_prove,
    )


def _wanted_ports(
    topology: Topology, direction: str, protocol: Transport, target: Target
) -> Sequence[int]:
    if target.ports:
        return target.ports_for(protocol)
    permit = topology.permit(direction)
    return permit.ports_for(protocol) if permit else PROBES_PORTS


def _permit(topology: Topology, direction: str, usable: Set[Attempt], target: Target) -> Permit:
    """Permit the wanted ports that are usable. Without --dport, other ports may stand in."""
    ports: dict[Transport, tuple[int, ...]] = {}
    for protocol in TRANSPORTS:
        along = (each for each in usable if each[:2] == (direction, protocol))
        open_ports = sorted(each.number for each in along if each.ip == 4 and not each.source)
        wanted = _wanted_ports(topology, direction, protocol, target)
        chosen = [port for port in wanted if port in open_ports]
        if chosen == list(PROBES_PORTS):
            chosen = list(range(chosen[0], chosen[-1]))
        elif not (target.ports or (chosen and topology.permits)):
            chosen = open_ports
        ports[protocol] = tuple(chosen[:_MOST_PORTS])
    has_ipv6 = all(
        Attempt(direction, protocol, numbers[0], ip=6) in usable
        for protocol, numbers in ports.items()
        if numbers
    )
    return Permit(direction, ports["tcp"], bool(ports["udp"]), has_ipv6, ports["udp"])
