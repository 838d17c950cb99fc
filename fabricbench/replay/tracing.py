"""Ask a twin's switch what it would do with a packet, by `ofproto/trace`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from typing import NamedTuple

from fabricbench.model.captured import Host, Interface
from fabricbench.replay.endpoints import Endpoint, Tunnelled
from fabricbench.topology.ipv6 import ipv6_address_for
from fabricbench.topology.openflow import trace_steps

Command = Callable[..., str]
"""Such a function runs a command beside the twin's switch, and returns its output."""

_SOURCE_PORT = 40000
_MOST_PASSES_OF_CONNTRACK = 8
_ENOUGH_PORTS_IN_A_RANGE = 8
# The groups are a port's name, its number in OpenFlow, and its number in the datapath.
_PORT_IN_DPIF_SHOW = re.compile(r"^ {4}(\S+) (\d+)/(\d+):", re.MULTILINE)
_ACTION = re.compile(
    r"set\(tunnel\((?P<tunnel>.*?flags\([^)]*\))|push_vlan\((?:tpid=\w+,)?vid=(?P<vlan>\d+)"
    r"|(?P<pop>pop_vlan)|(?:^|(?<=,)|(?<=clone\()|(?<=le\())(?P<port>\d+)(?=[,)]|$)"
)
# These fields of a match say whose traffic a rule is about.
_CONTEXT = re.compile(
    r"\b(?:(?:reg\d+|metadata|in_port|dl_src|dl_dst)=[\w:]+|nw_(?:src|dst)=[\d./]+)(?=[ ,]|$)",
    re.MULTILINE,
)
_SERVICE = re.compile(r"\btp_dst=(\w+)(?:/(\w+))?")


class Exit(NamedTuple):
    """An exit is a way by which a packet leaves the switch: a port, with any VLAN and tunnel."""

    interface: Interface
    vlan: int | None
    tunnel: Tunnelled | None


@dataclass(frozen=True)
class Trace:
    """A trace is the output of `ofproto/trace` for one packet, and the exits that it takes."""

    text: str
    exits: list[Exit]

    @property
    def selective_rules(self) -> int:
        """Count the rules that the packet hit and that match less than everything."""
        return len(re.findall(r"^ *\d+\. \S+, priority", self.text, re.MULTILINE))

    def reaches(self, endpoint: Endpoint) -> bool:
        """Tell whether the packet leaves by the endpoint's port, with its VLAN and tunnel key."""
        return any(
            (way_out.interface, way_out.vlan) == (endpoint.interface, endpoint.vlan)
            and (way_out.tunnel and way_out.tunnel.key) == (endpoint.tunnel and endpoint.tunnel.key)
            for way_out in self.exits
        )

    def __str__(self) -> str:
        return trace_steps(self.text)


