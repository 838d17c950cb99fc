"""Make OpenFlow tables in the manner of Neutron's OVS agent, with distributed routing (DVR)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from topologies.hybrid_port import Tenant

# Neutron's tables on br-int
_DVR_TO_SRC_MAC = 1
_ARP_SPOOF = 24
_MAC_SPOOF = 25
_TRANSIENT = 60

# Neutron's tables on br-tun
_DVR_PROCESS = 1
_PATCH_TO_TUNNEL = 2
_TUNNEL_TO_VLAN = 4
_DVR_NOT_LEARN = 9
_LEARN = 10
_UNICAST = 20
_ARP_RESPONDER = 21
_FLOOD = 22

# Names of ports
TO_TUNNEL_BRIDGE = "patch-tun"
TO_INTEGRATION_BRIDGE = "patch-int"
TUNNEL = "vxlan-peer"
_GROUP_BIT = "01:00:00:00:00:00"


@dataclass(frozen=True)
class LocalNetwork:
    """This is a tenant network as one node sees it."""

    vlan: int
    tunnel_id: int
    local: Sequence[Tenant]
    remote: Sequence[Tenant]
    gateway_ip: str
    gateway_mac: str | None
    """This is None if the network has no router."""


def integration_flows(networks: Sequence[LocalNetwork], peer_dvr_mac: str) -> str:
    """Return the flows of br-int, which check each port's addresses and then switch."""
    flows = [
        _flow(0, 0, "", _resubmit(_TRANSIENT)),
        _flow(
            0, 2, f"in_port={TO_TUNNEL_BRIDGE},dl_src={peer_dvr_mac}", _resubmit(_DVR_TO_SRC_MAC)
        ),
        *(_flow(table, 0, "", "drop") for table in (_DVR_TO_SRC_MAC, _ARP_SPOOF, _MAC_SPOOF)),
        _flow(_TRANSIENT, 3, "", "normal"),
    ]
    for network in networks:
        for tenant in network.local:
            flows += _port_flows(network, tenant)
    return "".join(flows)


def tunnel_flows(networks: Sequence[LocalNetwork], own_dvr_mac: str, peer_dvr_mac: str) -> str:
    """Return the flows of br-tun, which map VLANs to tunnel ids and answer ARP locally."""
    learn = (
        f"learn(table={_UNICAST},priority=1,hard_timeout=300,vlan_tci[0..11],eth_dst=eth_src,"
        "load:0->vlan_tci,load:tun_id->tun_id,output:in_port)"
    )
    flows = [
        _flow(0, 1, f"in_port={TO_INTEGRATION_BRIDGE}", _resubmit(_DVR_PROCESS)),
        _flow(0, 1, f"in_port={TUNNEL}", _resubmit(_TUNNEL_TO_VLAN)),
        _flow(_DVR_PROCESS, 0, "", _resubmit(_PATCH_TO_TUNNEL)),
        _flow(_PATCH_TO_TUNNEL, 1, "arp,dl_dst=ff:ff:ff:ff:ff:ff", _resubmit(_ARP_RESPONDER)),
        _flow(_PATCH_TO_TUNNEL, 0, f"dl_dst=00:00:00:00:00:00/{_GROUP_BIT}", _resubmit(_UNICAST)),
        _flow(_PATCH_TO_TUNNEL, 0, f"dl_dst={_GROUP_BIT}/{_GROUP_BIT}", _resubmit(_FLOOD)),
        _flow(_DVR_NOT_LEARN, 1, f"dl_src={peer_dvr_mac}", f"output:{TO_INTEGRATION_BRIDGE}"),
        _flow(_DVR_NOT_LEARN, 0, "", _resubmit(_LEARN)),
        _flow(_LEARN, 1, "", f"{learn},output:{TO_INTEGRATION_BRIDGE}"),
        *(_flow(table, 0, "", _resubmit(_FLOOD)) for table in (_UNICAST, _ARP_RESPONDER)),
        *(_flow(table, 0, "", "drop") for table in (0, _TUNNEL_TO_VLAN, _FLOOD)),
    ]
    for network in networks:
        flows += _network_flows(network, own_dvr_mac)
    return "".join(flows)


def _port_flows(network: LocalNetwork, tenant: Tenant) -> Iterator[str]:
    port = f"qvo-{tenant.name}"
    yield _flow(0, 10, f"arp,in_port={port}", _resubmit(_ARP_SPOOF))
    yield _flow(0, 9, f"in_port={port}", _resubmit(_MAC_SPOOF))
    yield _flow(_ARP_SPOOF, 2, f"arp,in_port={port},arp_spa={tenant.ip}", _resubmit(_MAC_SPOOF))
    yield _flow(_MAC_SPOOF, 2, f"in_port={port},dl_src={tenant.mac}", _resubmit(_TRANSIENT))
    if network.gateway_mac:
        # A packet that the other node has routed gets the gateway's address back.
        deliver = f"strip_vlan,mod_dl_src:{network.gateway_mac},output:{port}"
        yield _flow(_DVR_TO_SRC_MAC, 4, f"dl_vlan={network.vlan},dl_dst={tenant.mac}", deliver)


def _network_flows(network: LocalNetwork, own_dvr_mac: str) -> Iterator[str]:
    vlan = f"dl_vlan={network.vlan}"
    gateway = network.gateway_mac
    send = f"strip_vlan,set_tunnel:{network.tunnel_id},output:{TUNNEL}"
    receive = f"mod_vlan_vid:{network.vlan},{_resubmit(_DVR_NOT_LEARN)}"
    yield _flow(_TUNNEL_TO_VLAN, 1, f"tun_id={network.tunnel_id}", receive)
    yield _flow(_FLOOD, 1, vlan, send)
    if gateway:
        # Every node has the same gateway, which must therefore never be seen in the tunnel.
        disguise = f"mod_dl_src:{own_dvr_mac},{_resubmit(_PATCH_TO_TUNNEL)}"
        yield _flow(_DVR_PROCESS, 3, f"arp,{vlan},arp_tpa={network.gateway_ip}", "drop")
        yield _flow(_DVR_PROCESS, 2, f"{vlan},dl_dst={gateway}", "drop")
        yield _flow(_DVR_PROCESS, 1, f"{vlan},dl_src={gateway}", disguise)
    for tenant in network.remote:
        yield _flow(_UNICAST, 2, f"{vlan},dl_dst={tenant.mac}", send)
        yield _flow(_ARP_RESPONDER, 1, f"arp,{vlan},arp_tpa={tenant.ip}", _answer_arp(tenant))


def _answer_arp(tenant: Tenant) -> str:
    """Return the actions that turn an ARP request into the tenant's reply, and send it back."""
    actions = [
        "move:eth_src[]->eth_dst[]",
        "move:arp_sha[]->arp_tha[]",
        "move:arp_spa[]->arp_tpa[]",
        "set_field:2->arp_op",
        f"set_field:{tenant.mac}->eth_src",
        f"set_field:{tenant.mac}->arp_sha",
        f"set_field:{tenant.ip}->arp_spa",
        "in_port",
    ]
    return ",".join(actions)


def _resubmit(table: int) -> str:
    return f"resubmit(,{table})"


def _flow(table: int, priority: int, match: str, actions: str) -> str:
    return f"table={table},priority={priority},{match} actions={actions}\n"
