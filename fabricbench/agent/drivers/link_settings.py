"""Every attribute, offload and queue of a namespace's links, in the words of ip, ethtool and tc."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.host.programs import require
from fabricbench.model.evidence import Attributes, Entry, Listing, Setting

# Numbers that depend on the order of creation, state, and what has a setting of its own.
_NOT_SETTINGS = re.compile(r"ifindex|ifname|link_index|link_netnsid|qdisc|stats64|.*_timer")
# By Docker and by CNI plugins.
_CHOSEN_AT_RANDOM = re.compile(r"(?<=\bveth)[0-9a-f]{7,8}\b|(?<=\bbr-)[0-9a-f]{12}\b")
# The kernel numbers qdiscs from 8001, over all namespaces.
_HANDLES = re.compile(r" 8[0-9a-f]{3}:| refcnt \d+| direct_packets_stat \d+| (?:ref|bind) \d+")
_QUEUE = re.compile(
    r"^(?:qdisc )?(\S.*?) *\n(?: .*\n)*?"
    r" Sent \d+ bytes (\d+) pkt \(dropped (\d+), overlimits (\d+)",
    re.MULTILINE,
)
_DEFAULT_QDISCS = ("noqueue", "pfifo_fast", "mq", "fq_codel")


def lasting_name(text: str) -> str:
    return _CHOSEN_AT_RANDOM.sub("*", text)


def offloads(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    for interface in namespace.interfaces():
        with namespace.ethtool(interface) as ethtool:
            features = {name: is_on for name, is_on, *_ in ethtool.get_features()}
            # The short names first: those are what people set.
            states = {**ethtool.get_offload_flags(), **features}
        values = {name: "on" if is_on else "off" for name, is_on in states.items() if name}
        yield Attributes("offload", namespace.name, lasting_name(interface), values)


def links(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    def listed(*words: str) -> Any:
        printed = namespace.output_of([require("ip"), "-json", *words], timeout)
        return json.loads(lasting_name(printed))

    found, place = listed("-details", "-statistics", "link"), namespace.name
    names = [Entry(each["ifname"], each["stats64"]["tx"]["packets"]) for each in found]
    yield Listing("port", place, "links", names)
    for link in found:
        yield Attributes("link", place, link["ifname"], dict(_flattened(link)))
    for link in listed("address"):
        addresses = [Entry(f"{k['local']}/{k['prefixlen']}") for k in link["addr_info"]]
        yield Listing("route", place, f"{link['ifname']} addresses", addresses)


def queues(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    def printed(*words: str) -> str:
        return _HANDLES.sub("", namespace.output_of([require("tc"), *words], timeout))

    found = defaultdict(list)
    for entry in parse_queues(printed("-statistics", "qdisc", "show")):
        kind, _, rest = entry.text.partition(" dev ")
        interface, _, options = rest.partition(" ")
        found[interface].append(Entry(f"{kind} {options}", entry.hits, entry.drops, entry.note))
    for interface, entries in found.items():
        if not all(each.text.startswith(_DEFAULT_QDISCS) for each in entries):
            entries += parse_queues(printed("-statistics", "class", "show", "dev", interface))
            for hook in ((), ("ingress",), ("egress",)):
                filters = printed("filter", "show", "dev", interface, *hook)
                blocks = re.split(r"^(?=filter )", filters, flags=re.MULTILINE)
                entries += [Entry(" ".join([*hook, *each.split()])) for each in blocks if each]
        yield Listing("qdisc", namespace.name, f"{lasting_name(interface)} qdisc", entries)


def parse_queues(printed: str) -> list[Entry]:
    """The qdiscs or classes of `tc -statistics`."""
    return [
        Entry(text, int(sent), int(dropped), f"{int(held):,} over its limit" * (held != "0"))
        for text, sent, dropped, held in _QUEUE.findall(printed)
    ]


def _flattened(attributes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in attributes.items():
        if _NOT_SETTINGS.fullmatch(name):
            continue
        if isinstance(value, dict):
            yield from _flattened(value, prefix if "info" in name else f"{prefix}{name} ")
        else:
            words = value if isinstance(value, list) else [value]
            yield prefix + name, ",".join(map(str, words))
