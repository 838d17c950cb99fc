"""Every attribute, offload and queue of a namespace's links, in the words of ip, ethtool and tc."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.host.programs import require
from fabricbench.model.evidence import Attributes, Entry, Listing, Setting

# These attributes depend on the order of creation, are state, or are reported separately.
_NOT_SETTINGS = re.compile(r"ifindex|ifname|link_index|link_netnsid|qdisc|stats64|.*_timer")
# Docker and CNI plugins give their veths and bridges random names.
_CHOSEN_AT_RANDOM = re.compile(r"(?<=\bveth)[0-9a-f]{7,8}\b|(?<=\bbr-)[0-9a-f]{12}\b")
# These differ between equal fabrics: the kernel numbers qdiscs from 8001, over all namespaces.
_HANDLES = re.compile(r" 8[0-9a-f]{3}:| refcnt \d+| direct_packets_stat \d+| (?:ref|bind) \d+")
_QUEUE = re.compile(
    r"^(?:qdisc )?(\S.*?) *\n(?: .*\n)*?"
    r" Sent \d+ bytes (\d+) pkt \(dropped (\d+), overlimits (\d+)",
    re.MULTILINE,
)
_DEFAULT_QDISCS = ("noqueue", "pfifo_fast", "mq", "fq_codel")


def without_random_names(text: str) -> str:
    """Replace the random part of each interface's name with `*`, so that fabrics compare."""
    return _CHOSEN_AT_RANDOM.sub("*", text)


def offloads(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    """Yield whether each offload of each interface is on, as `ethtool -k` shows it."""
    for interface in namespace.interfaces():
        with namespace.ethtool(interface) as ethtool:
            features = {name: is_on for name, is_on, *_ in ethtool.get_features()}
            # The short names come first, since those are what people set.
            states = {**ethtool.get_offload_flags(), **features}
        values = {name: "on" if is_on else "off" for name, is_on in states.items() if name}
        yield Attributes("offload", namespace.name, without_random_names(interface), values)


def links(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    """Yield the list of links, and each link's attributes and addresses, as `ip` shows them."""

    def ip(*arguments: str) -> Any:
        printed = namespace.output_of([require("ip"), "-json", *arguments], timeout)
        return json.loads(without_random_names(printed))

    place = namespace.name
    all_links = ip("-details", "-statistics", "link")
    names = [Entry(link["ifname"], link["stats64"]["tx"]["packets"]) for link in all_links]
    yield Listing("port", place, "links", names)
    for link in all_links:
        yield Attributes("link", place, link["ifname"], dict(_flattened(link)))
    for link in ip("address"):
        addresses = [
            Entry(f"{address['local']}/{address['prefixlen']}") for address in link["addr_info"]
        ]
        yield Listing("route", place, f"{link['ifname']} addresses", addresses)


def queues(namespace: NetworkNamespace, timeout: float) -> Iterator[Setting]:
    """Yield each interface's qdiscs, with their classes and filters unless all are defaults."""

    def tc(*arguments: str) -> str:
        return _HANDLES.sub("", namespace.output_of([require("tc"), *arguments], timeout))

    by_interface = defaultdict(list)
    for qdisc in parse_queues(tc("-statistics", "qdisc", "show")):
        kind, _, after_dev = qdisc.text.partition(" dev ")
        interface, _, options = after_dev.partition(" ")
        entry = Entry(f"{kind} {options}", qdisc.hits, qdisc.drops, qdisc.note)
        by_interface[interface].append(entry)
    for interface, entries in by_interface.items():
        has_only_defaults = all(entry.text.startswith(_DEFAULT_QDISCS) for entry in entries)
        if not has_only_defaults:
            entries += parse_queues(tc("-statistics", "class", "show", "dev", interface))
            for hook in ([], ["ingress"], ["egress"]):  # With no hook, tc shows the root's.
                entries += _parse_filters(tc("filter", "show", "dev", interface, *hook), hook)
        yield Listing("qdisc", namespace.name, f"{without_random_names(interface)} qdisc", entries)


def parse_queues(printed: str) -> list[Entry]:
    """Parse the qdiscs or classes of `tc -statistics`, with the packets sent and dropped."""
    entries = []
    for text, sent, dropped, overlimits in _QUEUE.findall(printed):
        note = "" if overlimits == "0" else f"{int(overlimits):,} over its limit"
        entries.append(Entry(text, int(sent), int(dropped), note))
    return entries


def _parse_filters(printed: str, hook: list[str]) -> list[Entry]:
    """Put each filter of `tc filter show` on one line, after the name of its hook."""
    blocks = re.split(r"^(?=filter )", printed, flags=re.MULTILINE)
    return [Entry(" ".join([*hook, *block.split()])) for block in blocks if block]


def _flattened(attributes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the name and value of each setting in the nested JSON of `ip link`."""
    for name, value in attributes.items():
        if _NOT_SETTINGS.fullmatch(name):
            continue
        if isinstance(value, dict):
            # `linkinfo` and `info_data` only wrap other attributes, and add nothing to a name.
            inner_prefix = prefix if "info" in name else f"{prefix}{name} "
            yield from _flattened(value, inner_prefix)
        elif isinstance(value, list):
            yield prefix + name, ",".join(map(str, value))
        else:
            yield prefix + name, str(value)
