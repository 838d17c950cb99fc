"""IPv6 beside IPv4, in the namespaces and VMs that measured traffic can cross."""

from socket import AF_INET, AF_INET6

from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT

from fabricbench.agent.driver import Driver
from fabricbench.agent.namespace import FORWARDS, IPV6_OFF, MAIN_TABLE, NetworkNamespace
from fabricbench.agent.place import Place
from fabricbench.topology.ipv6 import twin

_LEAST_MTU = 1280
_FORWARDS_IPV6 = "ipv6/conf/all/forwarding"


class Ipv6Driver(Driver):
    def configure(self) -> None:
        for port in (each for each in self.topology.ports if each.address6):
            if (namespace := self.fabric.namespace_of(port)).sysctl(FORWARDS) == "1":
                namespace.set_sysctl(_FORWARDS_IPV6, "1")
        if not self.fabric.target.ipv6:
            return
        for namespace in self.fabric.in_use:
            if namespace.sysctl(IPV6_OFF) is not None:
                self._in_namespace(namespace)
        for name in self.topology.endpoints:
            node, place = self.topology.by_name.get(name), self.fabric.place(name)
            if node and node.has_own_kernel and place.sysctl(IPV6_OFF) is not None:
                self._in_vm(name, place)

    def _in_namespace(self, namespace: NetworkNamespace) -> None:
        """What is really there is mirrored, since a daemon may have made it."""
        netlink, mirrored = namespace.netlink, set()
        if namespace.sysctl(FORWARDS) == "1":
            namespace.set_sysctl(_FORWARDS_IPV6, "1")
        for each in list(netlink.get_addr(family=AF_INET)):
            interface, address = each.get("label"), each.get("address")
            if namespace.mtu(interface) < _LEAST_MTU:
                continue
            namespace.turn_ipv6_on(interface)
            if interface != "lo":
                mirrored.add(index := each["index"])
                own, _, length = twin(f"{address}/{each['prefixlen']}").partition("/")
                netlink.addr("replace", index=index, address=own, prefixlen=int(length))
        for each in list(netlink.get_neighbours(family=AF_INET, state=NUD_PERMANENT)):
            if each["ifindex"] in mirrored:
                entry = {"dst": twin(each.get("dst")), "lladdr": each.get("lladdr")}
                netlink.neigh("replace", ifindex=each["ifindex"], state=NUD_PERMANENT, **entry)
        routes = netlink.get_routes(family=AF_INET, table=MAIN_TABLE)
        # Those on a link come first, as a gateway must be reachable.
        for route in sorted(routes, key=lambda each: each.get("gateway") is not None):
            if route.get("oif") in mirrored and not route.get("prefsrc"):
                way = {"gateway": twin(route.get("gateway"))} if route.get("gateway") else {}
                destination = twin(f"{route.get('dst') or '0.0.0.0'}/{route['dst_len']}")
                netlink.route(
                    "replace", family=AF_INET6, dst=destination, oif=route.get("oif"), **way
                )

    def _in_vm(self, name: str, place: Place) -> None:
        port = self.topology.addressed_port(name)
        if (port.mtu or _LEAST_MTU) < _LEAST_MTU:
            return
        place.turn_ipv6_on("eth0")
        commands = [["address", "add", twin(str(port.address)), "dev", "eth0"]]
        for route in self.topology.routes:
            if route.node == name:
                way = ["via", twin(route.gateway)] if route.gateway else ["dev", "eth0"]
                commands.append(["route", "add", twin(route.destination), *way])
        for command in commands:
            place.spawn(["ip", "-6", *command]).finish(self.fabric.timeout)
