"""Look over a fabric whose traffic is dead, and say what stands out."""

from collections.abc import Iterator

from fabricbench.agent.fabric import LiveFabric
from fabricbench.drivers.firewall import rule_counts
from fabricbench.drivers.interfaces import mtus, qdiscs


def clues(fabric: LiveFabric) -> Iterator[str]:
    topology = fabric.topology
    ends = [fabric.endpoint(node) for node in (topology.sender, topology.receiver)]
    full_size = max(mtus(end.namespace).get(end.interface, 0) for end in ends)
    on_path = {(topology.namespace_of(port), port.interface) for port in topology.ports}
    for name, namespace in fabric.namespaces.items():
        counters = namespace.protocol_counters()
        if bad := counters["Tcp:InCsumErrors"] + counters["Udp:InCsumErrors"]:
            yield (
                f"{name} received {bad} packets with a bad checksum (the userspace datapath "
                "needs userspace-tso-enable, or TX checksum offload off on the endpoints)"
            )
        for interface, mtu in mtus(namespace).items():
            if mtu < full_size and (name, interface) in on_path:
                yield f"{name} {interface} has an MTU of {mtu}, below the endpoints' {full_size}"
        for interface, (kinds, dropped) in qdiscs(namespace).items():
            if dropped:
                yield f"the {kinds} qdisc of {name} {interface} dropped {dropped} packets"
    for name, count in rule_counts(fabric).items():
        if count:
            yield f"{name} holds {count} firewall rules"
