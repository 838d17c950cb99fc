"""Two OVN chassis, joined by Geneve, and two pods with more or less between them."""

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
    gateways = {name: str(IPv4Interface(address).network[1]) for name, address in pods.items()}
    return Topology(
        name=f"ovn-{path}-{size}" if size else f"ovn-{path}",
        nodes=tuple(nodes),
        links=tuple(links),
        sender="left",
        receiver="right",
        offloads=offloads,
        paths=(TrafficPath("to_service", "left", "right", VIP),) * (path == "services"),
        routes=tuple(IpRoute(k, "default", via) for k, via in gateways.items() if is_routed),
        legend=_LEGEND * bool(size),
    )


def pod_port(name: str, address: str, chassis: int) -> OvnPort:
    mac = f"02:00:{IPv4Interface(address).ip.packed.hex(':')}"
    own = Port(name, "eth0", address, mac, _POD_MTU)
    return OvnPort(own, Port(f"br-int{chassis}", f"to-{name}", mtu=_POD_MTU))


def security_group(size: int) -> tuple[Acl, ...]:
    """The probes get in and all else is denied. The other ACLs each admit one absent client."""
    probes = f"tcp.dst >= {FIRST_PORT} || udp.dst >= {FIRST_PORT} || icmp"
    others = (
        f"ip4.src == {IPv4Address('172.16.0.0') + n} && tcp.dst == {1 + n % 1000}"
        for n in range(size - 2)
    )
    allowed = [Acl(1001, each, "allow-related") for each in (probes, *others)]
    return (*allowed, Acl(1000, "ip", "drop"))[:size]


def _services(size: int, receiver: str) -> tuple[Service, ...]:
    idle = (
        Service(str(IPv4Address(VIP) + n), ("10.77.2.100", "10.77.2.101"), port=443)
        for n in range(1, size)
    )
    return Service(VIP, (receiver.partition("/")[0],)), *idle


def _chassis(number: int) -> list[Node]:
    name, underlay = f"node{number}", f"192.0.2.{number}"
    return [
        Namespace(name),
        OvsBridge(f"br-phy{number}", f"{underlay}/24", name),
        OvnBridge(f"br-int{number}", namespace=name, underlay=underlay),
    ]