class Tracer:
    """A tracer asks the switch about packets between endpoints, and counts its questions."""

    def __init__(self, host: Host, devices: Mapping[Interface, str], run: Command) -> None:
        """Read the twin's ports and rules. `devices` has the twin's name for each interface."""
        self.count = 0
        self._run = run
        # Then a tunnel shows as on the kernel datapath, and needs no route to its peer.
        run("ovs-appctl", "dpif/set-dp-features", host.bridges[0].name, "tnl_push_pop", "false")
        listed = _PORT_IN_DPIF_SHOW.findall(run("ovs-appctl", "dpif/show"))
        numbers_by_device = {device: numbers for device, *numbers in listed}
        self._openflow_ports: dict[Interface, str] = {}
        self._by_datapath_port: dict[str, list[Interface]] = defaultdict(list)
        for interface, device in devices.items():
            if device in numbers_by_device:
                openflow_port, datapath_port = numbers_by_device[device]
                self._openflow_ports[interface] = openflow_port
                self._by_datapath_port[datapath_port].append(interface)
        self._services: list[tuple[frozenset[str], range]] = []
        for bridge in host.bridges:
            self._services += self._named_services(bridge.name)
        self._all_services = _widest_first(Counter(ports for _, ports in self._services))

    def request(self, sender: Endpoint, receiver: Endpoint, protocol: str, port: int) -> Trace:
        """Trace the first packet of a connection. `protocol` is `tcp`, `udp` or `tcp6`."""
        transport = _transport_header(protocol, _SOURCE_PORT, port, tcp_flags="syn")
        return self._trace(sender, f"{_headers(sender, receiver, protocol)},{transport}", "new")

    def reply(self, server: Endpoint, client: Endpoint, protocol: str, port: int) -> Trace:
        """Trace the server's answer on a connection that conntrack knows."""
        transport = _transport_header(protocol, port, _SOURCE_PORT, tcp_flags="ack")
        return self._trace(server, f"{_headers(server, client, protocol)},{transport}", "est,rpl")

    def permits(self, client: Endpoint, server: Endpoint, protocol: str, port: int) -> bool:
        """Tell whether a request to that port reaches the server, and its answer the client."""
        gets_there = self.request(client, server, protocol, port).reaches(server)
        return gets_there and self.reply(server, client, protocol, port).reaches(client)

    def resolves(self, asking: Endpoint, asked: Endpoint) -> bool:
        """Tell whether ARP gets an answer, from the other endpoint or from the switch itself."""

        def arp(sender: Endpoint, target: Endpoint, opcode: int, to_mac: str) -> Trace:
            addresses = f"arp_sha={sender.mac},arp_spa={sender.address},arp_tpa={target.address}"
            return self._trace(
                sender, f"arp,dl_src={sender.mac},dl_dst={to_mac},arp_op={opcode},{addresses}"
            )

        request = arp(asking, asked, 1, "ff:ff:ff:ff:ff:ff")
        if request.reaches(asking):
            return True
        return request.reaches(asked) and arp(asked, asking, 2, asking.mac).reaches(asking)

    def services(self, trace: Trace) -> list[range]:
        """Return the TCP port ranges that rules name, first those of rules about this packet."""
        context = set(_CONTEXT.findall(trace.text))
        for name, address in set(re.findall(r"\b(nw_src|nw_dst)=([\d.]+),", trace.text)):
            context |= {
                f"{name}={IPv4Network((address, length), strict=False)}" for length in range(32)
            }
        fitting = Counter(ports for needed, ports in self._services if needed <= context)
        return list(dict.fromkeys([*_widest_first(fitting), *self._all_services]))

    def _named_services(self, bridge: str) -> Iterator[tuple[frozenset[str], range]]:
        """Yield the context and the TCP ports of each rule that names some and does not drop."""
        options = "-OOpenFlow15", "--no-names", "--no-stats"
        for rule in self._run("ovs-ofctl", *options, "dump-flows", bridge, "tcp").splitlines():
            match, _, actions = rule.partition("actions=")
            service = _SERVICE.search(match)
            if service and actions != "drop":
                first = int(service[1], 0)
                mask = int(service[2] or "0xffff", 0)
                width = max(1, mask & -mask)  # the mask's lowest bit
                ports = range(max(1, first), first + width)
                yield frozenset(_CONTEXT.findall(match)), ports

    def _trace(self, sender: Endpoint, headers: str, state: str = "new") -> Trace:
        """Trace a packet from the sender. Each pass through conntrack gives it that `state`."""
        self.count += 1
        if sender.interface not in self._openflow_ports:  # this datapath lacks its type
            return Trace("", [])
        packet = f"in_port={self._openflow_ports[sender.interface]},{headers}"
        if sender.vlan:
            packet += f",dl_vlan={sender.vlan}"
        if tunnel := sender.tunnel:
            packet += f",tun_id={key_into(sender)},tun_src={tunnel.remote},tun_dst={tunnel.local}"
        states = ["--ct-next", f"trk,{state}"] * _MOST_PASSES_OF_CONNTRACK
        text = self._run("ovs-appctl", "ofproto/trace", sender.bridge.name, packet, *states)
        return Trace(text, list(self._exits(text)))

    def _exits(self, trace: str) -> Iterator[Exit]:
        """Yield the exits of a trace, by following its datapath actions."""
        # Each pass through conntrack starts a leg, whose `Flow:` has the VLAN at that point.
        legs = re.findall(r"^Flow: (.*?)$.*?^Datapath actions: (.*?)$", trace, re.M | re.DOTALL)
        for flow, actions in legs:
            vlans = [int(vlan) for vlan in re.findall(r"\bdl_vlan=(\d+)", flow)]
            tunnel = ""
            for action in _ACTION.finditer(actions):
                if action["tunnel"]:
                    tunnel = action["tunnel"]
                elif action["vlan"]:
                    vlans.append(int(action["vlan"]))
                elif action["pop"]:
                    vlans = vlans[:-1]
                elif len(vlans) < 2:  # a twin has no far end for two tags
                    vlan = vlans[0] if vlans else 0
                    yield from self._exits_at(action["port"], vlan or None, tunnel)

    def _exits_at(self, port: str, vlan: int | None, tunnel: str) -> Iterator[Exit]:
        """Yield the exits at a port of the datapath. All tunnels of a kind share one such port."""
        fields = dict(re.findall(r"\b(tun_id|src|dst)=([\w.]+)", tunnel))
        remote = fields.get("dst")
        key = fields.get("tun_id", "0")
        for interface in self._by_datapath_port[port]:
            options = interface.options
            out_key = options.get("out_key", options.get("key", "0"))
            has_that_key = out_key == "flow" or _key_value(out_key) == _key_value(key)
            if interface.is_device:
                yield Exit(interface, vlan, None)
            elif remote and has_that_key and options.get("remote_ip") in (remote, "flow"):
                local = _local_address_for(remote, fields.get("src", ""))
                yield Exit(interface, vlan, Tunnelled(remote, local, key))


