"""One packet of each protocol that the switch parses, and the fields by which rules match it."""

from dataclasses import dataclass

SOURCE_MAC, DESTINATION_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


@dataclass(frozen=True)
class Packet:
    protocol: str
    """What a rule must match before it may name one of `fields`."""
    headers: str
    """What follows the MAC addresses, in the syntax of a datapath's flows or in hexadecimal."""
    fields: dict[str, str]

    @property
    def text(self) -> str:
        """The packet as `netdev-dummy/receive` and `ofproto/trace` take it."""
        return self.sent_by(SOURCE_MAC)

    def sent_by(self, source_mac: str) -> str:
        if self.headers.isalnum():
            return f"{DESTINATION_MAC}{source_mac}{self.headers}".replace(":", "")
        return f"eth(src={source_mac},dst={DESTINATION_MAC}),{self.headers}"


FIELDS_OF_EVERY_PACKET = {
    "eth_src": SOURCE_MAC,
    "eth_dst": DESTINATION_MAC,
    "vlan_tci": "0x1007",
    "vlan_vid": "0x1007",
    "metadata": "5",
    "pkt_mark": "5",
    "reg0": "5",
    "xreg0": "5",
    "xxreg0": "5",
    "conj_id": "5",
    "actset_output": "1",
    "ct_state": "0x21",
    "ct_zone": "5",
    "ct_mark": "5",
    "ct_label": "5",
    "tun_id": "5",
    "tun_src": "172.16.0.2",
    "tun_dst": "172.16.0.1",
    "tun_ipv6_src": "2001:db8:f::2",
    "tun_ipv6_dst": "2001:db8:f::1",
    "tun_flags": "1",
    "tun_gbp_id": "5",
    "tun_gbp_flags": "8",
    "tun_erspan_idx": "5",
    "tun_erspan_ver": "1",
    "tun_erspan_dir": "1",
    "tun_erspan_hwid": "5",
    "tun_gtpu_flags": "0x30",
    "tun_gtpu_msgtype": "255",
    "tun_metadata0": "5",
}

FIELDS_WITHOUT_RULES = frozenset(
    (
        "in_port",
        "in_port_oxm",
        "eth_type",
        "nw_proto",
        "packet_type",  # every pipeline's
        "nsh_mdtype",  # its one other value needs another packet
        "recirc_id",
        "dp_hash",  # only the switch's own rules match these
    )
)

_OF_IP = {"nw_tos": "32", "ip_dscp": "8", "nw_ecn": "1", "nw_ttl": "64", "ip_frag": "no"}
_OF_IPV4 = _OF_IP | {"ip_src": "10.1.0.1", "ip_dst": "10.2.0.2"}
_OF_IPV6 = _OF_IP | {"ipv6_src": "2001:db8:1::1", "ipv6_dst": "2001:db8:2::2", "ipv6_label": "5"}


def ipv4(protocol: int, rest: str = "", fragment: str = "no", to: str = "10.2.0.2") -> str:
    header = f"ipv4(src=10.1.0.1,dst={to},proto={protocol},tos=33,ttl=64,frag={fragment})"
    return ",".join(filter(None, ["eth_type(0x0800)", header, rest]))


def ipv6(protocol: int, rest: str = "", fragment: str = "no", to: str = "2001:db8:2::2") -> str:
    addresses = f"src=2001:db8:1::1,dst={to}"
    header = f"ipv6({addresses},label=5,proto={protocol},tclass=33,hlimit=64,frag={fragment})"
    return ",".join(filter(None, ["eth_type(0x86dd)", header, rest]))


def _ports(protocol: str) -> dict[str, str]:
    return {f"{protocol}_src": "1234", f"{protocol}_dst": "80"}


_TCP = "tcp(src=1234,dst=80),tcp_flags(syn)"
_UDP = "udp(src=1234,dst=80)"
_SCTP = "sctp(src=1234,dst=80)"
_OF_TCP = _ports("tcp") | {"tcp_flags": "0x2"}
_OF_CONNECTION = {"ct_nw_proto": "6", "ct_tp_src": "1234", "ct_tp_dst": "80"}
_SOLICITATION = f"icmpv6(type=135,code=0),nd(target=2001:db8:2::2,sll={SOURCE_MAC})"
_ADVERTISEMENT = f"icmpv6(type=136,code=0),nd(target=2001:db8:1::1,tll={SOURCE_MAC})"
_ARP = f"arp(sip=10.1.0.1,tip=10.2.0.2,op=1,sha={SOURCE_MAC},tha=00:00:00:00:00:00)"
_NSH = f"894f0fc60103000005ff{5:08x}{0:024x}02000000000402000000000388b5"

