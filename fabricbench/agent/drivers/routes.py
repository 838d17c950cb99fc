"""Routes and neighbours of namespaces. A VM's routes are set with its NIC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from socket import AF_BRIDGE, AF_INET, AF_INET6
from typing import Any

from pyroute2 import IPRoute, NetlinkError
from pyroute2.netlink.rtnl.ndmsg import NTF_MASTER, NUD_NOARP, NUD_PERMANENT, states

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

    def make_cold(self) -> None:
        """A Linux bridge's MACs are neighbours too, whoever made that bridge."""
        for netlink in (each.netlink for each in self.fabric.in_use):
            for family in (AF_INET, AF_INET6, AF_BRIDGE):
                for entry in list(netlink.neigh("dump", family=family)):
                    if not entry["state"] & (NUD_PERMANENT | NUD_NOARP):
                        _forget(netlink, entry)
        for name, place in self.fabric.places.items():
            if self.topology.by_name[name].has_own_kernel and name in self.topology.endpoints:
                for option in ("-4", "-6"):
                    flush = ["ip", option, "neigh", "flush", "dev", "eth0"]
                    place.spawn(flush).finish(self.fabric.timeout)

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


def _forget(netlink: IPRoute, entry: Any) -> None:
    where = {"ifindex": entry["ifindex"], "family": entry["family"]}
    with suppress(NetlinkError):  # it has gone by itself
        if entry["family"] != AF_BRIDGE:
            netlink.neigh("del", dst=entry.get("dst"), **where)
        elif entry.get("master"):
            vlan = {"vlan": entry.get("vlan")} if entry.get("vlan") else {}
            netlink.neigh("del", lladdr=entry.get("lladdr"), flags=NTF_MASTER, **vlan, **where)
