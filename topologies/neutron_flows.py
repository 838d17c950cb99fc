"""OpenFlow tables in the manner of Neutron's OVS agent, with distributed routing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from topologies.hybrid_port import Tenant

# Neutron's own numbers, on br-int and then on br-tun.
_DVR_TO_SRC_MAC, _ARP_SPOOF, _MAC_SPOOF, _TRANSIENT = 1, 24, 25, 60
_DVR_PROCESS, _PATCH_TO_TUNNEL, _TUNNEL_TO_VLAN, _DVR_NOT_LEARN = 1, 2, 4, 9
_LEARN, _UNICAST, _ARP_RESPONDER, _FLOOD = 10, 20, 21, 22

TO_TUNNEL_BRIDGE, TO_INTEGRATION_BRIDGE, TUNNEL = "patch-tun", "patch-int", "vxlan-peer"
_GROUP_BIT = "01:00:00:00:00:00"


@dataclass(frozen=True)
class LocalNetwork:
    """A tenant network as one node sees it."""

    vlan: int
    tunnel_id: int
    local: Sequence[Tenant]
    remote: Sequence[Tenant]
    gateway_ip: str
    gateway_mac: str | None
    """None if the network has no router."""


def integration_flows(networks: Sequence[LocalNetwork], peer_dvr_mac: str) -> str:
    flows = [
        _flow(0, 0, "", _go(_TRANSIENT)),
        _flow(0, 2, f"in_port={TO_TUNNEL_BRIDGE},dl_src={peer_dvr_mac}", _go(_DVR_TO_SRC_MAC)),
        *(_flow(table, 0, "", "drop") for table in (_DVR_TO_SRC_MAC, _ARP_SPOOF, _MAC_SPOOF)),
        _flow(_TRANSIENT, 3, "", "normal"),
    ]
    for network in networks:
        for tenant in network.local:
            flows += _port_flows(network, tenant)
    return "".join(flows)


def tunnel_flows(networks: Sequence[LocalNetwork], own_dvr_mac: str, peer_dvr_mac: str) -> str:
    learn = (
        f"learn(table={_UNICAST},priority=1,hard_timeout=300,vlan_tci[0..11],eth_dst=eth_src,"
        "load:0->vlan_tci,load:tun_id->tun_id,output:in_port)"
    )
    flows = [
        _flow(0, 1, f"in_port={TO_INTEGRATION_BRIDGE}", _go(_DVR_PROCESS)),
        _flow(0, 1, f"in_port={TUNNEL}", _go(_TUNNEL_TO_VLAN)),
        _flow(_DVR_PROCESS, 0, "", _go(_PATCH_TO_TUNNEL)),
        _flow(_PATCH_TO_TUNNEL, 1, "arp,dl_dst=ff:ff:ff:ff:ff:ff", _go(_ARP_RESPONDER)),
        _flow(_PATCH_TO_TUNNEL, 0, f"dl_dst=00:00:00:00:00:00/{_GROUP_BIT}", _go(_UNICAST)),
        _flow(_PATCH_TO_TUNNEL, 0, f"dl_dst={_GROUP_BIT}/{_GROUP_BIT}", _go(_FLOOD)),
        _flow(_DVR_NOT_LEARN, 1, f"dl_src={peer_dvr_mac}", f"output:{TO_INTEGRATION_BRIDGE}"),
        _flow(_DVR_NOT_LEARN, 0, "", _go(_LEARN)),
        _flow(_LEARN, 1, "", f"{learn},output:{TO_INTEGRATION_BRIDGE}"),
        *(_flow(table, 0, "", _go(_FLOOD)) for table in (_UNICAST, _ARP_RESPONDER)),
        *(_flow(table, 0, "", "drop") for table in (0, _TUNNEL_TO_VLAN, _FLOOD)),
    ]
    for network in networks:
        flows += _network_flows(network, own_dvr_mac)
    return "".join(flows)


def _port_flows(network: LocalNetwork, tenant: Tenant) -> Iterator[str]:
    port = f"qvo-{tenant.name}"
    yield _flow(0, 10, f"arp,in_port={port}", _go(_ARP_SPOOF))
    yield _flow(0, 9, f"in_port={port}", _go(_MAC_SPOOF))
    yield _flow(_ARP_SPOOF, 2, f"arp,in_port={port},arp_spa={tenant.ip}", _go(_MAC_SPOOF))
    yield _flow(_MAC_SPOOF, 2, f"in_port={port},dl_src={tenant.mac}", _go(_TRANSIENT))
    if network.gateway_mac:
        # A packet that the other node has routed gets the gateway's address back.
        deliver = f"strip_vlan,mod_dl_src:{network.gateway_mac},output:{port}"
        yield _flow(_DVR_TO_SRC_MAC, 4, f"dl_vlan={network.vlan},dl_dst={tenant.mac}", deliver)


def _network_flows(network: LocalNetwork, own_dvr_mac: str) -> Iterator[str]:
    vlan, gateway = f"dl_vlan={network.vlan}", network.gateway_mac
    send = f"strip_vlan,set_tunnel:{network.tunnel_id},output:{TUNNEL}"
    receive = f"mod_vlan_vid:{network.vlan},{_go(_DVR_NOT_LEARN)}"
    yield _flow(_TUNNEL_TO_VLAN, 1, f"tun_id={network.tunnel_id}", receive)
    yield _flow(_FLOOD, 1, vlan, send)
    if gateway:
        # Every node has the same gateway, which must therefore never be seen in the tunnel.
        disguise = f"mod_dl_src:{own_dvr_mac},{_go(_PATCH_TO_TUNNEL)}"
        yield _flow(_DVR_PROCESS, 3, f"arp,{vlan},arp_tpa={network.gateway_ip}", "drop")
        yield _flow(_DVR_PROCESS, 2, f"{vlan},dl_dst={gateway}", "drop")
        yield _flow(_DVR_PROCESS, 1, f"{vlan},dl_src={gateway}", disguise)
    for tenant in network.remote:
        yield _flow(_UNICAST, 2, f"{vlan},dl_dst={tenant.mac}", send)
        yield _flow(_ARP_RESPONDER, 1, f"arp,{vlan},arp_tpa={tenant.ip}", _answer_arp(tenant))


def _answer_arp(tenant: Tenant) -> str:
    turn_round = [
        f"move:{a}[]->{b}[]"
        for a, b in (("eth_src", "eth_dst"), ("arp_sha", "arp_tha"), ("arp_spa", "arp_tpa"))
    ]
    answer = {"arp_op": 2, "eth_src": tenant.mac, "arp_sha": tenant.mac, "arp_spa": tenant.ip}
    return ",".join([*turn_round, *(f"set_field:{v}->{k}" for k, v in answer.items()), "in_port"])


def _go(table: int) -> str:
    return f"resubmit(,{table})"


def _flow(table: int, priority: int, match: str, actions: str) -> str:
    return f"table={table},priority={priority},{match} actions={actions}\n"
