"""This busy hypervisor has many rules and ports, conntrack, NAT, a group, a meter and a bond."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from itertools import cycle, islice

from fabricbench.topology import (
    HOST,
    ArpEntry,
    Bond,
    Command,
    Link,
    Namespace,
    OvsBridge,
    Patch,
    Port,
    Reachability,
    Topology,
    TrafficPath,
    Veth,
    Vxlan,
)

LEFT = "10.77.1.2"
RIGHT = "10.77.1.3"
REMOTE = "10.77.1.4"
SERVICE = "10.77.1.100"  # a load balancer in front of RIGHT
FLOATING = "10.77.1.200"  # the address that LEFT has from outside
STAGES = {
    "port security": 10,
    "security group": 11,
    "ACLs": 12,
    "service group": 14,
    "SNAT": 16,
    "meter": 17,
    "tunnel": 18,
    "DNAT": 21,
    "ACLs of what comes in": 25,
}
"""This gives the OpenFlow table of each stage of the pipeline."""
_MACS = {LEFT: "02:00:00:00:00:02", RIGHT: "02:00:00:00:00:03", REMOTE: "02:00:00:00:00:04"}
_UNDERLAY_MTU = 1600
_PORTS_PER_VM = 20  # the others are tunnels, as on a hypervisor in a large cluster
# With balance-tcp, half of all flows would send a datagram's first fragment, which alone has the
# ports, by another member than the rest. The userspace conntrack of recent OVS then holds that
# datagram until the next one comes, so a flow would live or stall by the luck of its source port.
_DOWNLINK = Bond("downlink", ("down1", "down2"), mode="balance-slb")
_LEGEND = "loaded-F-P is a hypervisor's switch with F OpenFlow rules and P ports."


def loaded_switch(flows: int, ports: int, offloads: bool = False) -> Topology:
    """left ──veth── br-int ──patch── br-ex ══bond══ br-tor ──veth── right

    A tunnel from br-int leads to `remote` on another hypervisor. It has a wire of its own:
    the userspace datapath of OVS in early 2024 crashes on a tunnel over such a bond.
    """
    vms = range(ports // _PORTS_PER_VM)
    chassis = tuple(str(IPv4Address("198.18.0.1") + index) for index in range(ports - len(vms)))
    rules = [*_pipeline(), *_rules_of_ports(len(vms), len(chassis))]
    rules += islice(_idle_rules(), max(0, flows - len(rules)))
    integration = OvsBridge(
        "br-int",
        flows="\n".join(rules),
        groups="\n".join(_groups()),
        meters="meter=1,pktps,stats,band=type=drop,rate=10000000",
        idle_tunnels=chassis,
    )
    nodes = (
        *map(Namespace, ("left", "right", "remote", "vms", "peer")),
        integration,
        OvsBridge("br-ex", bonds=(Bond("uplink", ("up1", "up2")),)),
        # In the same switch, a packet's cost would depend on which member is polled first.
        OvsBridge("br-tor", namespace="peer", bonds=(_DOWNLINK,)),
        OvsBridge("br-tun", "192.0.2.1/24"),
        OvsBridge("br-phy", "192.0.2.2/24", "peer"),
        OvsBridge("br-peer", namespace="peer"),
    )
    links: list[Link] = [
        Veth(_end("left", LEFT), Port("br-int", "to-left")),
        Veth(_end("right", RIGHT), Port("br-tor", "to-right")),
        Veth(_end("remote", REMOTE), Port("br-peer", "to-remote")),
        Patch(Port("br-int", "to-ex"), Port("br-ex", "to-int")),
        *(Veth(Port("br-ex", f"up{index}"), Port("br-tor", f"down{index}")) for index in (1, 2)),
        Veth(*(Port(bridge, "wire", mtu=_UNDERLAY_MTU) for bridge in ("br-tun", "br-phy"))),
        Vxlan(Port("br-int", "tunnel"), Port("br-peer", "tunnel"), "192.0.2.1", "192.0.2.2"),
        *(Veth(Port("vms", f"eth{index}"), Port("br-int", f"vm{index}")) for index in vms),
    ]
    # For each node, this says whose MAC answers for each address.
    arp_owners = {
        "left": {SERVICE: RIGHT, RIGHT: RIGHT, REMOTE: REMOTE},
        "right": {FLOATING: LEFT, LEFT: LEFT},
        "remote": {LEFT: LEFT},
    }
    return Topology(
        name=f"loaded-{flows}-{ports}",
        nodes=nodes,
        links=tuple(links),
        sender="left",
        # Traffic during an operation goes here. Across the bond, LACP's timers would set its gaps.
        receiver="remote",
        paths=(
            TrafficPath("outbound", "left", "right", SERVICE),
            TrafficPath("inbound", "right", "left", FLOATING),
            TrafficPath("tunnelled", "left", "remote", REMOTE),
        ),
        offloads=offloads,
        arp_entries=tuple(
            ArpEntry(node, "eth0", address, _MACS[owner])
            for node, entries in arp_owners.items()
            for address, owner in entries.items()
        ),
        reachability=_further_paths(),
        legend=_LEGEND,
    )


def _further_paths() -> Reachability:
    """Return the ways that are not measured: back, past the NAT, and to a port that is added."""
    new_vm, its_mac, forged = "10.77.1.5", "02:00:00:00:00:05", "10.77.1.6"
    of_new_vm = (
        "table=0,priority=9,in_port=to-new,actions=goto_table:23",
        f"table=15,priority=5,ip,nw_dst={new_vm},actions=output:to-new",
    )
    return Reachability(
        nodes=(Namespace("new-vm"),),
        paths=(
            TrafficPath("direct", "left", "right", RIGHT),
            TrafficPath("tunnelled_in", "remote", "left", LEFT),
        ),
        late_links=(Veth(Port("new-vm", "eth0", f"{new_vm}/24", its_mac), Port(HOST, "to-new")),),
        late_commands=(
            Command(HOST, ("ovs-vsctl", "add-port", "br-int", "to-new")),
            Command(HOST, ("ovs-ofctl", "-OOpenFlow13", "add-flows", "br-int"), of_new_vm),
            _knowing("new-vm", LEFT, _MACS[LEFT]),
            _knowing("left", new_vm, its_mac),
            Command("left", ("ip", "address", "add", f"{forged}/32", "dev", "lo")),
            _knowing("remote", forged, _MACS[LEFT]),
        ),
        late_paths=(
            TrafficPath("new_port", "left", "new-vm", new_vm),
            # Port security closes this one.
            TrafficPath("forged_source", "left", "remote", REMOTE, source=forged),
        ),
    )


def _knowing(node: str, address: str, mac: str) -> Command:
    return Command(node, ("ip", "neigh", "add", address, "lladdr", mac, "dev", "eth0"))


def _end(name: str, address: str) -> Port:
    return Port(name, "eth0", f"{address}/24", _MACS[address])


def _families() -> Iterator[tuple[str, str, dict[str, str]]]:
    """Yield, for IPv4 and IPv6, the protocol, its fields' prefix, and its form of each address."""
    ipv4 = (LEFT, RIGHT, REMOTE, SERVICE, FLOATING)
    yield "ip", "nw", {address: address for address in ipv4}
    prefix = IPv6Address("fdfb::")
    yield "ipv6", "ipv6", {address: str(prefix + int(IPv4Address(address))) for address in ipv4}


