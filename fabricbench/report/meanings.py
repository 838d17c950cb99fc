"""What each bundled metric measures, for a reader who has not seen the manual."""

from fabricbench.model.results import Check

GROUPS = ("Throughput", "Latency", "Connections", "Delivery", "Operations", "Resources", "Your own")

_FLOWS = {
    "Throughput": {
        "tcp": "bulk TCP",
        "nuttcp": "bulk TCP in 1500-byte writes",
        "tcp_streams": "bulk TCP with a stream for each core",
        "tcp_sustained": "bulk TCP without a pause",
        "tcp_small_writes": "TCP in 200-byte writes",
        "tcp_sendfile": "TCP sent from a file",
        "tcp_duplex": "TCP in both directions at once",
        "udp": "the rate of 64-byte UDP packets",
        "udp_flows": "UDP from 512 source ports",
        "udp_mtu": "full-size UDP",
        "udp_gso": "UDP with segmentation offload",
        "udp_fragments": "fragmented UDP",
        "udp_received": "the UDP that arrives",
        "pdr": "the highest UDP rate with at most 0.5% loss",
    },
    "Latency": {
        "latency": "the median round trip",
        "latency_p99": "the 99th percentile of round trips",
        "latency_loaded": "the round trip beside a bulk flow",
        "sctp_latency": "the round trip over SCTP",
        "heartbeat": "the time for which pings stall",
        "first_packet": "the wait for a first reply on a cold path",
        "occasional_packet": "the wait for a ping after 2 s of silence",
        "occasional_upcalls": "the upcalls for a ping after 2 s of silence",
        "tcp_split_request": "the wait for a request in two writes",
        "port_up": "the wait for a new port's first packet",
    },
    "Connections": {
        "connect": "the rate of new TCP connections",
        "connect_exchange": "the rate of connections with one request each",
        "connect_sustained": "the rate of 10,000 connections in a row",
        "connect_faults": "the share of slow or failed connections",
        "tcp_transfers": "the rate of short TCP transfers",
        "tcp_transfers_failed": "the share of short transfers that fail",
        "tcp_reconnect": "the rate of connections from reused ports",
        "tcp_reconnect_failed": "the share of failed connections from reused ports",
        "tcp_many": "the rate of requests on thousands of open connections",
        "tcp_many_lost": "the share lost of thousands of open connections",
        "idle_tcp": "the wait for data on an idle TCP connection",
        "idle_udp": "the wait for data on an idle UDP flow",
    },
    "Delivery": {
        "udp_delivery": "the rate of numbered UDP packets",
        "udp_loss": "UDP loss",
        "udp_duplicates": "UDP duplication",
        "udp_reordering": "UDP reordering",
        "udp_corruption": "UDP corruption",
        "udp_ports_changed": "the share of UDP source ports rewritten",
        "udp_sizes": "the rate of UDP in many sizes",
        "udp_sizes_lost": "the loss of UDP in many sizes",
        "udp_sizes_corrupted": "the corruption of UDP in many sizes",
        "udp_new_flows": "the rate of new UDP flows",
        "udp_new_flows_lost": "the loss of new UDP flows' first packets",
        "udp_multicast": "the rate of multicast",
        "udp_multicast_faults": "the share of multicast lost or damaged",
        "udp_broadcast": "the rate of broadcast",
        "udp_broadcast_faults": "the share of broadcast lost or damaged",
        "udp_marked": "the rate of UDP with DSCP and ECN marks",
        "udp_marked_faults": "the share of marked UDP lost or damaged",
        "udp_marks_changed": "the share of DSCP and ECN marks rewritten",
        "idle_multicast": "the wait for multicast at an idle member",
    },
    "Resources": {
        "idle_cpu": "the daemons' CPU use without traffic",
        "idle_memory": "the daemons' memory",
        "idle_packets": "the packets that the fabric sends by itself",
        "daemon_memory": "the daemons' memory",
    },
}
_OPERATIONS = {
    "flow_bundle": "adding many OpenFlow rules in one bundle",
    "flow_install": "adding OpenFlow rules one by one",
    "flow_modify": "changing many OpenFlow rules",
    "flow_delete": "deleting many OpenFlow rules",
    "flow_dump": "listing the OpenFlow rules",
    "flow_effect": "waiting for a changed rule to take effect",
    "revalidation": "revalidating the datapath's flows",
    "unrelated_setting": "changing a setting that no flow depends on",
    "rules_install": "installing your host's rules",
    "rules_revalidation": "revalidating flows through your host's rules",
    "upcalls": "forwarding packets that each need an upcall",
    "ipv4_clients": "serving many IPv4 clients",
    "ipv6_clients": "serving many IPv6 clients",
    "client_ports": "serving many source ports",
    "client_macs": "serving many source MACs",
    "flooding": "flooding the frames of new MACs",
    "conntrack_insert": "filling the conntrack table",
    "conntrack_flush": "flushing a conntrack zone",
    "conntrack_dump": "listing the conntrack table",
    "conntrack_expiry": "replacing expired connections",
    "nat_exhaustion": "translating with a full pool of NAT ports",
    "port_churn": "adding and removing a port",
    "tunnel_churn": "adding and removing tunnels",
    "neighbour_churn": "adding and removing neighbours",
    "route_change": "changing a route",
    "route_churn": "changing a route among thousands",
    "vrf_route_churn": "changing a route beside a large VRF",
    "ovsdb_sets": "changing a large set in OVSDB",
    "ovsdb_references": "changing many references in OVSDB",
    "ovsdb_small_changes": "making small changes to a large OVSDB row",
    "ovsdb_queries": "finding a row in OVSDB",
    "ovsdb_counts": "counting rows in OVSDB",
    "ovsdb_fetches": "serving all of OVSDB to new clients",
    "ovsdb_monitors": "updating many OVSDB clients",
    "ovsdb_relay": "updating an OVSDB relay",
    "ovsdb_compaction": "compacting OVSDB",
    "ovsdb_start": "starting OVSDB",
    "meter_rate": "limiting a rate by an OpenFlow meter",
    "policer_rate": "limiting a rate by an ingress policer",
    "restart": "restarting OVS",
    "upgrade": "upgrading OVS in place",
    "nft_rules": "rewriting an nftables chain",
    "nft_sets": "changing an nftables set",
    "ipsets": "swapping an ipset",
    "namespace_churn": "adding and removing namespaces",
    "port_group_change": "changing an OVN port group",
    "load_balancer_change": "changing an OVN load balancer",
    "controller_restart": "restarting ovn-controller",
}
_OF_AN_OPERATION = {
    "": "the time for",
    "_cpu": "the CPU time for",
    "_memory": "the memory for",
    "_gap": "the longest outage when",
    "_flows": "the number of datapath flows for",
    "_misses": "the number of datapath misses when",
    "_translations": "the number of flows translated after",
    "_excess": "the traffic above the rate when",
    "_loss": "the traffic lost below the rate when",
    "_loss_4g": "the traffic lost below 4.3 Gbit/s when",
    "_loss_4g_short_burst": "the traffic lost below 4.3 Gbit/s, with a short burst, when",
    "_loss_34g": "the traffic lost below 34 Gbit/s when",
}
_MEANINGS = {
    **{metric: text for own in _FLOWS.values() for metric, text in own.items()},
    **{
        name + suffix: f"{figure} {text}"
        for name, text in _OPERATIONS.items()
        for suffix, figure in _OF_AN_OPERATION.items()
    },
}


def meaning(metric: str) -> str:
    """Empty for a suite's own."""
    return _MEANINGS.get(metric, "")


def group(check: Check) -> str:
    if check.form == "operation":
        return "Resources" if check.metric.endswith(("_cpu", "_memory")) else "Operations"
    return next((name for name, own in _FLOWS.items() if check.metric in own), GROUPS[-1])
