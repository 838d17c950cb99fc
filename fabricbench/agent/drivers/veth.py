"""Veth pairs."""

from fabricbench.agent.driver import Driver
from fabricbench.topology import Veth


class VethDriver(Driver):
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
                self.fabric.bring_up(port)