def _groups() -> Iterator[str]:
    """Yield the service's select group for each IP version. Both buckets lead to RIGHT."""
    for number, (_, _, addresses) in enumerate(_families(), 1):
        bucket = f"bucket=actions=ct(commit,zone=2,nat(dst={addresses[RIGHT]}),table=15)"
        yield f"group_id={number},type=select,selection_method=dp_hash,{bucket},{bucket}"


def _pipeline() -> Iterator[str]:
    """Yield the rules that the traffic passes.

    Conntrack zone 1 is the security group's, 2 the service's, and 3 the floating address's.
    A new outbound connection is recirculated six times, which is the userspace datapath's most.
    """
    yield "table=0,priority=9,in_port=to-left,actions=goto_table:10"
    yield "table=0,priority=9,in_port=to-ex,actions=goto_table:20"
    yield "table=0,priority=9,in_port=tunnel,actions=goto_table:23"
    yield "table=17,actions=meter:1,output:to-ex"
    yield "table=18,actions=output:tunnel"
    yield "table=26,actions=output:to-left"
    for table, following in ((11, 13), (13, 15), (14, 15), (21, 22), (24, 26)):
        yield f"table={table},priority=1,actions=goto_table:{following}"
    for group, (ip, nw, addresses) in enumerate(_families(), 1):
        new = f"{ip},ct_state=+trk+new"
        from_left = f"{ip},dl_src={_MACS[LEFT]},{nw}_src={addresses[LEFT]}"
        to_floating = f"{new},{nw}_dst={addresses[FLOATING]}"
        outbound = (
            (10, 5, from_left, "ct(zone=1,table=11)"),
            (11, 5, new, "goto_table:12"),
            (12, 1, ip, "ct(commit,zone=1),goto_table:13"),
            (13, 5, f"{ip},{nw}_dst={addresses[SERVICE]}", "ct(zone=2,nat,table=14)"),
            (14, 5, new, f"group:{group}"),
            (15, 5, f"{ip},{nw}_dst={addresses[REMOTE]}", "goto_table:18"),
            (15, 1, ip, "goto_table:16"),
            (16, 5, ip, f"ct(commit,zone=3,nat(src={addresses[FLOATING]}),table=17)"),
        )
        inbound = (
            (20, 5, ip, "ct(zone=3,nat,table=21)"),
            (21, 6, to_floating, f"ct(commit,zone=3,nat(dst={addresses[LEFT]}),table=22)"),
            (21, 5, new, "ct(commit,zone=3),goto_table:22"),
            (22, 5, ip, "ct(zone=2,nat,table=23)"),
            (23, 5, ip, "ct(zone=1,table=24)"),
            (24, 5, new, "goto_table:25"),
            (25, 1, ip, "ct(commit,zone=1),goto_table:26"),
        )
        for table, priority, match, actions in (*outbound, *inbound):
            yield f"table={table},priority={priority},{match},actions={actions}"


