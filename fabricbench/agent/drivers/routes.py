"""Routes and permanent ARP entries of namespaces. A VM's routes are set with its NIC."""

import re
from collections.abc import Iterator

from pyroute2 import NetlinkError
from pyroute2.netlink.rtnl.ndmsg import states

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.link_settings import lasting_name
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.evidence import Entry, Listing, Setting
from fabricbench.topology import IpRoute

_LISTINGS: dict[str, list[tuple[str, ...]]] = {
    "routes": [("route", "show", "table", "all")],  # of both families
    "routing rules": [("rule",), ("-6", "rule")],
}
_AGE = re.compile(r" expires -?\d+sec")


class RouteDriver(Driver):
    def configure(self) -> None:
        for route in self.topology.routes:
            if namespace := self.fabric.namespaces.get(route.node):
                self._add(namespace, route)
        for entry in self.topology.arp_entries:
            namespace = self.fabric.namespaces[entry.namespace]
            namespace.netlink.neigh(
                "add",
                ifindex=namespace.index(entry.interface),
                dst=entry.address,
                lladdr=entry.mac,
                state=states["permanent"],
            )

    def _add(self, namespace: NetworkNamespace, route: IpRoute) -> None:
        try:
            if route.gateway:  # CNI plugins need some before this step
                namespace.netlink.route("replace", dst=route.destination, gateway=route.gateway)
            else:
                index = namespace.index(self.topology.addressed_port(route.node).interface)
                namespace.netlink.route("add", dst=route.destination, oif=index, scope="link")
        except NetlinkError as error:
            way = f"{route.destination} via {route.gateway or 'its own link'}"
            raise FabricError(f"{route.node} takes no route to {way}: {error.args[-1]}") from None

    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.in_use:
            for name, commands in _LISTINGS.items():
                printed = "".join(
                    namespace.output_of([require("ip"), "-oneline", *words], self.fabric.timeout)
                    for words in commands
                )
                lines = _AGE.sub("", lasting_name(printed)).splitlines()
                entries = [Entry(" ".join(k.split())) for k in lines if " table local " not in k]
                yield Listing("route", namespace.name, name, entries)
