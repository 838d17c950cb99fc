"""The offloads, MTU, queues and drops of every interface."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers import link_settings
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import CounterName, Setting

# These are columns of /proc/net/dev, counted from the one after the interface's name.
_LOSS_COLUMNS = {"RX errors": 2, "RX dropped": 3, "TX errors": 10, "TX dropped": 11}


class InterfaceDriver(Driver):
    """Builds nothing, and reads the settings and counters of the interfaces in use."""

    def configuration(self) -> Iterator[Setting]:
        for read in (link_settings.offloads, link_settings.links, link_settings.queues):
            for namespace in self.fabric.namespaces_in_use:
                yield from read(namespace, self.fabric.timeout)

    def statistics(self) -> dict[CounterName, int]:
        totals = {}
        for namespace in self.fabric.namespaces_in_use:
            for interface, losses in _losses(namespace).items():
                name = link_settings.without_random_names(interface)
                for what, total in losses.items():
                    totals[CounterName(namespace.name, f"{name} {what}", "interface")] = total
        return totals

    def counters(self) -> dict[str, float]:
        drops = 0
        for namespace in self.fabric.namespaces_in_use:
            for losses in _losses(namespace).values():
                drops += losses["RX dropped"] + losses["TX dropped"]
        return {"interface_drops": drops}

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        """Name each port whose MTU is below the endpoints', and each qdisc that drops packets."""
        topology = self.topology
        endpoint_mtu = max(end.place.mtu(end.interface) for end in ends)
        ports = {(topology.namespace_of(port), port.interface) for port in topology.ports}
        for namespace in self.fabric.namespaces_in_use:
            name = namespace.name
            for interface, mtu in _mtus(namespace).items():
                if mtu < endpoint_mtu and (name, interface) in ports:
                    yield (
                        f"{name} {interface} has an MTU of {mtu}, "
                        f"below the endpoints' {endpoint_mtu}"
                    )
            for interface, (kinds, dropped) in _qdisc_drops(namespace).items():
                if dropped:
                    yield f"the {kinds} qdisc of {name} {interface} dropped {dropped} packets"


def _losses(namespace: NetworkNamespace) -> dict[str, dict[str, int]]:
    """Return each interface's counts of errors and drops."""
    losses = {}
    for line in namespace.proc_net("dev").splitlines()[2:]:  # Two lines are headings.
        interface, _, row = line.strip().rpartition(":")
        totals = row.split()
        losses[interface] = {what: int(totals[column]) for what, column in _LOSS_COLUMNS.items()}
    return losses


def _mtus(namespace: NetworkNamespace) -> dict[str, int]:
    """Return the MTU of each interface but the loopback."""
    links = namespace.netlink.get_links()
    return {link.get("ifname"): link.get("mtu") for link in links if link.get("ifname") != "lo"}


def _qdisc_drops(namespace: NetworkNamespace) -> dict[str, tuple[str, int]]:
    """Return the kinds of qdisc on each interface, and how many packets they have dropped."""
    all_qdiscs = list(namespace.netlink.get_qdiscs())
    drops = {}
    for interface in namespace.interfaces():
        index = namespace.index(interface)
        qdiscs = [qdisc for qdisc in all_qdiscs if qdisc["index"] == index]
        kinds = " + ".join(qdisc.get_attr("TCA_KIND") for qdisc in qdiscs) or "none"
        dropped = sum(qdisc.get_attr("TCA_STATS")["drop"] for qdisc in qdiscs)
        drops[interface] = kinds, dropped
    return drops