def _rules_of_ports(vms: int, tunnels: int) -> Iterator[str]:
    for number in range(vms):
        yield f"table=0,priority=9,in_port=vm{number},actions=goto_table:10"
    for number in range(tunnels):
        yield f"table=0,priority=9,in_port=br-int-{number},actions=goto_table:23"


def _idle_rules() -> Iterator[str]:
    """Yield other tenants' rules without end. None of them matches our traffic."""
    # Each of 768 rules in a row differs in its table (3), its IP version (2), the length of its
    # prefix (16) or the mask of its port (8). So each table has 128 masks of each IP version.
    for number, table in enumerate(cycle((10, 12, 25))):
        is_ipv6 = (number // 3) % 2 == 1
        extra_prefix_bits = (number // 6) % 16
        free_port_bits = (number // 96) % 8
        network = (number // 768) << 16
        if is_ipv6:
            source = (
                f"tcp6,ipv6_src={IPv6Address('2001:db8::') + network}/{113 + extra_prefix_bits}"
            )
        else:
            source = f"tcp,nw_src={IPv4Address('16.0.0.0') + network}/{17 + extra_prefix_bits}"
        port_mask = (0xFFFF << free_port_bits) & 0xFFFF
        match = f"{source},tp_dst=512/{port_mask:#x}"
        yield f"table={table},priority={100 + number % 768},{match},actions=drop"
