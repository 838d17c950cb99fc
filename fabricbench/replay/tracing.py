"""Ask a twin's switch what it would do with a packet, by `ofproto/trace`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from typing import NamedTuple

from fabricbench.model.captured import Host, Interface
from fabricbench.replay.stations import Station, Tunnelled
from fabricbench.topology.ipv6 import twin
from fabricbench.topology.openflow import trace_steps

Command = Callable[..., str]
"""Runs one beside the switch, and gives its output."""

_SOURCE_PORT = 40000
_MOST_PASSES_OF_CONNTRACK = 8
_PORT = re.compile(r"^ {4}(\S+) (\d+)/(\d+):", re.MULTILINE)
_ACTION = re.compile(
    r"set\(tunnel\((?P<tunnel>.*?flags\([^)]*\))|push_vlan\((?:tpid=\w+,)?vid=(?P<vlan>\d+)"
    r"|(?P<pop>pop_vlan)|(?:^|(?<=,)|(?<=clone\()|(?<=le\())(?P<port>\d+)(?=[,)]|$)"
)
_CONTEXT = re.compile(
    r"\b(?:(?:reg\d+|metadata|in_port|dl_src|dl_dst)=[\w:]+|nw_(?:src|dst)=[\d./]+)(?=[ ,]|$)",
    re.MULTILINE,
)
_SERVICE = re.compile(r"\btp_dst=(\w+)(?:/(\w+))?")


class Exit(NamedTuple):
    interface: Interface
    vlan: int | None
    tunnel: Tunnelled | None


@dataclass(frozen=True)
class Trace:
    text: str
    exits: list[Exit]

    @property
    def selective_rules(self) -> int:
        return len(re.findall(r"^ *\d+\. \S+, priority", self.text, re.MULTILINE))

    def reaches(self, station: Station) -> bool:
        return any(
            (each.interface, each.vlan) == (station.interface, station.vlan)
            and (each.tunnel and each.tunnel.key) == (station.tunnel and station.tunnel.key)
            for each in self.exits
        )

    def __str__(self) -> str:
        return trace_steps(self.text)


class Tracer:
    def __init__(self, host: Host, devices: Mapping[Interface, str], run: Command) -> None:
        """`devices` has the name of each interface in the twin."""
        self.count = 0
        self._run = run
        # Then a tunnel shows as on the kernel datapath, and needs no route to its peer.
        run("ovs-appctl", "dpif/set-dp-features", host.bridges[0].name, "tnl_push_pop", "false")
        listed = {k[0]: k[1:] for k in _PORT.findall(run("ovs-appctl", "dpif/show"))}
        self._numbers = {k: listed[name][0] for k, name in devices.items() if name in listed}
        self._by_datapath_port = defaultdict(list)
        for each in self._numbers:
            self._by_datapath_port[listed[devices[each]][1]].append(each)
        self._services = [k for each in host.bridges for k in self._named_services(each.name)]
        self._all_services = _widest_first(Counter(ports for _, ports in self._services))

    def request(self, sender: Station, receiver: Station, protocol: str, port: int) -> Trace:
        ports = f"{protocol[:3]}_src={_SOURCE_PORT},{protocol[:3]}_dst={port}"
        flags = ",tcp_flags=syn" * protocol.startswith("tcp")
        return self._trace(sender, f"{_headers(sender, receiver, protocol)},{ports}{flags}", "new")

    def reply(self, server: Station, client: Station, protocol: str, port: int) -> Trace:
        ports = f"{protocol[:3]}_src={port},{protocol[:3]}_dst={_SOURCE_PORT}"
        flags = ",tcp_flags=ack" * protocol.startswith("tcp")
        return self._trace(
            server, f"{_headers(server, client, protocol)},{ports}{flags}", "est,rpl"
        )

    def permits(self, client: Station, server: Station, protocol: str, port: int) -> bool:
        gets_there = self.request(client, server, protocol, port).reaches(server)
        return gets_there and self.reply(server, client, protocol, port).reaches(client)

    def resolves(self, asking: Station, asked: Station) -> bool:
        """Whether ARP gets an answer, from the other or from the switch."""

        def arp(own: Station, other: Station, code: int, to: str) -> Trace:
            addresses = f"arp_sha={own.mac},arp_spa={own.address},arp_tpa={other.address}"
            return self._trace(own, f"arp,dl_src={own.mac},dl_dst={to},arp_op={code},{addresses}")

        request = arp(asking, asked, 1, "ff:ff:ff:ff:ff:ff")
        if request.reaches(asking):
            return True
        return request.reaches(asked) and arp(asked, asking, 2, asking.mac).reaches(asking)

    def services(self, trace: Trace) -> list[range]:
        """The TCP ports that rules name, first those that could match beside that packet."""
        context = set(_CONTEXT.findall(trace.text))
        for name, address in set(re.findall(r"\b(nw_src|nw_dst)=([\d.]+),", trace.text)):
            context |= {f"{name}={IPv4Network((address, n), strict=False)}" for n in range(32)}
        fitting = Counter(ports for needed, ports in self._services if needed <= context)
        return list(dict.fromkeys([*_widest_first(fitting), *self._all_services]))

    def _named_services(self, bridge: str) -> Iterator[tuple[frozenset[str], range]]:
        options = "-OOpenFlow15", "--no-names", "--no-stats"
        for rule in self._run("ovs-ofctl", *options, "dump-flows", bridge, "tcp").splitlines():
            match, _, actions = rule.partition("actions=")
            if actions != "drop" and (found := _SERVICE.search(match)):
                first, mask = int(found[1], 0), int(found[2] or "0xffff", 0)
                ports = range(max(1, first), first + max(1, mask & -mask))
                yield frozenset(_CONTEXT.findall(match)), ports

    def _trace(self, sender: Station, headers: str, state: str = "new") -> Trace:
        self.count += 1
        if sender.interface not in self._numbers:  # this datapath lacks its type
            return Trace("", [])
        packet = f"in_port={self._numbers[sender.interface]},{headers}"
        packet += f",dl_vlan={sender.vlan}" * bool(sender.vlan)
        if tunnel := sender.tunnel:
            packet += f",tun_id={key_into(sender)},tun_src={tunnel.remote},tun_dst={tunnel.local}"
        states = ["--ct-next", f"trk,{state}"] * _MOST_PASSES_OF_CONNTRACK
        text = self._run("ovs-appctl", "ofproto/trace", sender.bridge.name, packet, *states)
        return Trace(text, list(self._exits(text)))

    def _exits(self, trace: str) -> Iterator[Exit]:
        """Each leg starts with the VLAN that its own `Flow:` has."""
        legs = re.findall(r"^Flow: (.*?)$.*?^Datapath actions: (.*?)$", trace, re.M | re.DOTALL)
        for flow, actions in legs:
            vlans, tunnel = [int(each) for each in re.findall(r"\bdl_vlan=(\d+)", flow)], ""
            for each in _ACTION.finditer(actions):
                tunnel = each["tunnel"] or tunnel
                vlans = [*vlans, int(each["vlan"])] if each["vlan"] else vlans
                vlans = vlans[:-1] if each["pop"] else vlans
                if each["port"] and len(vlans) < 2:
                    yield from self._exit(each["port"], next(iter(vlans), 0) or None, tunnel)

    def _exit(self, port: str, vlan: int | None, tunnel: str) -> Iterator[Exit]:
        """All tunnels of a kind share one port of the datapath."""
        fields = dict(re.findall(r"\b(tun_id|src|dst)=([\w.]+)", tunnel))
        remote, key = fields.get("dst"), fields.get("tun_id", "0")
        for each in self._by_datapath_port[port]:
            own = each.options.get("out_key", each.options.get("key", "0"))
            is_its_key = own == "flow" or _number(own) == _number(key)
            if each.is_device:
                yield Exit(each, vlan, None)
            elif remote and is_its_key and each.options.get("remote_ip") in (remote, "flow"):
                local = _beside(remote, fields.get("src", ""))
                yield Exit(each, vlan, Tunnelled(remote, local, key))


def key_into(station: Station) -> str:
    """Of what its tunnel brings to the host."""
    assert station.tunnel
    own = station.interface.options.get("in_key", "flow")
    return station.tunnel.key if own == "flow" else own


def behind(station: Station, way_out: Exit) -> Station:
    return replace(station, vlan=way_out.vlan, tunnel=way_out.tunnel)


def is_routed(a: Station, b: Station) -> bool:
    return bool(a.gateway and b.gateway and a.switch != b.switch)


def _widest_first(rules: Counter[range]) -> list[range]:
    return sorted(filter(None, rules), key=lambda k: (-min(len(k), 8), -rules[k], k.start))


def _headers(sender: Station, receiver: Station, protocol: str) -> str:
    mac = sender.gateway.mac if sender.gateway and is_routed(sender, receiver) else receiver.mac
    addresses = f"nw_src={sender.address},nw_dst={receiver.address}"
    if protocol.endswith("6"):
        addresses = f"ipv6_src={twin(sender.address)},ipv6_dst={twin(receiver.address)}"
    return f"{protocol},dl_src={sender.mac},dl_dst={mac},{addresses},nw_ttl=64"


def _beside(remote: str, local: str) -> str:
    """The host's own address, if one /8 holds both. The twin has no router between them."""
    network, _, last = remote.rpartition(".")
    is_near = local != remote and local.partition(".")[0] == remote.partition(".")[0]
    return local if is_near else f"{network}.{2 if last == '1' else 1}"


def _number(key: str) -> int:
    return int(key, 16 if key.lower().startswith("0x") else 10) if key.isalnum() else -1
