"""Trace and send packets through OVN's flows, and run each command of its two daemons."""

import struct
from collections.abc import Iterator
from random import Random

from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.garbling import garbled_frame
from fabricbench.walks.ovn.declared import OvnDeclared
from fabricbench.walks.ovn.deployment import OTHER_CHASSIS_ADDRESS, SYNC, sbctl, send
from fabricbench.walks.ovn.network import Network, switch_port_of, unplugging, updating
from fabricbench.walks.ovn.samples import OUTSIDE, Row, Values, pod_address, pod_mac, router_mac
from fabricbench.walks.steps import in_part
from fabricbench.walks.switch import tunnels
from fabricbench.walks.switch.frames import ICMPV6, UDP, Way, udp
from fabricbench.walks.switch.packets import DESTINATION_MAC, PACKETS, SOURCE_MAC
from fabricbench.walks.usage import Vocabulary, arguments_for

_CYCLES = 4
_MISTAKES_OF_A_REQUEST = 30
_SENDER = switch_port_of(1)
_ROUTER = router_mac(1)
_DESTINATIONS = {
    "a pod": (pod_mac(2), pod_address(2), "fd01::3"),
    "a pod of another chassis": (pod_mac(3), pod_address(3), "fd01::4"),
    "a load balancer": (_ROUTER, "10.96.0.1", "fd96::1"),
    "the router": (_ROUTER, "10.1.0.1", "fd01::1"),
    "a route": (_ROUTER, "192.168.1.9", f"fd{OUTSIDE:02x}::9"),
    "a policy": (_ROUTER, "198.18.1.9", "fd02::9"),
    "a floating address": (_ROUTER, f"10.{OUTSIDE}.2.2", "fd99::9"),
    "everyone": ("ff:ff:ff:ff:ff:ff", "10.1.0.1", "ff02::1"),
}
"""The MAC, the IPv4 address and the IPv6 address of each."""

# These would end the script, or make it wait.
_LEFT_ALONE = ("exit", "pause", "debug/pause", "debug/delay", "debug/enable-timewarp", "vlog/")
_VOCABULARY: Vocabulary = {
    "microflow": (f"'inport == \"pod1\" && eth.src == {pod_mac(1)} && eth.dst == {pod_mac(2)}'",),
    "counter": ("hmap_expand",),
    "n_threads": ("2",),
}


def scripts(declared: OvnDeclared, random: Random) -> Iterator[Script]:
    opening = (
        *Network(declared, size=3).opening(),
        *tunnels.UNDERLAY,
        tunnels.knowing(OTHER_CHASSIS_ADDRESS),
        unplugging(3),
        SYNC,
        sbctl("lsp-bind pod3 hv2"),
        SYNC,
    )
    yield Script("traces", opening, tuple(_traces()))

    snooping: Values = {"other_config": {"mcast_snoop": "true"}}
    steps = (send(updating(Row("Logical_Switch", 1), snooping)), SYNC)
    packets = [packet for name in _DESTINATIONS for packet in _packets_to(name)]
    sending = (bridges.receive(_SENDER, packet) for packet in (*packets, *_requests()))
    yield Script("packets", opening, steps, (*sending, SYNC, *bridges.FORGETTING), _CYCLES)
    wrong = (garbled_frame(frame, random) for frame in _MISTAKES_OF_A_REQUEST * list(_requests()))
    sending = (bridges.receive(_SENDER, frame) for frame in wrong)
    yield Script("wrong requests", opening, (*sending, SYNC))
    yield Script("commands", opening, (*_commands(declared, random), SYNC))


def _traces() -> Iterator[Step]:
    for name in _DESTINATIONS:
        yield from in_part(name, (bridges.trace(_SENDER, each) for each in _packets_to(name)))


def _packets_to(destination: str) -> Iterator[str]:
    """Yield a packet of each kind, from the first pod to that destination."""
    mac, address, ipv6_address = _DESTINATIONS[destination]
    replacements = {
        SOURCE_MAC: pod_mac(1),
        DESTINATION_MAC: mac,
        "10.1.0.1": pod_address(1),
        "10.2.0.2": address,
        "2001:db8:1::1": "fd01::2",
        "2001:db8:2::2": ipv6_address,
    }
    texts = [packet.text for packet in PACKETS.values() if not packet.headers.isalnum()]
    texts.append(PACKETS["udp"].text.replace("ttl=64", "ttl=1"))
    texts.append(PACKETS["udp"].text.replace("dst=80", "dst=2"))  # which an ACL rejects
    for text in dict.fromkeys(texts):
        packet = text
        for usual, ours in replacements.items():
            packet = packet.replace(usual, ours)
        yield packet


def _requests() -> Iterator[str]:
    """Yield the requests that ovn-controller answers itself: DHCP, DNS and router discovery."""
    client = bytes.fromhex(pod_mac(1).replace(":", ""))
    bootp = struct.pack("!BBBx24x16s192xI", 1, 1, len(client), client, 0x63825363)
    to_everyone = Way("0.0.0.0", "255.255.255.255", "ff:ff:ff:ff:ff:ff", pod_mac(1))
    for message_type in (1, 3, 7, 8):  # discover, request, release and inform
        options = bytes([53, 1, message_type, 255])
        yield to_everyone.frame(UDP, udp(68, 67, bootp + options))

    to_router = Way(pod_address(1), "10.1.0.1", _ROUTER, pod_mac(1))
    for name in (b"\4pod2\4test\0", b"\6absent\0"):
        for record_type in (1, 12, 28, 255):  # A, PTR, AAAA and any
            query = struct.pack("!HHH6x", 1, 0x100, 1) + name + struct.pack("!HH", record_type, 1)
            yield to_router.frame(UDP, udp(1234, 53, query))

    to_routers = Way("fd01::2", "ff02::2", "33:33:00:00:00:02", pod_mac(1), hops=255)
    yield to_routers.frame(ICMPV6, bytes([133]) + bytes(7))


def _commands(declared: OvnDeclared, random: Random) -> Iterator[Command]:
    listed = {
        "ovn-northd": declared.northd_commands,
        "ovn-controller": declared.controller_commands,
    }
    for daemon, commands in listed.items():
        for name, usage in commands.items():
            if not name.startswith(_LEFT_ALONE):
                arguments = arguments_for(usage, _VOCABULARY, random, optional=0)
                yield Command(("ovs-appctl", "-t", daemon, name, *arguments), part=name)
