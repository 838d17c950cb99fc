"""Sensible rows for the northbound tables, since a schema does not say what a string means.

Row 1 of each table is in use on switch 1 or router 1. A table that is not here gets rows from its
schema alone, and a column that a version lacks is left out.
"""

from math import ceil
from random import Random
from typing import NamedTuple

from fabricbench.walks.ovn.deployment import CHASSIS
from fabricbench.walks.usage import keys_in

Values = dict[str, object]
"""The values of a row's columns. A list is a set, and a dict is a map."""

OUTSIDE = 3
"""This switch leads out, and the router's port of that number is its gateway."""


class Row(NamedTuple):
    table: str
    number: int


def pod_mac(number: int) -> str:
    return f"02:00:00:01:00:{number:02x}"


def router_mac(number: int) -> str:
    return f"02:00:00:ff:00:{number:02x}"


def pod_address(number: int) -> str:
    return f"10.1.0.{number + 1}"


def sample(row: Row) -> Values:
    """Return the values of a row. Its number is below 250."""
    of_any_row: Values = {"name": f"{row.table.lower()}{row.number}"}
    for samples_of in (_of_switching, _of_routing, _of_policy, _of_services):
        of_any_row |= samples_of(row.number).get(row.table, {})
    return of_any_row


def _of_switching(number: int) -> dict[str, Values]:
    addresses = f"{pod_mac(number)} {pod_address(number)} fd01::{number + 1}"
    return {
        "Logical_Switch_Port": {
            "name": f"pod{number}",
            "addresses": [addresses],
            "port_security": [addresses],
            "dhcpv4_options": Row("DHCP_Options", 1),
        },
        "Logical_Switch": {"other_config": {"subnet": f"10.{number}.0.0/16"}},
        "Forwarding_Group": {
            "vip": f"10.1.4.{number}",
            "vmac": f"02:00:00:04:00:{number:02x}",
            "child_port": ["pod1", "pod2"],
        },
        "DHCP_Options": {
            "cidr": "10.1.0.0/16",
            "options": {
                "server_id": "10.1.0.1",
                "server_mac": router_mac(1),
                "router": "10.1.0.1",
                "lease_time": str(3600 + number),
            },
        },
        "DNS": {"records": {f"pod{number}.test": f"{pod_address(number)} fd01::{number + 1}"}},
        "Mirror": {"filter": "from-lport", "type": "gre", "sink": f"172.16.1.{number}"},
        "Mirror_Rule": {"match": f"udp.dst == {number}", "priority": number},
        "Chassis_Template_Var": {
            "chassis": f"hv{number}",
            "variables": {"port": str(7000 + number)},
        },
        "Connection": {"target": f"punix:{number}.sock"},
    }


def _of_routing(number: int) -> dict[str, Values]:
    gateway = f"logical_router_port{OUTSIDE}"
    chassis = CHASSIS if number == 1 else f"hv{number}"
    return {
        "Logical_Router_Port": {
            "mac": router_mac(number),
            "networks": [f"10.{number}.0.1/16", f"fd{number:02x}::1/64"],
            "ipv6_ra_configs": {"address_mode": "slaac"},
        },
        "Logical_Router_Static_Route": {
            "ip_prefix": f"192.168.{number}.0/24",
            "nexthop": f"10.{OUTSIDE}.1.{number}",
        },
        "Logical_Router_Policy": {
            "priority": number,
            "match": f"ip4.dst == 198.18.{number}.0/24",
            "action": "reroute",
            "nexthops": [f"10.{OUTSIDE}.1.{number}"],
        },
        "NAT": {
            "type": "dnat_and_snat",
            "external_ip": f"10.{OUTSIDE}.2.{number}",
            "logical_ip": pod_address(number),
            "logical_port": f"pod{number}",
            "external_mac": f"02:00:00:02:00:{number:02x}",
        },
        "Gateway_Chassis": {"chassis_name": chassis, "priority": 250 - number},
        "HA_Chassis": {"chassis_name": chassis, "priority": 250 - number},
        "BFD": {"logical_port": gateway, "dst_ip": f"10.{OUTSIDE}.1.{number}"},
        "Static_MAC_Binding": {
            "logical_port": gateway,
            "ip": f"10.{OUTSIDE}.1.{number}",
            "mac": f"02:00:00:03:00:{number:02x}",
        },
        "DHCP_Relay": {"servers": f"10.2.1.{number}"},
    }


def _of_policy(number: int) -> dict[str, Values]:
    return {
        "Address_Set": {"addresses": [f"10.2.{number}.{host}" for host in range(1, 4)]},
        "ACL": {
            "priority": 1000 + number,
            "direction": "to-lport" if number % 2 else "from-lport",
            "match": (
                "outport == @port_group1 && ip4.src == {$address_set1, $port_group1_ip4} && "
                f"tcp.dst == {{{number}, 80, ^port}}"
                if number % 2
                else f"inport == @port_group1 && udp.dst == {number}"
            ),
            "action": "allow-related" if number % 2 else "reject",
            "meter": "meter1",
            "log": True,
        },
        "QoS": {
            "priority": number,
            "direction": "from-lport",
            "match": f'inport == "pod1" && udp.dst == {100 + number}',
            "action": {"dscp": 8},
            "bandwidth": {"rate": 1000 + number},
        },
        "Meter": {"unit": "pktps", "bands": [Row("Meter_Band", 100 + number)]},
        "Meter_Band": {"rate": 100 + number},
        "Copp": {"meters": dict.fromkeys(("arp", "dhcpv4-opts", "reject"), f"meter{number}")},
        "Sample_Collector": {"id": number, "set_id": number, "probability": 65535},
        "Sample": {"metadata": number},
        "Sampling_App": {"id": number, "type": ("drop", "acl-new", "acl-est")[number % 3]},
    }


