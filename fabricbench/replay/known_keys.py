"""A twin takes only these keys of a database's maps. No other key's value is read or stored.

Any program may put anything into these maps, so this is a list of what to keep. A key is here if
ovs-vswitchd.conf.db(5), ovn-controller(8) or ovn-nb(5) defines it, and if it changes how a twin
forwards. Keys that belong to the machine, lead to other machines, or make a daemon wait or keep
silent are not here, since a twin would stall on them.
"""

import re
from collections.abc import Mapping

from fabricbench.model.captured import Key

_MADE_BY_OVN = "ovn-chassis-id ovn-localnet-port ovn-l2gateway-port ovn-l3gateway-port"
_HEALTH_CHECK = "interval timeout success_count failure_count"
_NAMES = {
    # The switch's database.
    ("Open_vSwitch", "other_config"): """
        bundle-idle-timeout emc-insert-inv-prob enable-statistics explicit-sampled-drops flow-limit
        max-idle max-revalidator min-revalidate-pps smc-enable stats-update-interval
        tx-flush-interval vlan-limit""",
    ("Open_vSwitch", "external_ids"): """
        arp-nd-max-timeout-sec ct-zone-range garp-max-timeout-sec hostname system-id ovn-bridge
        ovn-bridge-mappings ovn-chassis-mac-mappings ovn-enable-flow-based-tunnels
        ovn-enable-lflow-cache ovn-encap-csum ovn-encap-df_default ovn-encap-tos ovn-encap-type
        ovn-is-interconn ovn-limit-lflow-cache ovn-memlimit-lflow-cache-kb ovn-monitor-all
        ovn-set-local-ip ovn-trim-limit-lflow-cache ovn-trim-timeout-ms
        ovn-trim-wmark-perc-lflow-cache""",
    ("Bridge", "other_config"): """
        datapath-id disable-in-band forward-bpdu hwaddr mac-aging-time mac-table-size
        mcast-snooping-aging-time mcast-snooping-disable-flood-unregistered
        mcast-snooping-table-size""",
    ("Port", "other_config"): """
        mcast-snooping-flood mcast-snooping-flood-reports priority-tags qinq-ethtype""",
    ("Port", "external_ids"): _MADE_BY_OVN,
    ("Interface", "options"): """
        csum df_default dst_port egress_pkt_mark erspan_dir erspan_hwid erspan_idx erspan_ver exts
        in_key key local_ip out_key packet_type peer remote_ip seq srv6_flowlabel srv6_segs tos
        ttl""",
    ("Interface", "external_ids"): f"attached-mac iface-id {_MADE_BY_OVN}",
    # OVN's northbound database.
    ("NB_Global", "options"): """
        acl_ct_translation always_tunnel bfd-decay-min-rx bfd-min-rx bfd-min-tx bfd-mult
        controller_event debug_drop_collector_set debug_drop_domain_id default_acl_drop
        ecmp_nexthop_monitor_enable fdb_removal_limit ignore_chassis_features ignore_lsp_down
        mac_binding_removal_limit mac_prefix northd_trim_timeout svc_monitor_ip svc_monitor_ip_dst
        svc_monitor_mac svc_monitor_mac_dst use_common_zone use_ct_inv_match use_logical_dp_groups
        use_parallel_build vxlan_mode""",
    ("Copp", "meters"): """
        arp arp-resolve bfd dhcpv4-opts dhcpv4-relay dhcpv6-opts dns event-elb icmp4-error
        icmp6-error igmp nd-na nd-ns nd-ns-resolve nd-ra-opts reject svc-monitor tcp-reset""",
    ("Logical_Switch", "other_config"): """
        broadcast-arps-to-all-routers ct-zone-limit dhcp_relay_port enable-stateless-acl-with-lb
        exclude_ips fdb_age_threshold ic-vxlan_mode interconn-ts ipv6_prefix mac_only mcast_eth_src
        mcast_flood_unregistered mcast_idle_timeout mcast_ip4_src mcast_ip6_src mcast_querier
        mcast_query_interval mcast_query_max_response mcast_snoop mcast_table_size
        requested-tnl-key subnet vlan-passthru""",
    ("Logical_Switch_Port", "options"): """
        arp_proxy ct-zone-limit disable_arp_nd_rsp disable_garp_rarp enable_router_port_acl ethtype
        exclude-lb-vips-from-garp exclude-router-ips-from-garp force_fdb_lookup is-nf
        l2gateway-chassis localnet_learn_fdb lsp_learn_fdb mcast_flood mcast_flood_reports
        nat-addresses network_name nf-linked-port pkt_clone_type qos_burst qos_max_rate
        qos_min_rate receive_multicast requested-tnl-key router-port virtual-ip virtual-parents
        vtep-logical-switch vtep-physical-switch""",
    ("Logical_Switch_Port_Health_Check", "options"): _HEALTH_CHECK,
    ("Load_Balancer", "options"): """
        add_route address-family affinity_timeout ct_flush distributed event hairpin_snat_ip
        neighbor_responder reject skip_snat template use_stateless_nat""",
    ("Load_Balancer_Health_Check", "options"): _HEALTH_CHECK,
    ("Network_Function_Health_Check", "options"): _HEALTH_CHECK,
    ("ACL", "options"): "apply-after-lb log-related persist-established",
    ("QoS", "action"): "dscp mark",
    ("QoS", "bandwidth"): "burst rate",
    ("Logical_Router", "options"): """
        always_learn_from_arp_request chassis ct-commit-all ct-zone-limit disable_garp_rarp
        dnat_force_snat_ip dynamic_neigh_routers lb_force_snat_ip mac_binding_age_threshold
        mcast_relay requested-tnl-key snat-ct-zone""",
    ("Logical_Router_Port", "options"): """
        dhcpv4_primary_ip gateway_mtu gateway_mtu_bypass mcast_flood prefix prefix_delegation
        redirect-type requested-tnl-key reside-on-redirect-chassis route_table
        routing-protocol-redirect routing-protocols""",
    ("Logical_Router_Port", "ipv6_ra_configs"): """
        address_mode max_interval min_interval mtu rdnss route_info router_preference
        send_periodic""",
    ("Logical_Router_Static_Route", "options"): "ecmp_symmetric_reply origin",
    ("Logical_Router_Policy", "options"): "pkt_mark",
    ("NAT", "options"): "add_route stateless stateless_icmp_helper",
    ("DHCP_Options", "options"): """
        classless_static_route dhcpv6_stateless dns_server lease_time mtu netmask router server_id
        server_mac""",
    ("DNS", "options"): "ovn-owned",
}
_KNOWN = {Key(*where, name) for where, names in _NAMES.items() for name in names.split()}

