"""Two pods on two OVN chassis talk directly, or through a router, ACLs or a load balancer."""

from ipaddress import IPv4Address, IPv4Interface

from fabricbench.topology import (
    FIRST_PORT,
    Acl,
    IpRoute,
    Link,
    Namespace,
    Node,
    OvnBridge,
    OvnCentral,
    OvnPort,
    OvnTunnel,
    OvsBridge,
    Port,
    Service,
    Topology,
    TrafficPath,
    Veth,
)

PATHS = ("one_chassis", "two_chassis", "router", "acls", "services")
VIP = "10.96.0.1"
_POD_MTU = 1400  # leaves room for Geneve and its option
_LEGEND = (
    "ovn-acls-N is two_chassis through N stateful ACLs; ovn-services-N is the router's path, "
    "through one of N load balancers."
)


def ovn(path: str, size: int = 0, offloads: bool = True) -> Topology:
    """left ──veth── chassis ══Geneve══ chassis ──veth── right

    `size` is the number of ACLs or services, for those paths.
    """
    is_routed = path in ("router", "services")
    pods = {"left": "10.77.1.2/24", "right": "10.77.2.2/24" if is_routed else "10.77.1.3/24"}
    chassis = {"left": 1, "right": 1 if path == "one_chassis" else 2}
    central = OvnCentral(
        "ovn",
        acls=security_group(size) if path == "acls" else (),
        services=_services(size, pods["right"]) if path == "services" else (),
    )
    nodes: list[Node] = [*map(Namespace, pods), central, *_chassis(1), *_chassis(2)]
    links: list[Link] = [pod_port(name, address, chassis[name]) for name, address in pods.items()]
    links.append(OvnTunnel(Port("br-int1", "to-node2"), Port("br-int2", "to-node1")))
    links.append(Veth(Port("br-phy1", "wire"), Port("br-phy2", "wire")))
    routes = []
    if is_routed:
        for name, address in pods.items():
            gateway = IPv4Interface(address).network[1]
            routes.append(IpRoute(name, "default", str(gateway)))
    return Topology(
        name=f"ovn-{path}-{size}" if size else f"ovn-{path}",
        nodes=tuple(nodes),
        links=tuple(links),
        sender="left",
        receiver="right",
        offloads=offloads,
        paths=(TrafficPath("to_service", "left", "right", VIP),) if path == "services" else (),
        routes=tuple(routes),
        legend=_LEGEND if size else "",
    )


def pod_port(name: str, address: str, chassis: int) -> OvnPort:
    """Return a pod's logical port on that chassis, with a MAC that is made from its address."""
    mac = f"02:00:{IPv4Interface(address).ip.packed.hex(':')}"
    in_pod = Port(name, "eth0", address, mac, _POD_MTU)
    return OvnPort(in_pod, Port(f"br-int{chassis}", f"to-{name}", mtu=_POD_MTU))


def security_group(size: int) -> tuple[Acl, ...]:
    """Return `size` ACLs: one admits the probes, one denies the rest, and the others are idle."""
    probes = f"tcp.dst >= {FIRST_PORT} || udp.dst >= {FIRST_PORT} || icmp"
    absent_clients = (
        f"ip4.src == {IPv4Address('172.16.0.0') + index} && tcp.dst == {1 + index % 1000}"
        for index in range(size - 2)
    )
    allowed = [Acl(1001, match, "allow-related") for match in (probes, *absent_clients)]
    return (*allowed, Acl(1000, "ip", "drop"))[:size]


def _services(size: int, receiver: str) -> tuple[Service, ...]:
    """Return `size` load balancers, of which the first leads to the receiver."""
    idle = (
        Service(str(IPv4Address(VIP) + index), ("10.77.2.100", "10.77.2.101"), port=443)
        for index in range(1, size)
    )
    return Service(VIP, (receiver.partition("/")[0],)), *idle


def _chassis(number: int) -> list[Node]:
    name, underlay = f"node{number}", f"192.0.2.{number}"
    return [
        Namespace(name),
        OvsBridge(f"br-phy{number}", f"{underlay}/24", name),
        OvnBridge(f"br-int{number}", namespace=name, underlay=underlay),
    ]