def _of_services(number: int) -> dict[str, Values]:
    front = f"10.96.0.{number}:80"
    return {
        "Load_Balancer": {
            "protocol": "tcp",
            "vips": {
                front: f"{pod_address(1)}:8080,{pod_address(2)}:8080",
                f"[fd96::{number}]:80": "[fd01::2]:8080,[fd01::3]:8080",
            },
        },
        "Load_Balancer_Health_Check": {"vip": front},
        "Logical_Switch_Port_Health_Check": {
            "src_ip": "10.1.0.254",
            "address": pod_address(1),
            "port": number,
        },
        "Network_Function": {
            "id": number,
            "inport": Row("Logical_Switch_Port", 1),
            "outport": Row("Logical_Switch_Port", 2),
        },
        "Network_Function_Group": {"id": number},
    }


# Each word is a key with its values, from ovn-nb(5). A bare key is true or false.
# No load balancer gets `hairpin_snat_ip`, which ovn-northd 26.03 frees twice once it is unset.
KEYS = {
    ("NB_Global", "options"): """
        mac_prefix=0a:00:00 controller_event use_logical_dp_groups ignore_lsp_down use_ct_inv_match
        default_acl_drop debug_drop_domain_id=1 debug_drop_collector_set=1 use_common_zone
        acl_ct_translation always_tunnel vxlan_mode ecmp_nexthop_monitor_enable
        svc_monitor_mac=02:00:00:05:00:01 mac_binding_removal_limit=9 bfd-min-rx=200""",
    ("Logical_Switch", "other_config"): """
        exclude_ips=10.1.0.9 ipv6_prefix=fd01:: mcast_snoop mcast_querier mcast_flood_unregistered
        vlan-passthru broadcast-arps-to-all-routers fdb_age_threshold=60 ct-zone-limit=99
        enable-stateless-acl-with-lb requested-tnl-key=99""",
    ("Logical_Switch_Port", "options"): f"""
        requested-chassis={CHASSIS}|hv2|{CHASSIS},hv2|hv2,{CHASSIS} activation-strategy=rarp
        iface-id-ver=9 qos_max_rate=1000000 hostname=a force_fdb_lookup disable_arp_nd_rsp
        mcast_flood mcast_flood_reports pkt_clone_type=mc_unknown ct-zone-limit=99
        requested-tnl-key=99""",
    ("Load_Balancer", "options"): """
        reject distributed skip_snat add_route neighbor_responder=all|none
        affinity_timeout=60 ct_flush use_stateless_nat""",
    ("Load_Balancer", "ip_port_mappings"): f"{pod_address(1)}=pod1:10.1.0.254",
    ("Load_Balancer_Health_Check", "options"): "interval=9",
    ("ACL", "options"): "apply-after-lb persist-established log-related",
    ("Logical_Router", "options"): f"""
        chassis={CHASSIS} dnat_force_snat_ip=10.1.0.1 lb_force_snat_ip=router_ip mcast_relay
        dynamic_neigh_routers always_learn_from_arp_request snat-ct-zone=99 ct-zone-limit=99
        mac_binding_age_threshold=60 ct-commit-all disable_garp_rarp dynamic-routing
        dynamic-routing-redistribute=connected,static,nat,lb requested-tnl-key=98""",
    ("Logical_Router_Port", "options"): """
        reside-on-redirect-chassis redirect-type=bridged mcast_flood prefix_delegation prefix
        route_table=a gateway_mtu=1400 requested-tnl-key=99""",
    ("Logical_Router_Port", "ipv6_ra_configs"): """
        address_mode=dhcpv6_stateful mtu=1400 send_periodic rdnss=fd01::1 dnssl=test""",
    ("Logical_Router_Static_Route", "options"): "ecmp_symmetric_reply",
    ("Logical_Router_Policy", "options"): "pkt_mark=9",
    ("NAT", "options"): "stateless add_route",
    ("DHCP_Options", "options"): "mtu=1400 dns_server=10.1.0.9",
    ("DNS", "options"): "ovn-owned",
}

OTHER_VALUES: dict[tuple[str, str], list[object]] = {
    ("Logical_Switch_Port", "type"): ["localport", "virtual", "external", "remote", "l2gateway"],
    ("Logical_Switch_Port", "addresses"): [["dynamic"], ["unknown"]],
    ("Logical_Switch_Port", "parent_name"): ["pod2"],
    ("Logical_Router_Static_Route", "nexthop"): ["discard", f"fd{OUTSIDE:02x}::9"],
    ("Logical_Router_Static_Route", "ip_prefix"): ["0.0.0.0/0"],
    ("Logical_Router_Static_Route", "route_table"): ["a"],
    ("Logical_Router_Static_Route", "output_port"): [f"logical_router_port{OUTSIDE}"],
    ("NAT", "external_port_range"): ["1000-2000"],
    ("NAT", "match"): ["udp"],
}
"""These strings select a feature, so another row's would show nothing."""


def some_keys(table: str, own: Values, random: Random, share: float = 0.5) -> Values:
    """Return the table's maps of options, each with that share of its keys."""
    maps: Values = {}
    for column in own:
        if keys := keys_in(KEYS.get((table, column), "")):
            chosen = random.sample(list(keys), ceil(share * len(keys)))
            maps[column] = {key: random.choice(keys[key]) for key in chosen}
    return maps
