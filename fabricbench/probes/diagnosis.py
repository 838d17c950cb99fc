"""Look over a fabric whose traffic is dead, and say what stands out."""

from collections.abc import Iterator

from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.place import Endpoint
from fabricbench.drivers.firewall import rule_counts
from fabricbench.drivers.interfaces import mtus, qdiscs


def clues(fabric: LiveFabric, *ends: Endpoint) -> Iterator[str]:
    topology = fabric.topology
    full_size = max(end.place.mtu(end.interface) for end in ends)
    on_path = {(topology.namespace_of(port), port.interface) for port in topology.ports}
    for place in dict.fromkeys(end.place for end in ends):
        counters = place.protocol_counters()
        if bad := counters["Tcp:InCsumErrors"] + counters["Udp:InCsumErrors"]:
            yield (
                f"{place.name} received {bad} packets with a bad checksum (the userspace datapath "
                "needs userspace-tso-enable, or TX checksum offload off on the endpoints)"
            )
    for namespace in fabric.in_use:
        name = namespace.name
        for interface, mtu in mtus(namespace).items():
            if mtu < full_size and (name, interface) in on_path:
                yield f"{name} {interface} has an MTU of {mtu}, below the endpoints' {full_size}"
        for interface, (kinds, dropped) in qdiscs(namespace).items():
            if dropped:
                yield f"the {kinds} qdisc of {name} {interface} dropped {dropped} packets"
    for name, count in rule_counts(fabric).items():
        if count:
            yield f"{name} holds {count} firewall rules"
