"""A switch that has a row in every table of its database, and traffic that meets each feature."""

from collections.abc import Iterator
from ipaddress import ip_address

from fabricbench.model.scripts import Command, Step
from fabricbench.walks.bridges import bridge, interface, port, receive
from fabricbench.walks.steps import appctl, in_part, ofctl, rule, vsctl
from fabricbench.walks.switch import tunnels
from fabricbench.walks.switch.frames import ICMPV6, IGMP, UDP, Way, udp
from fabricbench.walks.switch.packets import DESTINATION_MAC, PACKETS

_GROUP_MAC = "01:00:5e:01:01:01"
# Nothing listens at these addresses, which are in the script's own namespace.
_SFLOW, _NETFLOW, _IPFIX = (f"'\"127.0.0.1:{number}\"'" for number in (6343, 2055, 4739))


def patches(near: str, far: str) -> list[str]:
    """Return the commands of ovs-vsctl that make two interfaces the ends of a patch."""
    ends = ((near, far), (far, near))
    return [f"set Interface {end} type=patch options:peer={peer}" for end, peer in ends]


def _attached(table: str, settings: str, column: str) -> Step:
    """Add a row to that table, and put it into a column of br0."""
    return vsctl(f"--id=@{table} create {table} {settings}", f"set Bridge br0 {column}=@{table}")


_PARTS: dict[str, tuple[Step, ...]] = {
    "ports": (port(1), port(2), port(3), port(4), interface("inner", "type=internal")),
    # A bond and a plain link join br0 to br1, so that each protocol has a peer.
    "neighbour": (
        bridge("br1"),
        port(5, "br1"),
        vsctl(
            "add-bond br0 bond0 near1 near2 lacp=active bond_mode=balance-tcp",
            "add-bond br1 bond1 far1 far2 lacp=active",
            *patches("near1", "far1"),
            *patches("near2", "far2"),
        ),
        # In OVS 3.1, RSTP deadlocks on a message that comes straight back, so this is no patch.
        interface("near", "type=dummy options:pstream=punix:link.sock"),
        appctl("netdev-dummy/conn-state near"),  # one end must listen before the other is added
        interface("far", "type=dummy options:stream=unix:link.sock", "br1"),
        vsctl(
            "add-bond br0 bond2 p6 p7 bond_mode=balance-slb",
            *(f"set Interface {member} type=dummy" for member in ("p6", "p7")),
        ),
    ),
    "tunnel": (
        *tunnels.UNDERLAY,
        *tunnels.tunnel(20, tunnels.KINDS[0]),
        vsctl("set Port t20 other_config:rstp-enable=false"),
    ),
    "mirror": (
        vsctl("--id=@p4 get Port p4", "--id=@p1 get Port p1"),
        _attached("Mirror", "name=m0 select_src_port=@p1 output_port=@p4", "mirrors"),
    ),
    "sflow": (_attached("sFlow", f"targets={_SFLOW} agent=lo sampling=1 polling=1", "sflow"),),
    "netflow": (_attached("NetFlow", f"targets={_NETFLOW} active_timeout=1", "netflow"),),
    "ipfix": (_attached("IPFIX", f"targets={_IPFIX} sampling=1 cache_max_flows=9", "ipfix"),),
    "lldp": (_attached("AutoAttach", "system_name=a mappings:100=7", "auto_attach"),),
    "table": (_attached("Flow_Table", "name=t0 prefixes=ip_dst,ipv6_dst", "flow_tables:0"),),
    "controller": (
        _attached("Controller", "target='\"tcp:127.0.0.1:6653\"'", "controller"),
        vsctl("set-manager ptcp:6640:127.0.0.1"),
    ),
    "qos": (
        vsctl(
            "--id=@queue create Queue dscp=8 other_config:min-rate=1000",
            "--id=@qos create QoS type=linux-htb queues:1=@queue",
            "set Port p2 qos=@qos",
        ),
    ),
    "zone": (
        vsctl(
            "--id=@dummy create Datapath datapath_version=0",
            "set Open_vSwitch . datapaths:dummy=@dummy",
        ),
        vsctl("add-zone-tp dummy zone=5 udp_first=9 tcp_established=99"),
    ),
    "rules": (
        ofctl("add-meter br0 meter=1,pktps,stats,band=type=drop,rate=1000"),
        ofctl("add-group br0 group_id=1,type=select,bucket=output:2,bucket=output:3"),
        rule("priority=0,actions=normal"),
        rule("in_port=1,tcp,actions=meter:1,set_queue:1,ct(commit,zone=5),group:1,normal"),
        rule("in_port=1,udp,actions=ct(commit,zone=5),controller,normal"),
        rule("in_port=20,actions=output:3"),
        rule("in_port=5,actions=normal", "br1"),
    ),
}


