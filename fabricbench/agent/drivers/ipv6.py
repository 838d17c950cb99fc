"""IPv6 beside IPv4, in the namespaces and VMs that measured traffic can cross."""

from socket import AF_INET, AF_INET6

from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS, IPV6_OFF, MAIN_TABLE, NetworkNamespace
from fabricbench.agent.place import Place
from fabricbench.topology.ipv6 import ipv6_address_for

_LEAST_IPV6_MTU = 1280
_FORWARDS_IPV6 = "ipv6/conf/all/forwarding"


class Ipv6Driver(Driver):
    """Gives each IPv4 address, neighbour and route an IPv6 counterpart, if the run uses IPv6."""

    def configure(self) -> None:
        for port in self.topology.ports:
            if port.address6:
                _forward_ipv6_if_router(self.fabric.namespace_of(port))
        if not self.fabric.target.ipv6:
            return
        for namespace in self.fabric.namespaces_in_use:
            if _kernel_has_ipv6(namespace):
                # What is really there is mirrored, since a daemon may have made it.
                _forward_ipv6_if_router(namespace)
                interfaces = _mirror_addresses(namespace)
                _mirror_neighbours(namespace, interfaces)
                _mirror_routes(namespace, interfaces)
        for name in self.topology.endpoints:
            node = self.topology.by_name.get(name)
            place = self.fabric.place(name)
            if node and node.has_own_kernel and _kernel_has_ipv6(place):
                self._mirror_in_vm(name, place)

    def _mirror_in_vm(self, name: str, vm: Place) -> None:
        """Add the counterparts of the address and routes that the topology gives a VM."""
        port = self.topology.addressed_port(name)
        if port.mtu and port.mtu < _LEAST_IPV6_MTU:
            return
        vm.turn_ipv6_on("eth0")
        commands = [["address", "add", ipv6_address_for(str(port.address)), "dev", "eth0"]]
        for route in self.topology.routes:
            if route.node == name:
                next_hop = (
                    ["via", ipv6_address_for(route.gateway)] if route.gateway else ["dev", "eth0"]
                )
                commands.append(["route", "add", ipv6_address_for(route.destination), *next_hop])
        for command in commands:
            vm.spawn(["ip", "-6", *command]).finish(self.fabric.timeout)


def _kernel_has_ipv6(place: Place) -> bool:
    return place.sysctl(IPV6_OFF) is not None


def _forward_ipv6_if_router(namespace: NetworkNamespace) -> None:
    if namespace.sysctl(FORWARDS) == "1":
        namespace.set_sysctl(_FORWARDS_IPV6, "1")


def _mirror_addresses(namespace: NetworkNamespace) -> set[int]:
    """Add each IPv4 address's counterpart, and return the indexes of the interfaces with one."""
    mirrored = set()
    for entry in list(namespace.netlink.get_addr(family=AF_INET)):
        interface = entry.get("label")
        if namespace.mtu(interface) < _LEAST_IPV6_MTU:
            continue
        namespace.turn_ipv6_on(interface)
        if interface == "lo":  # The kernel gives it ::1.
            continue
        address, _, length = ipv6_address_for(
            f"{entry.get('address')}/{entry['prefixlen']}"
        ).partition("/")
        index = entry["index"]
        namespace.netlink.addr("replace", index=index, address=address, prefixlen=int(length))
        mirrored.add(index)
    return mirrored


def _mirror_neighbours(namespace: NetworkNamespace, interfaces: set[int]) -> None:
    """Add the counterpart of each permanent ARP entry on these interfaces."""
    for neighbour in list(namespace.netlink.get_neighbours(family=AF_INET, state=NUD_PERMANENT)):
        if neighbour["ifindex"] in interfaces:
            namespace.netlink.neigh(
                "replace",
                ifindex=neighbour["ifindex"],
                state=NUD_PERMANENT,
                dst=ipv6_address_for(neighbour.get("dst")),
                lladdr=neighbour.get("lladdr"),
            )


def _mirror_routes(namespace: NetworkNamespace, interfaces: set[int]) -> None:
    """Add the counterpart of each route of the main table that leaves by these interfaces."""
    routes = namespace.netlink.get_routes(family=AF_INET, table=MAIN_TABLE)
    # Routes without a gateway come first, since a gateway must be reachable.
    for route in sorted(routes, key=lambda route: route.get("gateway") is not None):
        # A route with a preferred source came with an address, and so has its counterpart.
        if route.get("oif") not in interfaces or route.get("prefsrc"):
            continue
        next_hop = {"oif": route.get("oif")}
        if route.get("gateway"):
            next_hop["gateway"] = ipv6_address_for(route.get("gateway"))
        destination = ipv6_address_for(f"{route.get('dst') or '0.0.0.0'}/{route['dst_len']}")
        namespace.netlink.route("replace", family=AF_INET6, dst=destination, **next_hop)
