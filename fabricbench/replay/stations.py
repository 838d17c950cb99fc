"""Who is behind a host's ports: what its configuration, its rules and OVN say of each."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Interface
from typing import NamedTuple

from fabricbench.errors import BadInput
from fabricbench.model.captured import Host, HostBridge, Interface, NamedPort, Northbound
from fabricbench.replay.northbound import PORTS, members, pairs
from fabricbench.topology.checks import UNICAST_MAC

_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
_MAC = r"[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5}"
_IN_PORT, _OUTPUT = re.compile(r"\bin_port=(\d+)"), re.compile(r"\boutput:(\d+)")
_SOURCE = re.compile(rf"\b(?:(?:dl|eth|nw|ip)_src|arp_spa)=({_MAC}|{_IPV4})(?:/32)?[ ,]")
_DESTINATION = re.compile(rf"\b(?:dl|eth|nw|ip)_dst=({_MAC}|{_IPV4})(?:/32)?[ ,]")


class Gateway(NamedTuple):
    address: IPv4Interface
    mac: str


class Tunnelled(NamedTuple):
    remote: str
    local: str
    key: str


@dataclass(frozen=True)
class Station:
    """Behind a port. What is not known of it is empty."""

    name: str
    bridge: HostBridge
    interface: Interface
    mac: str = ""
    address: str = ""
    switch: str = ""
    """Its logical switch in OVN."""
    gateway: Gateway | None = None
    is_captured: bool = True
    """Otherwise it is a logical port of another chassis."""
    needs_provider_network: bool = False
    """To reach another chassis."""
    vlan: int | None = None
    tunnel: Tunnelled | None = None

    def __str__(self) -> str:
        details = [self.address, *[f"VLAN {self.vlan}"] * bool(self.vlan)]
        details += [f"{self.interface.type} key {int(self.tunnel.key, 0)}"] if self.tunnel else []
        return f"{self.name} ({', '.join(details)})"


@lru_cache(maxsize=1)
def stations_of(host: Host) -> list[Station]:
    """One for each port but the patches, and for each of OVN's logical ports with an address."""
    found = []
    for bridge in host.bridges:
        from_rules = _in_rules(bridge)
        for each in (k for k in bridge.interfaces if k.type != "patch"):
            stated = " ".join(v for k, v in each.external_ids.items() if re.match("attac|ip", k))
            mac, address = _identity(stated)
            ruled = from_rules.get(each.number, ("", "")) if each.is_device else ("", "")
            found.append(Station(each.name, bridge, each, ruled[0] or mac, ruled[1] or address))
    if not host.northbound:
        return found
    (bridge,) = (each for each in host.bridges if each.name == host.ovn_bridge)
    bound = {k.interface.external_ids.get("iface-id"): k for k in found if k.bridge is bridge}
    logical = [
        replace(each, name=own.name, interface=own.interface, is_captured=True)
        if (own := bound.get(each.name))
        else each
        for each in _logical(host.northbound, bridge)
    ]
    return [*logical, *(each for each in found if each.bridge is not bridge)]


def named_station(host: Host, option: str, port: NamedPort) -> Station:
    """By its interface's name, its logical port's, or its address."""
    known: dict[str, list[Station]] = defaultdict(list)
    for each in stations_of(host):
        for name in {each.name, each.interface.external_ids.get("iface-id", ""), each.address}:
            known[name] += [each] * bool(name)
    if len(found := known.get(port.name, [])) != 1:
        close = [each.name for each in found] or difflib.get_close_matches(port.name, known, 5, 0.3)
        raise BadInput(
            f"{option}: the host has {'several ports' if found else 'no port'} {port.name!r} that "
            f"can send{'; it has ' * bool(close)}{', '.join(close)}"
        )
    return replace(found[0], mac=port.mac or found[0].mac, address=port.address or found[0].address)


def _identity(text: str) -> tuple[str, str]:
    macs = (each.lower() for each in re.findall(_MAC, text) if UNICAST_MAC.fullmatch(each))
    addresses = filter(_is_a_hosts, re.findall(rf"(?<![\d.]){_IPV4}(?![\d.])", text))
    return next(macs, ""), next(addresses, "")


def _is_a_hosts(address: str) -> bool:
    own = IPv4Address(address)
    return not (own.is_multicast or own.is_reserved or own.is_loopback or address.startswith("0."))


def _in_rules(bridge: HostBridge) -> dict[int, tuple[str, str]]:
    """What its rules admit from each port, or send to that alone. Most telling is a MAC with an
    address, as in port security."""
    votes: dict[int, Counter[tuple[bool, tuple[str, ...]]]] = defaultdict(Counter)
    for rule in bridge.text("flows").split("\n"):
        match, _, actions = rule.partition("actions=")
        if actions == "drop":
            continue
        if (port := _IN_PORT.search(match)) and (values := _SOURCE.findall(match)):
            votes[int(port[1])][True, tuple(values)] += 1
        if len(outputs := _OUTPUT.findall(actions)) == 1 and (
            values := _DESTINATION.findall(match)
        ):
            votes[int(outputs[0])][False, tuple(values)] += 1
    found = {}
    for number, own in votes.items():
        ranked = sorted(own, key=lambda k: (-len(k[1]), not k[0], -own[k], k[1]))
        found[number] = _identity(" ".join(value for _, each in ranked[:50] for value in each))
    return found


def _logical(database: Northbound, bridge: HostBridge) -> Iterator[Station]:
    ports = database.tables.get(PORTS, {})
    rows = database.tables.get("Logical_Router_Port", {}).values()
    routers = {str(each.get("name")): each for each in rows}
    for switch, row in database.tables.get("Logical_Switch", {}).items():
        own = [ports[each] for each in members(row, "ports") if each in ports]
        gateways = [
            Gateway(IPv4Interface(network), str(router.get("mac")))
            for each in own
            if (router := routers.get(pairs(each, "options").get("router-port", "")))
            for network in members(router, "networks")
            if re.fullmatch(rf"{_IPV4}/([12]?[0-9]|3[012])", network)
        ]
        has_localnet = any(each.get("type") == "localnet" for each in own)
        for each in sorted(own, key=lambda k: str(k.get("name"))):
            stated = [*members(each, "dynamic_addresses"), *members(each, "addresses")]
            mac, address = _identity(" ".join(stated))
            if mac and address and not each.get("type") and each.get("enabled") is not False:
                name = str(each.get("name"))
                yield Station(
                    name,
                    bridge,
                    Interface(name, external_ids={"iface-id": name}),
                    mac,
                    address,
                    switch,
                    next((k for k in gateways if IPv4Address(address) in k.address.network), None),
                    is_captured=False,
                    needs_provider_network=has_localnet,
                )
