"""Linux bridges."""

import errno
from collections import defaultdict
from functools import cached_property

from pyroute2 import NetlinkError

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import MissingPrerequisite, NeedsRoot
from fabricbench.host.programs import require
from fabricbench.topology import LinuxBridge, Port

_BRIDGE_CALLS_IPTABLES = "bridge/bridge-nf-call-iptables"
_DEFAULT_VLAN = 1


class LinuxBridgeDriver(Driver):
    """Builds each `LinuxBridge`, and makes its ports access ports or trunks."""

    def create_nodes(self) -> None:
        for bridge in self.topology.every(LinuxBridge):
            netlink = self.fabric.namespaces[bridge.namespace].netlink
            has_vlans = bool(self._vlans[bridge.name])
            options = {"br_vlan_filtering": 1} if has_vlans else {}
            try:
                netlink.link("add", ifname=bridge.name, kind="bridge", state="up", **options)
            except NetlinkError as error:
                if has_vlans and error.code == errno.EOPNOTSUPP:
                    raise MissingPrerequisite(
                        "this kernel's bridges have no VLANs; a distribution's under --kernel have"
                    ) from None
                raise

    def attach(self) -> None:
        for port in self.topology.ports:
            if self.topology.is_a(port.node, LinuxBridge):
                namespace = self.fabric.namespace_of(port)
                index = namespace.index(port.interface)
                master = namespace.index(port.node)
                namespace.netlink.link("set", index=index, master=master, state="up")
                self._join_vlans(namespace, port)

    def configure(self) -> None:
        self.fabric.bring_up_own_ports(self.topology.every(LinuxBridge))
        for ruleset in self.topology.rulesets:
            if ruleset.needs_br_netfilter:
                namespace = self.fabric.namespaces[ruleset.namespace]
                _filter_bridged_traffic(namespace, self.fabric.timeout)

    def _join_vlans(self, namespace: NetworkNamespace, port: Port) -> None:
        """Make a port an access port of its VLAN, or a trunk if it has none, as OVS does.

        On a trunk, untagged frames are in the default VLAN.
        """
        index = namespace.index(port.interface)
        vlan_filter = namespace.netlink.vlan_filter
        if port.vlan:
            vlan_filter("del", index=index, vlan_info={"vid": _DEFAULT_VLAN})
            access = {"vid": port.vlan, "flags": ["pvid", "untagged"]}
            vlan_filter("add", index=index, vlan_info=access)
        else:
            for vlan in self._vlans[port.node] - {_DEFAULT_VLAN}:
                vlan_filter("add", index=index, vlan_info={"vid": vlan})

    @cached_property
    def _vlans(self) -> dict[str, set[int]]:
        """The VLANs of each node's access ports."""
        vlans = defaultdict(set)
        for port in self.topology.ports:
            if port.vlan:
                vlans[port.node].add(port.vlan)
        return vlans


def _filter_bridged_traffic(namespace: NetworkNamespace, timeout: float) -> None:
    """Send a namespace's bridged traffic through iptables, loading br_netfilter if need be."""
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        namespace.spawn([require("modprobe"), "br_netfilter"]).ended_within(timeout)
    if namespace.sysctl(_BRIDGE_CALLS_IPTABLES) is None:
        raise NeedsRoot(
            "iptables cannot filter a bridge without br_netfilter: run it with sudo, on a kernel "
            "that has that module"
        )
    namespace.set_sysctl(_BRIDGE_CALLS_IPTABLES, "1")
