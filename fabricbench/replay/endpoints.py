"""Find who is behind each of a host's ports, from its configuration, its rules and OVN."""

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
from fabricbench.replay.database_file import Row
from fabricbench.replay.northbound import PORTS, members, pairs
from fabricbench.topology.checks import UNICAST_MAC

_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
_MAC = r"[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5}"
_IN_PORT = re.compile(r"\bin_port=(\d+)")
_OUTPUT = re.compile(r"\boutput:(\d+)")
_KEY_WITH_ADDRESSES = re.compile("attac|ip")  # such as attached-mac and ip_addresses
_MOST_SIGHTINGS = 50
_SOURCE = re.compile(rf"\b(?:(?:dl|eth|nw|ip)_src|arp_spa)=({_MAC}|{_IPV4})(?:/32)?[ ,]")
_DESTINATION = re.compile(rf"\b(?:dl|eth|nw|ip)_dst=({_MAC}|{_IPV4})(?:/32)?[ ,]")


class Gateway(NamedTuple):
    """This is the port of a logical router through which an endpoint reaches other subnets."""

    address: IPv4Interface
    mac: str


class Tunnelled(NamedTuple):
    """These are the outer addresses and the key of packets that the host sends into a tunnel."""

    remote: str
    local: str
    key: str


class _Sighting(NamedTuple):
    """These MACs and addresses stand together in a rule about one port."""

    is_source: bool
    values: tuple[str, ...]


@dataclass(frozen=True)
class Endpoint:
    """An endpoint is a VM or another machine behind a port. What is not known of it is empty."""

    name: str
    bridge: HostBridge
    interface: Interface
    mac: str = ""
    address: str = ""
    switch: str = ""
    """This is the UUID of its logical switch in OVN."""
    gateway: Gateway | None = None
    is_captured: bool = True
    """If false, it is a logical port on another chassis than the captured host."""
    needs_provider_network: bool = False
    """If true, its switch reaches other chassis through a localnet port, and not by a tunnel."""
    vlan: int | None = None
    tunnel: Tunnelled | None = None

    def __str__(self) -> str:
        details = [self.address]
        if self.vlan:
            details.append(f"VLAN {self.vlan}")
        if self.tunnel:
            details.append(f"{self.interface.type} key {int(self.tunnel.key, 0)}")
        return f"{self.name} ({', '.join(details)})"


@lru_cache(maxsize=1)
def endpoints_of(host: Host) -> list[Endpoint]:
    """Return an endpoint for each port but the patches, and each logical port with an address."""
    on_ports = [endpoint for bridge in host.bridges for endpoint in _endpoints_on(bridge)]
    if not host.northbound:
        return on_ports
    (ovn_bridge,) = (bridge for bridge in host.bridges if bridge.name == host.ovn_bridge)
    by_logical_name = {
        endpoint.interface.external_ids.get("iface-id"): endpoint
        for endpoint in on_ports
        if endpoint.bridge is ovn_bridge
    }
    logical = []
    for endpoint in _logical_endpoints(host.northbound, ovn_bridge):
        if local := by_logical_name.get(endpoint.name):
            endpoint = replace(
                endpoint, name=local.name, interface=local.interface, is_captured=True
            )
        logical.append(endpoint)
    return logical + [endpoint for endpoint in on_ports if endpoint.bridge is not ovn_bridge]


def named_endpoint(host: Host, option: str, port: NamedPort) -> Endpoint:
    """Return the endpoint that --from or --to names by interface, logical port or address."""
    by_name: dict[str, list[Endpoint]] = defaultdict(list)
    for endpoint in endpoints_of(host):
        logical_name = endpoint.interface.external_ids.get("iface-id", "")
        for name in {endpoint.name, logical_name, endpoint.address} - {""}:
            by_name[name].append(endpoint)
    matches = by_name.get(port.name, [])
    if len(matches) == 1:
        (endpoint,) = matches
        return replace(
            endpoint, mac=port.mac or endpoint.mac, address=port.address or endpoint.address
        )
    if matches:
        problem = "several ports"
        suggestions = [endpoint.name for endpoint in matches]
    else:
        problem = "no port"
        suggestions = difflib.get_close_matches(port.name, by_name, n=5, cutoff=0.3)
    hint = f"; it has {', '.join(suggestions)}" if suggestions else ""
    raise BadInput(f"{option}: the host has {problem} {port.name!r} that can send{hint}")


