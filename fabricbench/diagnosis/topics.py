"""Relate functions, counters, settings and traffic to the parts of the network stack.

What differs between the sides is found without this table. It only names the part to which a
function belongs, and lets the ranking see which findings agree. Its patterns are matched with the
names that the kernel, OVS and their tools use, and never with the words of a report. A metric's
declaration says which part it feels.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from fabricbench.model import evidence
from fabricbench.model.causes import (
    ChangedOrder,
    ChangedSetting,
    ChangedValue,
    DropSite,
    Sent,
    TrafficCheck,
)
from fabricbench.model.evidence import CounterName, Kind
from fabricbench.model.topics import Topic
from fabricbench.registry.catalog import KNOWN_METRICS

_NOTHING = "(?!)"  # a pattern that never matches
_MOST_ENTRIES_SEARCHED = 200  # of a listing, which may have many thousands


@dataclass(frozen=True)
class _Signs:
    """How a topic is recognised. Each text is a regular expression."""

    functions: str = _NOTHING
    """This pattern is matched at the start of a function's name, and of a thread's."""
    counters: str = _NOTHING
    """This pattern is searched for in counters' names, and in a drop's reason and function."""
    ovs_counters: str = _NOTHING
    """This pattern is searched for in the names of OVS's counters only."""
    settings: str = _NOTHING
    """This pattern is searched for in the keys, values and entries that differ."""
    settings_by_kind: Mapping[Kind, str] = field(default_factory=dict)
    """Each is searched for in the settings of its kind only."""
    kinds: tuple[Kind, ...] = ()
    """Every setting of these kinds belongs to the topic."""
    things: tuple[str, ...] = ()
    """These tables, listings and keys belong to the topic. They are constants of `evidence`."""
    fails_traffic_check: bool = False
    is_broad: bool = False
    """Whether most slowdowns show here, whatever their cause."""


# The first topic that matches a function or a counter gets it, so the general ones come last.
_SIGNS = {
    Topic.OVS_CONNTRACK: _Signs(
        functions=r"_*ovs_ct_|conntrack_|conn_(key|update|lookup|not_found|clean)|tcp_conn_update",
        ovs_counters=r"^conntrack",
        settings_by_kind={"flow": r"\bct\("},
        things=(evidence.OVS_CONNTRACK_TABLE,),
    ),
    Topic.CONNTRACK: _Signs(
        functions=r"_*nf_(conntrack|ct_|nat|confirm)|ipv[46]_(conntrack|confirm|defrag)"
        r"|_*hash_conntrack|resolve_normal_ct|init_conntrack",
        settings_by_kind={
            "rule": r"\b(ct|conntrack|[sd]?nat|masquerade)\b",
            "flow": r"\bct\(",
            "sysctl": r"nf_conn",
        },
        things=(evidence.CONNTRACK_TABLE,),
    ),
    Topic.NFTABLES: _Signs(
        functions=r"_*nft_|nf_tables",
        counters=r"NETFILTER|nft_",
        kinds=("rule", "chain"),
    ),
    Topic.IPTABLES: _Signs(
        functions=r"ip6?t_do_table|xt_|\w+_mt[46]?$",
        counters=r"ip6?t_do",
        kinds=("rule",),
    ),
    Topic.BRIDGE_NETFILTER: _Signs(functions=r"br_nf_", settings=r"bridge.nf"),
    Topic.OVS_SLOW_PATH: _Signs(
        functions=r"xlate_|do_xlate|upcall|classifier_|ovs_dp_upcall|handle_packet_upcall"
        r"|handler$|revalidator$",
        counters=r"^OVS_.*upcall",
        ovs_counters=r"xlate_actions|upcall",
        kinds=("flow", "ovs"),
        things=(evidence.OVS_FLOW_CACHE,),
    ),
    Topic.OVS_METERS: _Signs(
        functions=r"ovs_meter|dp_netdev_run_meter",
        counters=r"(?i)drop_meter|OVS_METER",
        kinds=("meter",),
    ),
    Topic.CHECKSUMS: _Signs(
        functions=r"_*csum_|do_csum|_*skb_checksum|\w*_csum$",
        counters=r"(?i)csum",
        settings=r"checksum|userspace-tso",
    ),
    Topic.SEGMENTATION: _Signs(
        functions=r"skb_segment|_*\w+_gso_segment|\w+_gro_(receive|complete)",
        settings=r"segmentation|scatter|[gt]so_|gro\b|receive-offload|\bmtu\b",
    ),
    Topic.FRAGMENTS: _Signs(
        functions=r"ip6?_(do_)?fragment|ip_defrag|inet_frag|ipv6_frag",
        counters=r"Frag|Reasm|FRAG|TOO_BIG",
        settings=r"frag|\bmtu\b",
        things=(evidence.FRAGMENT_HANDLING,),
        fails_traffic_check=True,
    ),
    Topic.QUEUEING: _Signs(
        functions=r"_*qdisc_|sch_|(tbf|htb|netem|fq|cake|pfifo|bfifo)_|tcf_|cls_",
        counters=r"QDISC|TC_(IN|E)GRESS",
        settings=r"txqlen|policing",
        # These are the rows of the tables QoS and Queue.
        settings_by_kind={"ovs": r"type=(linux-|\w+-policer)|other_config:(min|max)-rate"},
        kinds=("qdisc",),
    ),
    Topic.LISTEN_QUEUE: _Signs(
        counters=r"Listen(Overflows|Drops)|ReqQFull|LISTEN_OVERFLOW",
        settings=r"somaxconn|syn_backlog|syncookies",
    ),
    Topic.PORT_SEARCH: _Signs(
        functions=r"_*inet6?_(hash_connect|check_established)|tcp_twsk_unique",
        settings=r"port_range|reserved_ports|tcp_(max_)?tw_",
    ),
    Topic.TCP_WINDOW: _Signs(
        counters=r"ZeroWindow|Prune|RcvCollapsed",
        settings=r"tcp_[rw]mem|tcp_window|congestion|init[cr]wnd|notsent",
    ),
    Topic.EXPIRY: _Signs(
        settings=r"\b(arp|neigh|nd-\w+)\b|arp_|ndisc|ag(e)?ing.time|max-idle|flow-limit",
    ),
    Topic.MULTICAST: _Signs(
        counters=r"Mcast|Bcast",
        settings=r"(?i)[mb]cast|multicast|broadcast|igmp|\b(22[4-9]|23\d|255)\.\d+\.\d+\.\d",
    ),
    Topic.MARKED_PACKETS: _Signs(settings=r"dscp|ecn|tos\b|dsfield"),
    Topic.OTHER_PROGRAMS: _Signs(kinds=("program",)),
    Topic.BUSY_LINKS: _Signs(kinds=("port",)),
    Topic.OVS: _Signs(
        functions=r"_*ovs_|do_execute_actions|masked_flow_lookup|dp_netdev|dpcls_|ovs-vswitchd$",
        counters=r"^OVS_",
        ovs_counters=r"drop",
        kinds=("flow", "ovs"),
        things=(evidence.OVS_PORTS,),
        is_broad=True,
    ),
    Topic.LINUX_BRIDGE: _Signs(functions=r"_*br_"),
    Topic.COPYING: _Signs(
        functions=r"_*copy_(user|to_|from_|page)|rep_movs|copy(in|out)$",
        is_broad=True,
    ),
    Topic.PACKET_SOCKETS: _Signs(functions=r"_*t?packet_", is_broad=True),
    Topic.TCP: _Signs(
        functions=r"_*tcp_|_*inet6?_(csk|stream|twsk)|bbr_|cubictcp_",
        counters=r"^Tcp",
        is_broad=True,
    ),
    Topic.UDP: _Signs(functions=r"_*udp(v?6|4)?_", counters=r"^Udp", is_broad=True),
    Topic.IP: _Signs(
        functions=r"_*ip(v?6|v4)?_|fib6?_|neigh_",
        counters=r"NoRoute|NOROUTE",
        kinds=("route",),
    ),
    Topic.DEVICES: _Signs(
        functions=r"_*(netif_|dev_|napi_|veth_|tun_)|net_rx_action|process_backlog",
        is_broad=True,
    ),
    Topic.SCHEDULER: _Signs(
        functions=r"_*schedule|try_to_wake_up|finish_task_switch",
        is_broad=True,
    ),
    Topic.POLLING: _Signs(functions=r"do_(sys_poll|epoll_wait|select)", is_broad=True),
    Topic.REST_OF_KERNEL: _Signs(is_broad=True),
}
BROAD = frozenset(topic for topic, signs in _SIGNS.items() if signs.is_broad)
"""The topics in which most slowdowns show, whatever their cause."""


