"""Linux bridges."""

from fabricbench.agent.fabric import Driver
from fabricbench.topology import LinuxBridge


class LinuxBridgeDriver(Driver):
    def create_nodes(self) -> None:
        for bridge in self.topology.every(LinuxBridge):
            self.fabric.host.netlink.link("add", ifname=bridge.name, kind="bridge", state="up")

    def attach(self) -> None:
        host = self.fabric.host
        bridges = {bridge.name for bridge in self.topology.every(LinuxBridge)}
        for port in self.topology.ports:
            if port.node in bridges:
                host.netlink.link(
                    "set", index=host.index(port.interface), master=host.index(port.node)
                )