_ADDRESSES = r"[\da-fA-F]*[.:][\da-fA-F.:/, ]+"
_ENDPOINT = r"[\da-fA-F.:\[\]]+|\^[\w:^]+"  # with its port, or a template
# In these maps the keys are data too, so each has a pattern for its keys and one for its values.
_FORMS = {
    ("Bridge", "external_ids"): (r"ct-zone-.+", r"\d+"),
    # Antrea and OVN-Kubernetes say in these who is behind a port.
    ("Interface", "external_ids"): (r"attached_mac|ip[-_]address(es)?", _ADDRESSES),
    ("Load_Balancer", "vips"): (_ENDPOINT, r".*"),
    ("Load_Balancer", "ip_port_mappings"): (_ENDPOINT, r".*"),
    ("DNS", "records"): (r".+", _ADDRESSES),
}
_URL_OR_LOGIN = re.compile(r"://|:[^:@]*@")
_USUAL_NAME = re.compile(r"[\w.:/-]{1,100}")


def sift(
    table: str, column: str, pairs: Mapping[str, object], needed: frozenset[Key] = frozenset()
) -> tuple[list[str], list[Key]]:
    """Return the names of the pairs to keep, and the other keys. `needed` adds to the list."""
    kept = []
    others = []
    for name, value in pairs.items():
        key = Key(table, column, name)
        is_known = key in _KNOWN or key in needed or _has_a_known_form(key, str(value))
        if is_known and not _URL_OR_LOGIN.search(f"{name} {value}"):
            kept.append(name)
        elif _USUAL_NAME.fullmatch(name) and not _URL_OR_LOGIN.search(name):
            others.append(key)
        else:  # the name itself may hold a secret
            others.append(Key(table, column, "unusual-name"))
    return kept, others


def _has_a_known_form(key: Key, value: str) -> bool:
    if (key.table, key.column) not in _FORMS:
        return False
    name_pattern, value_pattern = _FORMS[key.table, key.column]
    return bool(re.fullmatch(name_pattern, key.name) and re.fullmatch(value_pattern, value))
