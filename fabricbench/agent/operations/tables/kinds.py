"""Each kind of table in each shape that it can have. Every row becomes one operation.

A shape is many entries in one container, many containers of one entry, many references to one
object, or many entries on one key. Each size is past the kernel's fixed hash table for that kind.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fabricbench.agent.operations.base import Operation
from fabricbench.agent.operations.tables.by_socket import (
    TrackedFlows,
    UdpSockets,
    UdpSocketsOfOnePort,
)
from fabricbench.agent.operations.tables.by_tool import Line, Recipe
from fabricbench.agent.operations.tables.store import (
    ENTRIES,
    ENTRIES6,
    GATEWAY,
    GATEWAY6,
    GATEWAY_MAC,
    OUT,
    OWN_ADDRESS,
    Store,
)


class Table(NamedTuple):
    entries: str
    """What it holds, in the plural."""
    size: int
    store: Callable[[Operation], Store]
    has_packets: bool = True


_VIA, _VIA6 = f"via {GATEWAY} dev {OUT}", f"via {GATEWAY6} dev {OUT}"
_ROUTED = (f"ip route add {ENTRIES} {_VIA}",)
_ROUTED6 = (f"ip route add {ENTRIES6} {_VIA6}",)
_IN_ENTRIES = "172.1"


def _routes(words: str) -> Recipe:
    """Return the recipe of routes that are deleted by the words which added them."""
    adding, deleting = f"ip route add {words}", f"ip route del {words}"
    if GATEWAY6 in words:
        return Recipe(adding, deleting, "ip -6 route show", "fd16:", packet="to6")
    return Recipe(adding, deleting, "ip -4 route show table all", _IN_ENTRIES)


_ROUTING = {
    "routes": Table("routes", 4000, _routes(f"{{ip}} {_VIA}")),
    "routes_ipv6": Table("IPv6 routes", 4000, _routes(f"{{ip6}} {_VIA6}")),
    "route_tables": Table(
        "routing tables of one route", 1000, _routes(f"{{ip}} {_VIA} table {{n}}"), False
    ),
    "route_metrics": Table(
        "routes to one network", 1000, _routes(f"{ENTRIES} {_VIA} metric {{n}}"), False
    ),
    "route_metrics_ipv6": Table(
        "IPv6 routes to one network",
        1000,
        _routes(f"{ENTRIES6} {_VIA6} metric {{n}}"),
        False,
    ),
    "nexthops": Table(
        "next hops of one route each",
        1000,
        Recipe(
            f"ip nexthop add id {{n}} {_VIA}\nroute add {{ip}} nhid {{n}}",
            "ip route del {ip}\nnexthop del id {n}",
            "ip nexthop show",
            "via",
        ),
    ),
    "nexthop_routes": Table(
        "routes through one next hop",
        2000,
        replace(_routes("{ip} nhid 1"), opening=[f"ip nexthop add id 1 {_VIA}"]),
    ),
    "routing_rules": Table(
        "routing rules",
        1000,
        Recipe(
            "ip rule add pref {n} to {ip} lookup 99",
            "ip rule del pref {n}",
            "ip rule show",
            _IN_ENTRIES,
            opening=[f"ip route add {ENTRIES} {_VIA} table 99"],
        ),
    ),
    "neighbours": Table(
        "neighbours",
        4000,
        Recipe(
            # The packet for an entry that is absent leaves an incomplete one behind.
            f"ip neigh replace {{ip}} lladdr {GATEWAY_MAC} dev {OUT}",
            f"ip neigh del {{ip}} dev {OUT}",
            "ip -4 neigh show nud permanent",
            _IN_ENTRIES,
            opening=[f"ip route add {ENTRIES} dev {OUT}"],
        ),
    ),
    "addresses": Table(
        "addresses of one interface",
        1000,
        Recipe(
            f"ip address add {{ip}}/32 dev {OUT}",
            f"ip address del {{ip}}/32 dev {OUT}",
            "ip -4 address show",
            _IN_ENTRIES,
            opening=_ROUTED,
            packet="from",
        ),
    ),
    "addresses_ipv6": Table(
        "IPv6 addresses of one interface",
        500,
        Recipe(
            f"ip address add {{ip6}}/128 dev {OUT} nodad",
            f"ip address del {{ip6}}/128 dev {OUT}",
            "ip -6 address show",
            "fd16:",
            opening=_ROUTED6,
            packet="from6",
        ),
    ),
    "xfrm_policies": Table(
        "IPsec policies",
        1000,
        Recipe(
            "ip xfrm policy add dst {ip}/31 dir out",
            "ip xfrm policy delete dst {ip}/31 dir out",
            "ip xfrm policy list",
            _IN_ENTRIES,
            opening=[*_ROUTED, f"ip xfrm policy add dst {ENTRIES} dir out priority 9 action block"],
            closing=[f"ip xfrm policy delete dst {ENTRIES} dir out"],
        ),
    ),
}

_BRIDGE, _VXLAN = "table-bridge", "table-vxlan"
_WITH_A_VXLAN = (
    f"ip link add name {_VXLAN} up type vxlan id 1 dstport 4790 local {OWN_ADDRESS} nolearning",
)

_LINKS = {
    "links": Table(
        "veth pairs",
        100,
        Recipe(
            "ip link add name pair{n} up group 9 type veth peer name peer{n}",
            "ip link del group 9",
            "ip link show group 9",
            ": pair",
        ),
        False,
    ),
    "namespace_churn": Table(
        "namespaces with a veth pair each",
        20,
        Recipe(
            "ip netns add pod{n}\nlink add name pod{n} up type veth peer name eth0 netns pod{n}",
            "ip netns del pod{n}",
            "ip link show",
            ": pod",
        ),
        False,
    ),
    "bridge_macs": Table(
        "MACs of a bridge",
        4000,
        Recipe(
            f"bridge fdb add {{mac}} dev {OUT} master static",
            f"bridge fdb del {{mac}} dev {OUT} master",
            f"bridge fdb show br {_BRIDGE}",
            "02:fb:00:",
            opening=[
                f"ip link add name {_BRIDGE} up type bridge mcast_snooping 0 vlan_default_pvid 0",
                f"ip link set {OUT} master {_BRIDGE}",
                f"ip link set {OUT} type bridge_slave flood off",
            ],
            closing=[f"ip link del {_BRIDGE}"],
            packet="mac",
            frames_enter=_BRIDGE,
        ),
    ),
    "vxlan_macs": Table(
        "MACs behind a VXLAN",
        32_000,
        Recipe(
            f"bridge fdb add {{mac}} dev {_VXLAN} dst {GATEWAY}",
            # To delete so many one by one would double the time.
            f"ip link del {_VXLAN}\n{_WITH_A_VXLAN[0].partition(' ')[2]}",
            f"bridge fdb show dev {_VXLAN}",
            "02:fb:00:",
            opening=_WITH_A_VXLAN,
            closing=[f"ip link del {_VXLAN}"],
            packet="mac",
            frames_enter=_VXLAN,
        ),
    ),
    "vxlan_peers": Table(
        "peers to which a VXLAN floods",
        1000,
        Recipe(
            f"bridge fdb append 00:00:00:00:00:00 dev {_VXLAN} dst {{ip}}",
            f"bridge fdb del 00:00:00:00:00:00 dev {_VXLAN} dst {{ip}}",
            f"bridge fdb show dev {_VXLAN}",
            _IN_ENTRIES,
            opening=_WITH_A_VXLAN,
            closing=[f"ip link del {_VXLAN}"],
        ),
        False,
    ),
}

_ON_EGRESS = f"dev {OUT} egress"
_DROPPING_THE_REST = (
    *_ROUTED,
    f"tc qdisc add dev {OUT} clsact",
    f"tc filter add {_ON_EGRESS} prio 60000 protocol ip u32 match u32 0 0 action drop",
)


def _filters(place: str, match: str) -> Recipe:
    return Recipe(
        f"tc filter add {_ON_EGRESS} protocol ip {place} {match} action pass",
        f"tc filter del {_ON_EGRESS}",
        f"tc filter show {_ON_EGRESS}",
        "action pass",
        opening=_DROPPING_THE_REST,
    )


_TRAFFIC_CONTROL = {
    "htb_classes": Table(
        "HTB classes",
        1000,
        Recipe(
            f"tc class add dev {OUT} parent 1: classid 1:{{n}} htb rate 10gbit quantum 1500",
            f"tc class del dev {OUT} classid 1:{{n}}",
            f"tc class show dev {OUT}",
            "class htb",
            opening=[
                *_ROUTED,
                f"tc qdisc add dev {OUT} root handle 1: htb default 1",
                f"tc class add dev {OUT} parent 1: classid 1:1 htb rate 10gbit quantum 1500",
                f"tc qdisc add dev {OUT} parent 1:1 pfifo limit 0",
            ],
            packet="priority",
        ),
    ),
    "flower_filters": Table("flower filters", 2000, _filters("prio 1", "flower dst_ip {ip}")),
    "flower_priorities": Table(
        "priorities of one flower filter", 500, _filters("prio {n}", "flower dst_ip {ip}")
    ),
    "u32_filters": Table("u32 filters", 1000, _filters("prio 1", "u32 match ip dst {ip}")),
}

_TABLE = "inet fabricbench_table"


def _nft(adding: str, emptying: str, *opening: Line, mark: str = _IN_ENTRIES) -> Recipe:
    """Return the recipe of a table whose chain `out` drops what no entry accepts.

    `T` stands for the table's name.
    """

    def line(text: str) -> Line:
        return "nft " + text.replace(" T ", f" {_TABLE} ")

    with_an_empty_chain = (
        f"add table {_TABLE}",
        "add chain T out",
        "add chain T leaving { type filter hook postrouting priority 0; }",
        f"add rule T leaving oifname {OUT} jump out",
        f"add rule T leaving oifname {OUT} drop",
    )
    return Recipe(
        line(adding),
        line(emptying),
        f"nft list table {_TABLE}",
        mark,
        opening=[*_ROUTED, *map(line, (*with_an_empty_chain, *opening))],
        closing=[f"nft delete table {_TABLE}"],
    )


def _nft_set(key: str, flags: str, element: str, match: str = "ip daddr") -> Recipe:
    return _nft(
        f"add element T clients {{{{ {element} }}}}",
        # nft itself would take seconds to look up ranges one by one.
        "flush set T clients" if flags else f"delete element T clients {{{{ {element} }}}}",
        f"add set T clients {{ type {key}; {flags} }}",
        f"add rule T out {match} @clients accept",
    )


def _nft_small_sets(flags: str, element: str) -> Recipe:
    return _nft(
        f"add set T set{{n}} {{{{ type ipv4_addr; {flags} elements = {{{{ {element} }}}}; }}}}\n"
        "add rule T out ip daddr @set{n} accept",
        "flush chain T out\ndelete set T set{n}",
    )


_INTERVAL = "flags interval;"
_NFTABLES = {
    "nft_rules": Table(
        "rules of one chain", 2000, _nft("add rule T out ip daddr {ip} accept", "flush chain T out")
    ),
    "nft_chains": Table(
        "chains of one rule behind a map",
        1000,
        _nft(
            "add chain T chain{n}\nadd rule T chain{n} accept\n"
            "add element T chains {{ {ip} : goto chain{n} }}",
            "delete element T chains {{ {ip} }}\nflush chain T chain{n}\ndelete chain T chain{n}",
            "add map T chains { type ipv4_addr : verdict; }",
            "add rule T out ip daddr vmap @chains",
        ),
    ),
    "nft_jumps": Table(
        "jumps to one long chain",
        1000,
        _nft(
            "add rule T out ip daddr {ip} jump long",
            "flush chain T out",
            "add chain T long",
            *500 * ["add rule T long accept"],
        ),
    ),
    "nft_sets": Table("ranges of one set", 4000, _nft_set("ipv4_addr", _INTERVAL, "{ip}/31")),
    "nft_hash_set": Table("addresses of one set", 4000, _nft_set("ipv4_addr", "", "{ip}")),
    "nft_concatenations": Table(
        "ranges of addresses and ports in one set",
        300,  # Linux takes a time to empty it that grows with the square of this.
        _nft_set("ipv4_addr . inet_service", _INTERVAL, "{ip}/31 . 1-99", "ip daddr . udp dport"),
    ),
    "nft_small_sets": Table("sets of one range", 500, _nft_small_sets(_INTERVAL, "{ip}/31")),
    "nft_small_hash_sets": Table("sets of one address", 500, _nft_small_sets("", "{ip}")),
    "nft_set_references": Table(
        "rules that use one set",
        1000,
        _nft(
            "add rule T out ip daddr {ip} udp dport @ports accept",
            "flush chain T out",
            "add set T ports { type inet_service; elements = { 9 }; }",
        ),
    ),
}


def _ipset(kind: str, element: str) -> Recipe:
    dropping_the_rest = f"OUTPUT -o {OUT} -m set ! --match-set clients dst -j DROP"
    return Recipe(
        f"ipset add clients {element}",
        f"ipset del clients {element}",
        "ipset list clients",
        _IN_ENTRIES,
        opening=[*_ROUTED, f"ipset create clients {kind}", f"iptables -A {dropping_the_rest}"],
        closing=[f"iptables -D {dropping_the_rest}", "ipset destroy clients"],
    )


_IPSETS = {
    "ipsets": Table("networks of one ipset", 4000, _ipset("hash:net", "{ip}/31")),
    "ipset_addresses": Table("addresses of one ipset", 4000, _ipset("hash:ip", "{ip}")),
    "small_ipsets": Table(
        "ipsets of one address",
        500,
        Recipe(
            "ipset create set{n} hash:ip\nadd set{n} {ip}",
            "ipset destroy",
            "ipset list",
            _IN_ENTRIES,
        ),
        False,
    ),
}

_SOCKETS = {
    "tracked_flows": Table("tracked UDP flows", 4000, TrackedFlows),
    "udp_sockets": Table("UDP sockets", 2000, UdpSockets),
    "udp_sockets_of_a_port": Table("connected UDP sockets of one port", 500, UdpSocketsOfOnePort),
}

TABLES = _ROUTING | _LINKS | _TRAFFIC_CONTROL | _NFTABLES | _IPSETS | _SOCKETS
