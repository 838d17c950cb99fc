"""The offloads, MTU, queues and drops of every interface."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers import link_settings
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import Named, Setting

_TROUBLE_COLUMNS = {"RX errors": 2, "RX dropped": 3, "TX errors": 10, "TX dropped": 11}


class InterfaceDriver(Driver):
    def configuration(self) -> Iterator[Setting]:
        for read in (link_settings.offloads, link_settings.links, link_settings.queues):
            for namespace in self.fabric.in_use:
                yield from read(namespace, self.fabric.timeout)

    def statistics(self) -> dict[Named, int]:
        found = {}
        for namespace in self.fabric.in_use:
            for line in namespace.proc_net("dev").splitlines()[2:]:
                interface, _, row = line.strip().rpartition(":")
                name, totals = link_settings.lasting_name(interface), row.split()
                for what, column in _TROUBLE_COLUMNS.items():
                    found[Named(namespace.name, f"{name} {what}")] = int(totals[column])
        return found

    def counters(self) -> dict[str, float]:
        rows = [
            line.partition(":")[2].split()
            for namespace in self.fabric.in_use
            for line in namespace.proc_net("dev").splitlines()[2:]
        ]
        return {"interface_drops": sum(int(row[3]) + int(row[11]) for row in rows)}

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        topology = self.topology
        full_size = max(end.place.mtu(end.interface) for end in ends)
        on_path = {(topology.namespace_of(port), port.interface) for port in topology.ports}
        for namespace in self.fabric.in_use:
            name = namespace.name
            for interface, mtu in _mtus(namespace).items():
                if mtu < full_size and (name, interface) in on_path:
                    below = f"below the endpoints' {full_size}"
                    yield f"{name} {interface} has an MTU of {mtu}, {below}"
            for interface, (kinds, dropped) in _qdiscs(namespace).items():
                if dropped:
                    yield f"the {kinds} qdisc of {name} {interface} dropped {dropped} packets"


def _mtus(namespace: NetworkNamespace) -> dict[str, int]:
    links = namespace.netlink.get_links()
    return {link.get("ifname"): link.get("mtu") for link in links if link.get("ifname") != "lo"}


def _qdiscs(namespace: NetworkNamespace) -> dict[str, tuple[str, int]]:
    """The kinds of qdisc on each interface, and the packets that they have dropped."""
    everything = list(namespace.netlink.get_qdiscs())
    found = {}
    for interface in namespace.interfaces():
        index = namespace.index(interface)
        own = [qdisc for qdisc in everything if qdisc["index"] == index]
        kinds = " + ".join(qdisc.get_attr("TCA_KIND") for qdisc in own) or "none"
        found[interface] = kinds, sum(qdisc.get_attr("TCA_STATS")["drop"] for qdisc in own)
    return found
