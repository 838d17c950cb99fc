"""Routes and permanent ARP entries of namespaces. A VM's routes are set with its NIC."""

from pyroute2.netlink.rtnl.ndmsg import states

from fabricbench.agent.driver import Driver


class RouteDriver(Driver):
    def configure(self) -> None:
        for route in self.topology.routes:
            if namespace := self.fabric.namespaces.get(route.node):
                if route.gateway:
                    namespace.netlink.route("add", dst=route.destination, gateway=route.gateway)
                else:
                    index = namespace.index(self.topology.addressed_port(route.node).interface)
                    namespace.netlink.route("add", dst=route.destination, oif=index, scope="link")
        for entry in self.topology.arp_entries:
            namespace = self.fabric.namespaces[entry.namespace]
            namespace.netlink.neigh(
                "add",
                ifindex=namespace.index(entry.interface),
                dst=entry.address,
                lladdr=entry.mac,
                state=states["permanent"],
            )
