"""Linux bridges."""

import errno
from functools import cached_property, partial

from pyroute2 import NetlinkError

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import MissingPrerequisite, NeedsRoot
from fabricbench.host.programs import require
from fabricbench.topology import LinuxBridge, Port

_BRIDGE_CALLS_IPTABLES = "bridge/bridge-nf-call-iptables"


class LinuxBridgeDriver(Driver):
    def create_nodes(self) -> None:
        for bridge in self.topology.every(LinuxBridge):
            netlink = self.fabric.namespaces[bridge.namespace].netlink
            filtering = {"br_vlan_filtering": 1} if self._vlans_of(bridge.name) else {}
            try:
                netlink.link("add", ifname=bridge.name, kind="bridge", state="up", **filtering)
            except NetlinkError as error:
                if not (filtering and error.code == errno.EOPNOTSUPP):
                    raise
                raise MissingPrerequisite(
                    "this kernel's bridges have no VLANs; a distribution's under --kernel have"
                ) from None

    def attach(self) -> None:
        for port in self.topology.ports:
            if self.topology.is_a(port.node, LinuxBridge):
                namespace = self.fabric.namespace_of(port)
                index, master = namespace.index(port.interface), namespace.index(port.node)
                namespace.netlink.link("set", index=index, master=master, state="up")
                self._join_vlans(namespace, port)

    def _join_vlans(self, namespace: NetworkNamespace, port: Port) -> None:
        """As in OVS, a port without a VLAN is a trunk. Untagged frames are then in VLAN 1."""
        change = partial(namespace.netlink.vlan_filter, index=namespace.index(port.interface))
        if port.vlan:
            change("del", vlan_info={"vid": 1})
            change("add", vlan_info={"vid": port.vlan, "flags": ["pvid", "untagged"]})
        else:
            for vlan in self._vlans_of(port.node) - {1}:
                change("add", vlan_info={"vid": vlan})

    def _vlans_of(self, bridge: str) -> set[int]:
        return {port.vlan for port in self._tagged if port.node == bridge and port.vlan}

    @cached_property
    def _tagged(self) -> list[Port]:
        return [
            k for k in self.topology.ports if k.vlan and self.topology.is_a(k.node, LinuxBridge)
        ]

    def configure(self) -> None:
        self.fabric.bring_up_own_ports(self.topology.every(LinuxBridge))
        for ruleset in self.topology.rulesets:
            if ruleset.language == "iptables":
                namespace = self.fabric.namespaces[ruleset.namespace]
                _filter_bridged_traffic(namespace, self.fabric.timeout)


def _filter_bridged_traffic(namespace: NetworkNamespace, timeout: float) -> None:
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        namespace.spawn([require("modprobe"), "br_netfilter"]).ended_within(timeout)
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        raise NeedsRoot(
            "iptables cannot filter a bridge without br_netfilter: run it with sudo, on a kernel "
            "that has that module"
        )
    namespace.set_sysctl(_BRIDGE_CALLS_IPTABLES, "1")
