"""The parts of the network stack, by which a function, a counter and a setting are related.

What differs is found without this table. It only names a function's part, and ranks the findings.
"""

import re
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Topic:
    """The texts after the name are regular expressions."""

    name: str
    functions: str = "(?!)"
    counters: str = "(?!)"
    settings: str = "(?!)"
    """It is searched for in a setting's kind, a space, and what differs."""
    traffic: str = "(?!)"
    """That which is likely to feel it."""
    is_broad: bool = False
    """Most slowdowns show here, whatever their cause."""


OTHER_PROGRAMS, REST_OF_KERNEL = "other programs", "the rest of the kernel"
CONNTRACK, OVS_CONNTRACK = "connection tracking", "OVS's connection tracking"
# The particular come before the general.
TOPICS = (
    Topic(
        OVS_CONNTRACK,
        functions=r"_*ovs_ct_|conntrack_|conn_(key|update|lookup|not_found|clean)|tcp_conn_update",
        counters=r"OVS('s)? conntrack",
        settings=r"^flow .*\bct\(",
    ),
    Topic(
        CONNTRACK,
        functions=r"_*nf_(conntrack|ct_|nat|confirm)|ipv[46]_(conntrack|confirm|defrag)"
        r"|_*hash_conntrack|resolve_normal_ct|init_conntrack",
        counters=r"^the conntrack",
        settings=r"^rule .*\b(ct|conntrack|[sd]?nat|masquerade)\b|^flow .*\bct\(|^sysctl .*nf_conn",
        traffic=r"idle_(tcp|udp)|tcp_(many|reconnect)|udp_(new_flows|ports)",
    ),
    Topic("nftables", r"_*nft_|nf_tables", r"NETFILTER|nft_", r"^(rule|chain) "),
    Topic("iptables", r"ip6?t_do_table|xt_|\w+_mt[46]?$", r"NETFILTER|ip6?t_do", r"^rule "),
    Topic("the bridge's netfilter", r"br_nf_", settings=r"bridge.nf"),
    Topic(
        "OVS's slow path",
        functions=r"xlate_|do_xlate|upcall|classifier_|ovs_dp_upcall|handle_packet_upcall"
        r"|handler$|revalidator$",
        counters=r"OVS.*(xlate_actions|upcall|datapath flows)",
        settings=r"^(flow|ovs) ",
    ),
    Topic(
        "OVS's meters", r"ovs_meter|dp_netdev_run_meter", r"(?i)drop_meter|OVS_METER", r"^meter "
    ),
    Topic(
        "checksums",
        functions=r"_*csum_|do_csum|_*skb_checksum|\w*_csum$",
        counters=r"(?i)csum",
        settings=r"checksum|userspace-tso",
    ),
    Topic(
        "segmentation",
        functions=r"skb_segment|_*\w+_gso_segment|\w+_gro_(receive|complete)",
        settings=r"segmentation|scatter|[gt]so_|gro\b|receive-offload|\bmtu\b",
        traffic=r"udp_gso|udp_mtu",
    ),
    Topic(
        "fragments",
        functions=r"ip6?_(do_)?fragment|ip_defrag|inet_frag|ipv6_frag",
        counters=r"Frag|Reasm|FRAG|TOO_BIG",
        settings=r"frag|\bmtu\b",
        traffic=r"udp_(fragments|sizes)|traffic check",
    ),
    Topic(
        "queueing",
        functions=r"_*qdisc_|sch_|(tbf|htb|netem|fq|cake|pfifo|bfifo)_|tcf_|cls_",
        counters=r"QDISC|TC_(IN|E)GRESS",
        settings=r"^qdisc |txqlen|policing|OVS (QoS|Queue)",
        traffic=r"latency_loaded|tcp_(sustained|duplex)",
    ),
    Topic(
        "the queue of a listener",
        counters=r"Listen(Overflows|Drops)|ReqQFull|LISTEN_OVERFLOW",
        settings=r"somaxconn|syn_backlog|syncookies",
    ),
    Topic(
        "the search for a free port",
        functions=r"_*inet6?_(hash_connect|check_established)|tcp_twsk_unique",
        settings=r"port_range|reserved_ports|tcp_(max_)?tw_",
        traffic=r"connect_sustained",
    ),
    Topic(
        "TCP's window",
        counters=r"ZeroWindow|Prune|RcvCollapsed",
        settings=r"tcp_[rw]mem|tcp_window|congestion|init[cr]wnd|notsent",
        traffic=r"tcp at full speed|tcp_(streams|transfers)",
    ),
    Topic(
        "neighbours and caches that expire",
        settings=r"\b(arp|neigh|nd-\w+)\b|arp_|ndisc|ag(e)?ing.time|max-idle|flow-limit",
        traffic=r"first_packet|occasional_",
    ),
    Topic(
        "multicast and broadcast",
        counters=r"Mcast|Bcast",
        settings=r"(?i)[mb]cast|multicast|broadcast|igmp|\b(22[4-9]|23\d|255)\.\d+\.\d+\.\d",
        traffic=r"(multi|broad)cast",
    ),
    Topic("marked packets", settings=r"dscp|ecn|tos\b|dsfield", traffic=r"udp_mark"),
    Topic(OTHER_PROGRAMS, settings=r"^program ", traffic=r"idle_(cpu|memory)|heartbeat|daemon_"),
    Topic("links that never rest", settings=r"^port ", traffic=r"idle_packets"),
    Topic(
        "Open vSwitch",
        functions=r"_*ovs_|do_execute_actions|masked_flow_lookup|dp_netdev|dpcls_|ovs-vswitchd$",
        counters=r"OVS.*drop|^OVS_",
        settings=r"^(flow|ovs) |^port OVS",
        is_broad=True,
    ),
    Topic("the Linux bridge", r"_*br_"),
    Topic("copying", r"_*copy_(user|to_|from_|page)|rep_movs|copy(in|out)$", is_broad=True),
    Topic("packet sockets", r"_*t?packet_", is_broad=True),
    Topic(
        "TCP", r"_*tcp_|_*inet6?_(csk|stream|twsk)|bbr_|cubictcp_", counters=r"^Tcp", is_broad=True
    ),
    Topic("UDP", r"_*udp(v?6|4)?_", counters=r"^Udp", is_broad=True),
    Topic("IP and routing", r"_*ip(v?6|v4)?_|fib6?_|neigh_", r"NoRoute|NOROUTE", r"^route "),
    Topic(
        "the devices",
        r"_*(netif_|dev_|napi_|veth_|tun_)|net_rx_action|process_backlog",
        is_broad=True,
    ),
    Topic("the scheduler", r"_*schedule|try_to_wake_up|finish_task_switch", is_broad=True),
    Topic("polling", r"do_(sys_poll|epoll_wait|select)", is_broad=True),
    Topic(REST_OF_KERNEL, is_broad=True),
)
_FUNCTIONS = [(each.name, re.compile(each.functions)) for each in TOPICS]


@cache
def of_function(name: str) -> str:
    return next((topic for topic, pattern in _FUNCTIONS if pattern.match(name)), "")


def is_broad(topic: str) -> bool:
    return any(each.is_broad for each in TOPICS if each.name == topic)


def of_counter(name: str) -> str:
    return next((each.name for each in TOPICS if re.search(each.counters, name)), "")


def of_setting(description: str) -> list[str]:
    return [each.name for each in TOPICS if re.search(each.settings, description)]


def of_traffic(name: str) -> list[str]:
    return [each.name for each in TOPICS if re.search(each.traffic, name)]
