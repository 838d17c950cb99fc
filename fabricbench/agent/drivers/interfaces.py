"""The offloads, MTU, queues and drops of every interface."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint


class InterfaceDriver(Driver):
    def settings(self) -> dict[str, str]:
        found = {}
        for namespace in self.fabric.in_use:
            name = namespace.name
            for interface, mtu in _mtus(namespace).items():
                found[f"{name} {interface} MTU"] = str(mtu)
                with namespace.ethtool(interface) as ethtool:
                    for offload, is_on in ethtool.get_offload_flags().items():
                        found[f"{name} {interface} {offload}"] = "on" if is_on else "off"
            for interface, (kinds, drops) in _qdiscs(namespace).items():
                found[f"{name} {interface} qdisc"] = f"{kinds} ({drops} drops)" if drops else kinds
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
