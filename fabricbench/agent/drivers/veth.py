"""Veth pairs."""

from fabricbench.agent.driver import Driver
from fabricbench.agent.fabric import LiveFabric
from fabricbench.topology import Port, Veth


class VethDriver(Driver):
    """Builds each `Veth`."""

    def create_links(self) -> None:
        for veth in self.topology.every(Veth):
            add_veth(self.fabric, veth.a, veth.b)


def add_veth(fabric: LiveFabric, a: Port, b: Port) -> None:
    """Make a veth pair with each end in its port's namespace, and bring both ends up."""
    peer = {"ifname": b.interface, "net_ns_fd": fabric.namespace_of(b).descriptor}
    fabric.namespace_of(a).netlink.link("add", kind="veth", ifname=a.interface, peer=peer)
    for port in (a, b):
        fabric.bring_up(port)
