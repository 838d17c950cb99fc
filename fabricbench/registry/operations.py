"""The bundled operations by area, each in the order in which they run on a build."""

from fabricbench.agent.operations import (
    caches,
    churn,
    conntrack,
    downtime,
    flows,
    kernel,
    limits,
    ovn,
    ovsdb,
    own_rules,
)
from fabricbench.agent.operations.base import Operation

AREAS: dict[str, dict[str, type[Operation]]] = {
    "flows": {
        "flow_bundle": flows.FlowBundle,
        "flow_install": flows.FlowInstall,
        "flow_modify": flows.FlowModify,
        "flow_delete": flows.FlowDelete,
        "flow_dump": flows.FlowDump,
        "flow_effect": flows.FlowEffect,
        "revalidation": flows.Revalidation,
        "unrelated_setting": flows.UnrelatedSetting,
    },
    "own_rules": {
        "rules_install": own_rules.RulesInstall,
        "rules_revalidation": own_rules.RulesRevalidation,
    },
    "caches": {
        "upcalls": caches.Upcalls,
        "ipv4_clients": caches.Ipv4Clients,
        "ipv6_clients": caches.Ipv6Clients,
        "client_ports": caches.ClientPorts,
        "client_macs": caches.ClientMacs,
        "flooding": caches.Flooding,
    },
    "conntrack": {
        "conntrack_insert": conntrack.ConntrackInsert,
        "conntrack_flush": conntrack.ConntrackFlush,
        "conntrack_dump": conntrack.ConntrackDump,
        "nat_exhaustion": conntrack.NatExhaustion,
        "conntrack_expiry": conntrack.ConntrackExpiry,
    },
    "churn": {
        "port_churn": churn.PortChurn,
        "tunnel_churn": churn.TunnelChurn,
        "route_change": churn.RouteChange,
        "route_churn": churn.RouteChurn,
        "vrf_route_churn": churn.VrfRouteChurn,
        "neighbour_churn": churn.NeighbourChurn,
    },
    "ovsdb": {
        "ovsdb_sets": ovsdb.DatabaseSets,
        "ovsdb_references": ovsdb.DatabaseReferences,
        "ovsdb_small_changes": ovsdb.DatabaseSmallChanges,
        "ovsdb_queries": ovsdb.DatabaseQueries,
        "ovsdb_counts": ovsdb.DatabaseCounts,
        "ovsdb_fetches": ovsdb.DatabaseFetches,
        "ovsdb_monitors": ovsdb.DatabaseMonitors,
        "ovsdb_relay": ovsdb.DatabaseRelay,
        "ovsdb_compaction": ovsdb.DatabaseCompaction,
        "ovsdb_start": ovsdb.DatabaseStart,
    },
    "limits": {"meter_rate": limits.MeterRate, "policer_rate": limits.PolicerRate},
    "downtime": {"restart": downtime.Restart, "upgrade": downtime.Upgrade},
    "kernel": {
        "nft_rules": kernel.NftRules,
        "nft_sets": kernel.NftSets,
        "ipsets": kernel.Ipsets,
        "namespace_churn": kernel.NamespaceChurn,
    },
    "ovn": {
        "port_group_change": ovn.PortGroupChange,
        "load_balancer_change": ovn.LoadBalancerChange,
        "controller_restart": ovn.ControllerRestart,
    },
}
OPTIONAL = ("policer_rate", "ipsets", "ovsdb_relay", "conntrack_expiry")
"""A healthy machine may lack what these need."""
