"""Linux bridges."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import NeedsRoot
from fabricbench.host.programs import require
from fabricbench.topology import LinuxBridge

_BRIDGE_CALLS_IPTABLES = "bridge/bridge-nf-call-iptables"


class LinuxBridgeDriver(Driver):
    def create_nodes(self) -> None:
        for bridge in self.topology.every(LinuxBridge):
            netlink = self.fabric.namespaces[bridge.namespace].netlink
            netlink.link("add", ifname=bridge.name, kind="bridge", state="up")

    def attach(self) -> None:
        for port in self.topology.ports:
            if self.topology.is_a(port.node, LinuxBridge):
                namespace = self.fabric.namespace_of(port)
                index, master = namespace.index(port.interface), namespace.index(port.node)
                namespace.netlink.link("set", index=index, master=master, state="up")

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