def _endpoints_on(bridge: HostBridge) -> Iterator[Endpoint]:
    """Yield an endpoint for each port. What the rules say of it wins over its external_ids."""
    from_rules = _identities_in_rules(bridge)
    for interface in bridge.interfaces:
        if interface.type == "patch":
            continue
        stated = [
            value for key, value in interface.external_ids.items() if _KEY_WITH_ADDRESSES.match(key)
        ]
        mac, address = _first_mac_and_address(" ".join(stated))
        if interface.is_device and interface.number in from_rules:
            mac_in_rules, address_in_rules = from_rules[interface.number]
            mac = mac_in_rules or mac
            address = address_in_rules or address
        yield Endpoint(interface.name, bridge, interface, mac, address)


def _first_mac_and_address(text: str) -> tuple[str, str]:
    """Return the first unicast MAC and the first usable IPv4 address. Either may be empty."""
    macs = (mac.lower() for mac in re.findall(_MAC, text) if UNICAST_MAC.fullmatch(mac))
    addresses = filter(_is_usable, re.findall(rf"(?<![\d.]){_IPV4}(?![\d.])", text))
    return next(macs, ""), next(addresses, "")


def _is_usable(address: str) -> bool:
    """Tell whether a machine could have this address on a network."""
    ip = IPv4Address(address)
    return not (ip.is_multicast or ip.is_reserved or ip.is_loopback or address.startswith("0."))


def _identities_in_rules(bridge: HostBridge) -> dict[int, tuple[str, str]]:
    """Guess each port's MAC and address from what the rules admit from it, or send to it alone."""
    sightings: dict[int, Counter[_Sighting]] = defaultdict(Counter)
    for rule in bridge.text("flows").split("\n"):
        match, _, actions = rule.partition("actions=")
        if actions == "drop":
            continue
        in_port = _IN_PORT.search(match)
        if in_port and (sources := _SOURCE.findall(match)):
            sightings[int(in_port[1])][_Sighting(True, tuple(sources))] += 1
        outputs = _OUTPUT.findall(actions)
        if len(outputs) == 1 and (destinations := _DESTINATION.findall(match)):
            sightings[int(outputs[0])][_Sighting(False, tuple(destinations))] += 1
    return {number: _likeliest_identity(counts) for number, counts in sightings.items()}


def _likeliest_identity(counts: Counter[_Sighting]) -> tuple[str, str]:
    """Prefer a MAC beside an address, as in port security, then a source, then the commonest."""

    def rank(sighting: _Sighting) -> tuple[object, ...]:
        return -len(sighting.values), not sighting.is_source, -counts[sighting], sighting.values

    likeliest = sorted(counts, key=rank)[:_MOST_SIGHTINGS]
    return _first_mac_and_address(" ".join(" ".join(sighting.values) for sighting in likeliest))


def _logical_endpoints(database: Northbound, bridge: HostBridge) -> Iterator[Endpoint]:
    """Yield each enabled VM port that has a MAC and an address, as if on another chassis."""
    all_ports = database.tables.get(PORTS, {})
    router_rows = database.tables.get("Logical_Router_Port", {}).values()
    router_ports = {str(row.get("name")): row for row in router_rows}
    for switch, row in database.tables.get("Logical_Switch", {}).items():
        ports = [all_ports[uuid] for uuid in members(row, "ports") if uuid in all_ports]
        gateways = list(_gateways(ports, router_ports))
        has_localnet = any(port.get("type") == "localnet" for port in ports)
        for port in sorted(ports, key=lambda port: str(port.get("name"))):
            stated = [*members(port, "dynamic_addresses"), *members(port, "addresses")]
            mac, address = _first_mac_and_address(" ".join(stated))
            if not (mac and address) or port.get("type") or port.get("enabled") is False:
                continue
            name = str(port.get("name"))
            yield Endpoint(
                name,
                bridge,
                Interface(name, external_ids={"iface-id": name}),
                mac,
                address,
                switch,
                _gateway_for(address, gateways),
                is_captured=False,
                needs_provider_network=has_localnet,
            )


def _gateways(switch_ports: list[Row], router_ports: dict[str, Row]) -> Iterator[Gateway]:
    """Yield each IPv4 address of the routers that are attached to a logical switch."""
    for port in switch_ports:
        router_port = router_ports.get(pairs(port, "options").get("router-port", ""))
        if not router_port:
            continue
        for network in members(router_port, "networks"):
            if re.fullmatch(rf"{_IPV4}/([12]?[0-9]|3[012])", network):
                yield Gateway(IPv4Interface(network), str(router_port.get("mac")))


def _gateway_for(address: str, gateways: list[Gateway]) -> Gateway | None:
    for gateway in gateways:
        if IPv4Address(address) in gateway.address.network:
            return gateway
    return None
