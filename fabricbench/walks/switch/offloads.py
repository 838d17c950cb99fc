"""Packets whose checksums or segmentation are left to a device, through actions and tunnels.

The dummy ports pretend to offload. A version that lacks one of their options ignores it.
"""

from collections.abc import Iterator

from fabricbench.model.scripts import Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.declared import Declared
from fabricbench.walks.steps import appctl, in_part, rule, tool
from fabricbench.walks.switch import tunnels
from fabricbench.walks.switch.packets import PACKETS

_CYCLES = 3
_FIRST_TUNNEL = 100
_LARGE_PACKET = 1400
_SENT = ("tcp", "udp", "tcp6", "udp6")
_OFFLOADS = (
    "ol_ip_csum=true ol_ip_csum_set_good=true ol_ip_rx_csum_set_good=true "
    "ol_l4_rx_csum_set_good=true",
    "ol_ip_rx_csum_set_partial=true ol_l4_rx_csum_set_partial=true ol_ip_tx_csum=true "
    "ol_l4_tx_csum=true ol_out_ip_tx_csum=true ol_out_udp_tx_csum=true",
    "ol_ip_rx_csum_set_bad=true ol_l4_rx_csum_set_bad=true",
    "ol_tso_segsz=500",
)
"""Port 1 has the first of these, port 2 the second, and so on."""
_ACTIONS = (
    "dec_ttl,mod_nw_ecn:1",
    "ct(commit,zone=5,nat(src=10.9.0.1:1000-2000))",
    "push_vlan:0x8100",
    "push_mpls:0x8847",
    "encap(nsh(md_type=1)),encap(ethernet)",
    "controller",
    "output(port=9,max_len=100)",
)


def script(declared: Declared) -> Script:
    # Up to OVS 3.7, an offloaded packet in a tunnel without Ethernet aborts the switch.
    kinds = [
        (name, family, options)
        for name, family, options in tunnels.KINDS
        if name in declared.interface_types and name != "srv6" and "packet_type" not in options
    ]
    steps = [*_ports(), *in_part("underlay", tunnels.UNDERLAY)]
    outputs = [f"clone({actions},output:9)" for actions in _ACTIONS]
    for number, kind in enumerate(kinds, _FIRST_TUNNEL):
        steps += in_part(f"tunnel {number}", tunnels.tunnel(number, kind))
        outputs.append(f"output:{number}")
    steps.append(rule("priority=0,actions=output:9"))
    for port in range(1, len(_OFFLOADS) + 1):
        for protocol in ("ip", "ipv6"):
            chosen = (each for each in outputs if protocol == "ip" or "nat" not in each)
            steps.append(rule(f"in_port={port},{protocol},actions={','.join(chosen)},output:2"))
    opening = (*bridges.EMPTY_DATABASE, _ALLOWING_SEGMENTATION, *bridges.STARTING, _BRIDGE)
    return Script("offloads", opening, tuple(steps), (*_packets(), *bridges.FORGETTING), _CYCLES)


_BRIDGE = bridges.bridge("br0")
_ALLOWING_SEGMENTATION = tool(
    "ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:userspace-tso-enable=true"
)


def _ports() -> Iterator[Step]:
    yield bridges.interface("p9", "type=dummy ofport_request=9 options:tx_pcap=sent.pcap")
    for number, offloads in enumerate(_OFFLOADS, 1):
        options = " ".join(f"options:{option}" for option in offloads.split())
        yield bridges.interface(f"p{number}", f"type=dummy ofport_request={number} {options}")


def _packets() -> Iterator[Step]:
    for port in range(1, len(_OFFLOADS) + 1):
        for name in _SENT:
            sending = appctl(
                f"netdev-dummy/receive p{port} {PACKETS[name].text} --len {_LARGE_PACKET}"
            )
            yield from in_part(f"port {port}", [sending])