def furniture(*parts: str) -> tuple[Step, ...]:
    return tuple(step for part in parts for step in in_part(part, _PARTS[part]))


FURNITURE = furniture(*_PARTS)
"""The steps that furnish an empty switch."""

TABLES = frozenset(
    (
        "Open_vSwitch",
        "Bridge",
        "Port",
        "Interface",
        "Mirror",
        "sFlow",
        "NetFlow",
        "IPFIX",
        "AutoAttach",
        "Flow_Table",
        "Controller",
        "Manager",
        "QoS",
        "Queue",
        "Datapath",
        "CT_Zone",
        "CT_Timeout_Policy",
    )
)
"""Each of these has a row."""


ROWS = {
    "Bridge": ("br0", "br1"),
    "Port": ("p1", "p2", "bond0", "bond1", "bond2", "near", "far"),
    "Interface": ("p1", "near", "far", "t20"),
}
"""These rows get the features and settings of their table. Any other table has one row."""

# Each script has some features on throughout, so that their own settings have an effect.
_FEATURES = (
    ("Bridge", "stp_enable=true", "mcast_snooping_enable=true"),
    ("Bridge", "rstp_enable=true"),
    ("Bridge", "mcast_snooping_enable=true"),
)
_PROBES = ("Interface", "bfd:enable=true", "cfm_mpid=1", "lldp:enable=true")


def features_on(number: int) -> Iterator[Step]:
    """Yield the steps that turn on one of the sets of features, which exclude one another."""
    for table, *assignments in (_FEATURES[number % len(_FEATURES)], _PROBES):
        for row in ROWS[table]:
            yield Command(("ovs-vsctl", "--", "set", table, row, *assignments))


def multicast_frames() -> Iterator[str]:
    """Yield a report of each version of IGMP and MLD, a query, and a leave."""
    for source, group, protocol, (report, query, leave, newer_report) in (
        ("10.1.0.3", "239.1.1.1", IGMP, (0x16, 0x11, 0x17, 0x22)),
        ("fe80::3", "ff05::1:1", ICMPV6, (131, 130, 132, 143)),
    ):
        way, address = Way(source, group, _GROUP_MAC, "02:00:00:00:00:03"), ip_address(group).packed
        padding = bytes(3 if protocol == IGMP else 7)
        for kind in (report, query, leave):
            yield way.frame(protocol, bytes([kind]) + padding + address)
        one_record = bytes.fromhex("0000000000000104000000")
        yield way.frame(protocol, bytes([newer_report]) + one_record + address)


TRAFFIC: tuple[Step, ...] = (
    *(receive(1, packet.text) for packet in PACKETS.values()),
    *(receive(3, frame) for frame in multicast_frames()),
    receive(1, Way("10.1.0.1", "239.1.1.1", _GROUP_MAC).frame(UDP, udp(9, 9))),
    receive(5, PACKETS["arp"].sent_by(DESTINATION_MAC)),
    receive(6, PACKETS["vlan"].text),
)
