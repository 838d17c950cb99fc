"""Linux bridges."""

from fabricbench.agent.fabric import Driver
from fabricbench.topology import LinuxBridge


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
