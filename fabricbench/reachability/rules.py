"""Find the ports and the senders that rules single out: those of nftables, iptables and OpenFlow.

To find too many does no harm, since each is only tried.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import NamedTuple, TypeVar

Address = IPv4Address | IPv6Address
_Item = TypeVar("_Item")

LAST_PORT = 65535
_ELEMENTS = re.compile(
    r"^\s*(?:set|map) \S+ \{\s*(type[^\n;]*)[^{}]*?elements = \{([^{}]*)\}", re.MULTILINE
)
_COOKIE = re.compile(r"cookie=\w+,? ?")
_LISTED_PORTS = re.compile(r"--dports? (\S+)|\bdport\b([^{\n]*\{[^}\n]*\}| (?:\W+ )?\S+)")
_PORT_OR_RANGE = re.compile(r"(?<![\w./-])(\d{1,5})(?:[-:](\d{1,5}))?(?![\w./:])")
_MASKED_PORT = re.compile(r"\b(?:tp|tcp|udp)_dst=(0x[\da-f]+|\d+)(?:/(0x[\da-f]+))?")
_LISTED_SENDERS = re.compile(r"(?:\bsaddr\b|\s-s)([^{]*\{[^}]*\}|\s+(?:\W+ )?\S+)")
_NETWORK = re.compile(r"(?:\d+\.[\d.]+|[\da-f]*:[\da-f]*:[\da-f:]*)(?:/\d+)?")


class Named(NamedTuple):
    """What the rules of some sides name. Each list starts with what the sides differ in most."""

    ports_that_differ: list[int]
    other_ports: list[int]
    senders: list[Address]


def named_by(listings_of_sides: Iterable[str], bundled_rules: str = "") -> Named:
    """Read each side's rules. What the topology's own name, such as node ports, is left out."""
    sides = list(map(_rules_in, listings_of_sides))
    shared = set.intersection(*sides)
    own_rules = [rules - shared for rules in sides]
    ports = _telling_first([set(_ports_in(rules)) for rules in own_rules])
    senders = _telling_first([set(_senders_in(rules)) for rules in own_rules])
    bundled = _rules_in(bundled_rules)
    senders += sorted(set(_senders_in(shared)).difference(senders, _senders_in(bundled)), key=str)
    other_ports = set(_ports_in(shared)).difference(ports, _ports_in(bundled))
    return Named(ports, sorted(other_ports), senders)


def _telling_first(of_sides: Sequence[set[_Item]]) -> list[_Item]:
    """Order what differing rules name. A long list that has gained one item shows that first."""
    in_all = set.intersection(*of_sides)
    return sorted(
        set.union(*of_sides), key=lambda item: (item in in_all, len(str(item)), str(item))
    )


def _rules_in(listing: str) -> set[str]:
    """Return each line, and a line like a rule's for each element of a set."""
    rules = set(_COOKIE.sub("", listing).splitlines())
    for key_type, elements in _ELEMENTS.findall(listing):
        if "service" in key_type or "port" in key_type:
            rules.update(f"dport {{ {element} }}" for element in elements.split(","))
        if "_addr" in key_type or "saddr" in key_type:
            rules.update(f"saddr {{ {element} }}" for element in elements.split(","))
    return rules


def _ports_in(rules: Iterable[str]) -> Iterator[int]:
    """Yield each port. Of a range, yield its ends and the ports just outside."""
    text = "\n".join(rules)
    ranges = set()
    for listed in _LISTED_PORTS.finditer(text):
        for first, last in _PORT_OR_RANGE.findall(listed[0]):
            ranges.add((int(first), int(last or first)))
    for value, mask in set(_MASKED_PORT.findall(text)):
        first = int(value, 0)
        ranges.add((first, first | (int(mask, 0) ^ LAST_PORT if mask else 0)))
    for first, last in ranges:
        ports = (first,) if first == last else (first - 1, first, last, last + 1)
        yield from (port for port in ports if 0 < port <= LAST_PORT)


def _senders_in(rules: Iterable[str]) -> Iterator[Address]:
    """Yield the last usable address of each network, where no fabric has a host."""
    for rule in rules:
        for listed in _LISTED_SENDERS.findall(rule):
            for text in _NETWORK.findall(listed):
                with suppress(ValueError):
                    network = ip_network(text, strict=False)
                    address = network[-2] if network.num_addresses > 2 else network[0]
                    if not (address.is_multicast or address.is_loopback or address.is_link_local):
                        yield address
