"""The rules for services, in the shapes that kube-proxy gives them in nftables and in iptables."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

_MASQUERADE_MARK = "0x4000"
_PORT_OF_OTHER_SERVICES = 80
_FIRST_NODE_PORT = 30001
_SERVICES_PER_NODE_PORT = 10


class Service(NamedTuple):
    """A service has an address of the cluster's, and the addresses of the pods behind it."""

    address: str
    pods: tuple[str, ...]
    port: int | None = None
    """Without a port, every TCP and UDP port leads to the same port of a pod."""
    node_port: int | None = None


def other_services(count: int, addresses: str, pods: str) -> Iterator[Service]:
    """Yield services that nobody calls, each with two pods. Every tenth has a node port."""
    first_address, first_pod = (IPv4Network(network)[256] for network in (addresses, pods))
    for number in range(count):
        of_service = (str(first_pod + 2 * number + offset) for offset in range(2))
        position, remainder = divmod(number, _SERVICES_PER_NODE_PORT)
        node_port = None if remainder else _FIRST_NODE_PORT + position
        address = IPv4Address(first_address + number)
        yield Service(str(address), tuple(of_service), _PORT_OF_OTHER_SERVICES, node_port)


def in_nftables(services: Sequence[Service], node_address: str, behind_it: Service) -> str:
    """Return a table that finds a service in a map, however many there are.

    What comes to another port of `node_address` than a service's own goes to `behind_it`.
    """
    ip, address_type = ("ip6", "ipv6_addr") if ":" in node_address else ("ip", "ipv4_addr")
    by_address, by_node_port, of_all_ports, chains = [], [], [], []
    for number, service in enumerate(services):
        name = f"service-{number}"
        if service.port:
            by_address.append(f"{service.address} . tcp . {service.port} : goto {name}")
        else:
            of_all_ports.append(f"{service.address} : goto {name}")
        if service.node_port:
            by_node_port.append(f"tcp . {service.node_port} : goto external-{number}")
        if service.node_port or service == behind_it:
            chains.append(f"chain external-{number} {{ jump mark-for-masquerade; goto {name}; }}")
        endpoints = [f"endpoint-{number}-{index}" for index in range(len(service.pods))]
        for endpoint, pod in zip(endpoints, service.pods, strict=True):
            hairpin = f"{ip} saddr {pod} jump mark-for-masquerade"
            chains.append(f"chain {endpoint} {{ {hairpin}; dnat to {pod}; }}")
        chains.append(f"chain {name} {{ {_choosing(endpoints, service == behind_it)}; }}")

    def verdict_map(name: str, key: str, elements: Sequence[str]) -> str:
        listed = f"elements = {{ {', '.join(elements)} }};" if elements else ""
        return f"map {name} {{ type {key} : verdict; {listed} }}"

    to_node = f"{ip} daddr {node_address}"
    lines = (
        f"table {ip} fabricbench-proxy {{",
        f"chain mark-for-masquerade {{ meta mark set meta mark | {_MASQUERADE_MARK}; }}",
        *chains,
        verdict_map("service-ips", f"{address_type} . inet_proto . inet_service", by_address),
        verdict_map("service-nodeports", "inet_proto . inet_service", by_node_port),
        verdict_map("whole-services", address_type, of_all_ports),
        "chain services {",
        f"{ip} daddr . meta l4proto . th dport vmap @service-ips",
        f"meta l4proto {{ tcp, udp }} {ip} daddr vmap @whole-services",
        f"{to_node} meta l4proto . th dport vmap @service-nodeports",
        f"{to_node} meta l4proto {{ tcp, udp }} goto external-{services.index(behind_it)}",
        "}",
        "chain nat-prerouting { type nat hook prerouting priority -100; jump services; }",
        "chain nat-output { type nat hook output priority -100; jump services; }",
        "chain nat-postrouting { type nat hook postrouting priority 100;",
        f"meta mark & {_MASQUERADE_MARK} != 0 masquerade fully-random",
        "}",
        "}",
    )
    return "".join(f"{line}\n" for line in lines)


def _choosing(endpoints: Sequence[str], is_called: bool) -> str:
    """Return the rules that go to one of a service's endpoints by chance.

    kube-proxy has a map for that in each service, but Linux walks all of a table's maps to add one.
    So the services that nobody calls have a rule for each endpoint instead.
    """
    if is_called:
        choices = ", ".join(f"{index} : goto {name}" for index, name in enumerate(endpoints))
        return f"numgen random mod {len(endpoints)} vmap {{ {choices} }}"
    chances = zip(range(len(endpoints), 0, -1), endpoints, strict=True)
    return "; ".join(f"numgen random mod {among} 0 goto {name}" for among, name in chances)


def in_iptables(services: Sequence[Service], addresses: str, pods: str) -> str:
    """Return a table that tries one service after the other, and masquerades pods that go out.

    Only a packet to `addresses` walks that list, which would otherwise dilute every other path.
    """
    chains = ["FB-SERVICES", "FB-MARK-MASQ"]
    rules: list[str] = []
    for number, service in enumerate(services):
        name, comment = f"FB-SVC-{number}", f'-m comment --comment "service {number}"'
        chains.append(name)
        ports = [f"tcp --dport {service.port}"] if service.port else ["tcp", "udp"]
        rules += (
            f"FB-SERVICES -d {service.address} -p {port} {comment} -j {name}" for port in ports
        )
        for index, pod in enumerate(service.pods):
            endpoint, pods_left = f"FB-SEP-{number}-{index}", len(service.pods) - index
            chains.append(endpoint)
            by_chance = f"-m statistic --mode random --probability {1 / pods_left}"
            rules += (
                f"{name} {comment} {by_chance if pods_left > 1 else ''} -j {endpoint}",
                f"{endpoint} -s {pod} {comment} -j FB-MARK-MASQ",
                f"{endpoint} {comment} -j DNAT --to-destination {pod}",
            )
    rules += (
        f"FB-MARK-MASQ -j MARK --or-mark {_MASQUERADE_MARK}",
        f"PREROUTING -d {addresses} -j FB-SERVICES",
        f"OUTPUT -d {addresses} -j FB-SERVICES",
        f"POSTROUTING -s {pods} ! -d {pods} -m addrtype --dst-type UNICAST -j MASQUERADE",
    )
    lines = (
        "*nat",
        # Until a command names no chain, `iptables-restore --noflush` searches a list for each.
        "-Z",
        *(f":{chain} - [0:0]" for chain in chains),
        *(f"-A {r}" for r in rules),
        "COMMIT",
    )
    return "".join(f"{line}\n" for line in lines)
