"""Routes and neighbours of namespaces. A VM's routes are set with its NIC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from socket import AF_BRIDGE, AF_INET, AF_INET6
from typing import Any

from pyroute2 import IPRoute, NetlinkError
from pyroute2.netlink.rtnl.ndmsg import NTF_MASTER, NUD_NOARP, NUD_PERMANENT

from fabricbench.agent.driver import Driver
from fabricbench.agent.drivers.link_settings import without_random_names
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.evidence import Entry, Listing, Setting
from fabricbench.topology import IpRoute

_LISTINGS: dict[str, list[tuple[str, ...]]] = {
    "routes": [("route", "show", "table", "all")],  # This lists both families.
    "routing rules": [("rule",), ("-6", "rule")],
}
_AGE = re.compile(r" expires -?\d+sec")


class RouteDriver(Driver):
    """Runs each `Command`, adds each `IpRoute` and `ArpEntry`, and reads or flushes those."""

    def configure(self) -> None:
        for command in self.topology.commands:
            self.fabric.run(command)
        for route in self.topology.routes:
            if route.node in self.fabric.namespaces:
                self._add_route(self.fabric.namespaces[route.node], route)
        for entry in self.topology.arp_entries:
            namespace = self.fabric.namespaces[entry.namespace]
            namespace.netlink.neigh(
                "add",
                ifindex=namespace.index(entry.interface),
                dst=entry.address,
                lladdr=entry.mac,
                state=NUD_PERMANENT,
            )

    def make_cold(self) -> None:
        """Forget every learned neighbour, and the MACs that any Linux bridge has learned."""
        for namespace in self.fabric.namespaces_in_use:
            for family in (AF_INET, AF_INET6, AF_BRIDGE):
                for entry in list(namespace.netlink.neigh("dump", family=family)):
                    is_learned = not entry["state"] & (NUD_PERMANENT | NUD_NOARP)
                    if is_learned:
                        _delete_neighbour(namespace.netlink, entry)
        for name, place in self.fabric.places.items():
            if self.topology.by_name[name].has_own_kernel and name in self.topology.endpoints:
                for option in ("-4", "-6"):
                    flush = ["ip", option, "neigh", "flush", "dev", "eth0"]
                    place.spawn(flush).finish(self.fabric.timeout)

    def configuration(self) -> Iterator[Setting]:
        for namespace in self.fabric.namespaces_in_use:
            for title, commands in _LISTINGS.items():
                entries = []
                for arguments in commands:
                    entries += self._list(namespace, arguments)
                yield Listing("route", namespace.name, title, entries)

    def _add_route(self, namespace: NetworkNamespace, route: IpRoute) -> None:
        try:
            if route.gateway:  # It may exist already, since CNI plugins need routes earlier.
                namespace.netlink.route("replace", dst=route.destination, gateway=route.gateway)
            else:
                index = namespace.index(self.topology.addressed_port(route.node).interface)
                namespace.netlink.route("add", dst=route.destination, oif=index, scope="link")
        except NetlinkError as error:
            way = f"{route.destination} via {route.gateway or 'its own link'}"
            raise FabricError(f"{route.node} takes no route to {way}: {error.args[-1]}") from None

    def _list(self, namespace: NetworkNamespace, arguments: tuple[str, ...]) -> list[Entry]:
        """Return the lines that `ip` prints, without ages or the routes of the local table."""
        printed = namespace.output_of([require("ip"), "-oneline", *arguments], self.fabric.timeout)
        lines = _AGE.sub("", without_random_names(printed)).splitlines()
        return [Entry(" ".join(line.split())) for line in lines if " table local " not in line]


def _delete_neighbour(netlink: IPRoute, entry: Any) -> None:
    """Delete an ARP or NDP entry, or a MAC that a bridge has learned."""
    key = {"ifindex": entry["ifindex"], "family": entry["family"]}
    with suppress(NetlinkError):  # The entry has expired meanwhile.
        if entry["family"] != AF_BRIDGE:
            netlink.neigh("del", dst=entry.get("dst"), **key)
        elif entry.get("master"):
            if entry.get("vlan"):
                key["vlan"] = entry.get("vlan")
            netlink.neigh("del", lladdr=entry.get("lladdr"), flags=NTF_MASTER, **key)