@cache
def of_function(name: str) -> Topic | None:
    """Return the topic to which a function or a thread of that name belongs."""
    for topic, signs in _SIGNS.items():
        if re.match(signs.functions, name):
            return topic
    return None


def of_counter(counter: CounterName) -> Topic | None:
    """Return the topic of a counter. An interface's errors and drops point to none."""
    if counter.source == "interface":
        return None
    for topic, signs in _SIGNS.items():
        if re.search(signs.counters, counter.name):
            return topic
        if counter.source == "ovs" and re.search(signs.ovs_counters, counter.name):
            return topic
    return None


def of_drop(site: DropSite) -> Topic | None:
    """Return the topic to which a drop's reason or function points."""
    for topic, signs in _SIGNS.items():
        if re.search(signs.counters, f"{site.reason} {site.function}"):
            return topic
    return None


def of_table(table: CounterName) -> Topic | None:
    """Return the topic of a table whose entries were counted."""
    for topic, signs in _SIGNS.items():
        if table.name in signs.things:
            return topic
    return None


def of_setting(setting: ChangedSetting) -> list[Topic]:
    """Return every topic on which a changed setting may bear."""
    text = " ".join(_differing_texts(setting))
    keys = {change.key for change in setting.changes if isinstance(change, ChangedValue)}
    names = {setting.name, *keys}
    return [
        topic
        for topic, signs in _SIGNS.items()
        if setting.kind in signs.kinds
        or names.intersection(signs.things)
        or re.search(signs.settings, text)
        or re.search(signs.settings_by_kind.get(setting.kind, _NOTHING), text)
    ]


def is_felt_by(topic: Topic, sent: Sent) -> bool:
    """Tell whether that traffic is of the kind that suffers from trouble with the topic."""
    if isinstance(sent, TrafficCheck):
        return _SIGNS[topic].fails_traffic_check
    metric = KNOWN_METRICS.get(sent.metric)
    if not metric:  # a suite's own
        return False
    if sent.form == "unconstrained" and metric.feels_if_unconstrained:
        return topic is metric.feels_if_unconstrained
    return topic is metric.feels


def _differing_texts(setting: ChangedSetting) -> list[str]:
    """Return the keys, values and entries that differ, as their tools print them."""
    texts = []
    for change in setting.changes:
        if isinstance(change, ChangedValue):
            texts += [change.key, change.new or "", change.old or ""]
        elif isinstance(change, ChangedOrder):
            texts += [change.new, change.old]
    for entries in (setting.added, setting.removed):
        texts += [entry.text for entry in entries[:_MOST_ENTRIES_SEARCHED]]
    return texts