def key_into(endpoint: Endpoint) -> str:
    """Return the tunnel key with which the endpoint's packets must arrive at the host."""
    assert endpoint.tunnel
    in_key = endpoint.interface.options.get("in_key", "flow")
    return endpoint.tunnel.key if in_key == "flow" else in_key


def behind(endpoint: Endpoint, way_out: Exit) -> Endpoint:
    """Return the endpoint as it stands behind that exit's VLAN and tunnel."""
    return replace(endpoint, vlan=way_out.vlan, tunnel=way_out.tunnel)


def is_routed(a: Endpoint, b: Endpoint) -> bool:
    """Tell whether traffic between two endpoints crosses a logical router."""
    return bool(a.gateway and b.gateway and a.switch != b.switch)


def _widest_first(rule_counts: Counter[range]) -> list[range]:
    """Sort port ranges: wide ones first, then those that many rules name, then the lowest."""

    def rank(ports: range) -> tuple[int, int, int]:
        return -min(len(ports), _ENOUGH_PORTS_IN_A_RANGE), -rule_counts[ports], ports.start

    return sorted(filter(None, rule_counts), key=rank)


def _transport_header(protocol: str, source: int, destination: int, tcp_flags: str) -> str:
    if protocol.startswith("tcp"):
        return f"tcp_src={source},tcp_dst={destination},tcp_flags={tcp_flags}"
    return f"udp_src={source},udp_dst={destination}"


def _headers(sender: Endpoint, receiver: Endpoint, protocol: str) -> str:
    """Return the Ethernet and IP fields of a packet, as `ofproto/trace` takes them."""
    mac = sender.gateway.mac if sender.gateway and is_routed(sender, receiver) else receiver.mac
    addresses = f"nw_src={sender.address},nw_dst={receiver.address}"
    if protocol.endswith("6"):
        source = ipv6_address_for(sender.address)
        addresses = f"ipv6_src={source},ipv6_dst={ipv6_address_for(receiver.address)}"
    return f"{protocol},dl_src={sender.mac},dl_dst={mac},{addresses},nw_ttl=64"


def _local_address_for(remote: str, local: str) -> str:
    """Return the host's tunnel address if it shares a /8 with `remote`, or else one beside that.

    The twin has no router between the ends of a tunnel.
    """
    network, _, last = remote.rpartition(".")
    is_near = local != remote and local.partition(".")[0] == remote.partition(".")[0]
    return local if is_near else f"{network}.{2 if last == '1' else 1}"


def _key_value(key: str) -> int:
    """Return a tunnel key as a number, or -1 if it is none."""
    if not key.isalnum():
        return -1
    return int(key, 16 if key.lower().startswith("0x") else 10)
