"""Routes and permanent ARP entries of namespaces. A VM's routes are set with its NIC."""

from typing import Any

from pyroute2.netlink.rtnl.ndmsg import states

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import MAIN_TABLE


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

    def settings(self) -> dict[str, str]:
        return {
            f"{each.name} routes": "; ".join(
                sorted(map(_words, each.netlink.get_routes(table=MAIN_TABLE)))
            )
            for each in self.fabric.in_use
        }


def _words(route: Any) -> str:
    words = [f"{route.get('dst')}/{route['dst_len']}" if route.get("dst") else "default"]
    words += [f"via {route.get('gateway')}"] if route.get("gateway") else []
    metrics = route.get("metrics") or {"attrs": ()}
    words += [f"{key.removeprefix('RTAX_').lower()} {value}" for key, value in metrics["attrs"]]
    return " ".join(words)