PACKETS = {
    "tcp": Packet("tcp", ipv4(6, _TCP), _OF_IPV4 | _OF_TCP),
    "udp": Packet("udp", ipv4(17, _UDP), _OF_IPV4 | _ports("udp")),
    "sctp": Packet("sctp", ipv4(132, _SCTP), _OF_IPV4 | _ports("sctp")),
    "icmp": Packet(
        "icmp", ipv4(1, "icmp(type=8,code=0)"), _OF_IPV4 | {"icmp_type": "8", "icmp_code": "0"}
    ),
    "igmp": Packet("ip,nw_proto=2", ipv4(2, to="224.0.0.22"), _OF_IPV4),
    "first_fragment": Packet("ip", ipv4(17, _UDP, "first"), _OF_IPV4 | {"ip_frag": "first"}),
    "later_fragment": Packet("ip", ipv4(17, "", "later"), _OF_IPV4 | {"ip_frag": "later"}),
    "tracked": Packet(
        "tcp,ct_state=+trk+new",
        ipv4(6, _TCP),
        _OF_CONNECTION | {"ct_nw_src": "10.1.0.1", "ct_nw_dst": "10.2.0.2"},
    ),
    "tcp6": Packet("tcp6", ipv6(6, _TCP), _OF_IPV6 | _OF_TCP),
    "udp6": Packet("udp6", ipv6(17, _UDP), _OF_IPV6 | _ports("udp")),
    "sctp6": Packet("sctp6", ipv6(132, _SCTP), _OF_IPV6 | _ports("sctp")),
    "icmp6": Packet(
        "icmp6",
        ipv6(58, "icmpv6(type=128,code=0)"),
        _OF_IPV6 | {"icmpv6_type": "128", "icmpv6_code": "0"},
    ),
    "tracked6": Packet(
        "tcp6,ct_state=+trk+new",
        ipv6(6, _TCP),
        {"ct_ipv6_src": "2001:db8:1::1", "ct_ipv6_dst": "2001:db8:2::2"},
    ),
    "solicitation": Packet(
        "icmp6,icmpv6_type=135,icmpv6_code=0",
        ipv6(58, _SOLICITATION),
        {"nd_target": "2001:db8:2::2", "nd_sll": SOURCE_MAC, "nd_reserved": "0"},
    ),
    "advertisement": Packet(
        "icmp6,icmpv6_type=136,icmpv6_code=0",
        ipv6(58, _ADVERTISEMENT),
        {"nd_target": "2001:db8:1::1", "nd_tll": SOURCE_MAC, "nd_options_type": "2"},
    ),
    "arp": Packet(
        "arp",
        f"eth_type(0x0806),{_ARP}",
        {"arp_op": "1", "arp_spa": "10.1.0.1", "arp_tpa": "10.2.0.2"}
        | {"arp_sha": SOURCE_MAC, "arp_tha": "00:00:00:00:00:00"},
    ),
    "vlan": Packet(
        "dl_vlan=7",
        f"eth_type(0x8100),vlan(vid=7,pcp=3),encap({ipv4(17, _UDP)})",
        {"vlan_pcp": "3"},
    ),
    "mpls": Packet(
        "mpls",
        "eth_type(0x8847),mpls(label=20,tc=3,ttl=64,bos=1)",
        {"mpls_label": "20", "mpls_tc": "3", "mpls_ttl": "64", "mpls_bos": "1"},
    ),
    "nsh": Packet(
        "dl_type=0x894f",
        _NSH,
        {"nsh_flags": "0", "nsh_ttl": "63", "nsh_np": "3"}
        | {"nsh_spi": "5", "nsh_si": "255", "nsh_c1": "5"},
    ),
    "unknown": Packet("dl_type=0x88b5", "eth_type(0x88b5)", {}),
}

KNOWN_FIELDS = FIELDS_WITHOUT_RULES.union(
    FIELDS_OF_EVERY_PACKET, *(packet.fields for packet in PACKETS.values())
)


def udp_from_port(source_port: str) -> str:
    """Return a datagram from that port, which may be `$n`."""
    return PACKETS["udp"].text.replace("src=1234", f"src={source_port}")


def another(value: str) -> str:
    """Return a value of the same field that differs a little."""
    if value in ("no", "first", "later"):
        return "yes"
    if ":" in value or "." in value:
        return f"{value[:-1]}9"
    number = int(value, 0)
    # nw_tos and the flags of VXLAN keep their low bits clear.
    return str(number * 2 if number in (8, 32) else number ^ 1)
