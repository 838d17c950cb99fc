"""Veth pairs, and the addresses, offloads, MTU and queues of every interface."""

import ipaddress
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from pyroute2.ethtool.ioctl import IoctlEthtool

from fabricbench.agent.fabric import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.topology import Bridge, DockerBridge, DockerLink, InternalPort, Port, Veth, Vpp

_OFFLOADS = (
    "tcp-segmentation-offload",
    "generic-segmentation-offload",
    "generic-receive-offload",
    "tx-checksumming",
    "scatter-gather",
)


class InterfaceDriver(Driver):
    def create_links(self) -> None:
        for veth in self.topology.every(Veth):
            self.fabric.namespace_of(veth.a).netlink.link(
                "add",
                kind="veth",
                ifname=veth.a.interface,
                peer={
                    "ifname": veth.b.interface,
                    "net_ns_fd": self.fabric.namespace_of(veth.b).descriptor,
                },
            )
            for port in (veth.a, veth.b):
                self._bring_up(port)

    def configure(self) -> None:
        for internal in self.topology.every(InternalPort):
            self._bring_up(internal.b)
        for bridge in self.topology.every(Bridge):
            if bridge.address and not isinstance(bridge, DockerBridge):
                self._bring_up(Port(bridge.namespace, bridge.name, bridge.address))
        for link in self.topology.every(DockerLink):
            self._bring_up(link.a)

    def _bring_up(self, port: Port) -> None:
        namespace = self.fabric.namespace_of(port)
        index = namespace.index(port.interface)
        if not self.topology.offloads:
            _turn_offloads_off(namespace, port.interface)
        given = {"address": port.mac, "mtu": port.mtu}
        wanted = {name: value for name, value in given.items() if value}
        namespace.netlink.link("set", index=index, state="up", **wanted)
        if port.address and not self.topology.is_a(port.node, Vpp):
            address = ipaddress.IPv4Interface(port.address)
            namespace.netlink.addr(
                "add", index=index, address=str(address.ip), prefixlen=address.network.prefixlen
            )

    def settings(self) -> dict[str, str]:
        found = {}
        for namespace in self.fabric.in_use:
            name = namespace.name
            for interface, mtu in mtus(namespace).items():
                found[f"{name} {interface} MTU"] = str(mtu)
                with _ethtool(namespace, interface) as ethtool:
                    for offload, is_on in ethtool.get_offload_flags().items():
                        found[f"{name} {interface} {offload}"] = "on" if is_on else "off"
            for interface, (kinds, drops) in qdiscs(namespace).items():
                found[f"{name} {interface} qdisc"] = f"{kinds} ({drops} drops)" if drops else kinds
        return found

    def counters(self) -> dict[str, float]:
        rows = [
            line.partition(":")[2].split()
            for namespace in self.fabric.in_use
            for line in namespace.proc_net("dev").splitlines()[2:]
        ]
        return {"interface_drops": sum(int(row[3]) + int(row[11]) for row in rows)}


def mtus(namespace: NetworkNamespace) -> dict[str, int]:
    links = namespace.netlink.get_links()
    return {link.get("ifname"): link.get("mtu") for link in links if link.get("ifname") != "lo"}


def qdiscs(namespace: NetworkNamespace) -> dict[str, tuple[str, int]]:
    """The kinds of qdisc on each interface, and the packets that they have dropped."""
    everything = list(namespace.netlink.get_qdiscs())
    found = {}
    for interface in namespace.interfaces():
        index = namespace.index(interface)
        own = [qdisc for qdisc in everything if qdisc["index"] == index]
        kinds = " + ".join(qdisc.get_attr("TCA_KIND") for qdisc in own) or "none"
        found[interface] = kinds, sum(qdisc.get_attr("TCA_STATS")["drop"] for qdisc in own)
    return found


def _turn_offloads_off(namespace: NetworkNamespace, interface: str) -> None:
    with _ethtool(namespace, interface) as ethtool:
        for offload in _OFFLOADS:
            ethtool.set_offload_flag(offload, 0)


@contextmanager
def _ethtool(namespace: NetworkNamespace, interface: str) -> Iterator[Any]:
    with namespace.entered(), closing(IoctlEthtool(interface)) as ethtool:
        yield ethtool
