"""From a switch's rows to what a twin takes of them, and what it leaves out."""

import re
from collections import Counter
from collections.abc import Iterator

from fabricbench.errors import BadInput
from fabricbench.model.captured import TUNNELS, Host, HostBridge, Interface
from fabricbench.model.text import may_be_secret
from fabricbench.replay.listings import ROOT, Listings, Row, quoted, written
from fabricbench.topology.checks import DEVICE_NAME
from fabricbench.topology.openflow import LONGEST_PORT_NAME

_COPIED = {
    ROOT: (),
    "Bridge": ("mcast_snooping_enable", "flood_vlans"),
    "Port": ("tag", "trunks", "vlan_mode", "cvlans", "protected"),
    "Interface": (),
}
_LEFT_OUT = {
    "manager_options": "managers",
    "datapaths": "conntrack limits and timeouts",
    "controller": "controllers",
    "mirrors": "mirrors",
    **dict.fromkeys(("sflow", "netflow", "ipfix"), "collectors"),
    **dict.fromkeys(("stp_enable", "rstp_enable"), "spanning tree"),
    "flow_tables": "the settings of flow tables",
    **dict.fromkeys(("qos", "ingress_policing_rate", "ingress_policing_kpkts_rate"), "QoS"),
    **dict.fromkeys(("bfd", "bfd_status", "cfm_mpid"), "BFD and CFM"),
}
MAPS = ("options", "other_config", "external_ids")
COLUMNS = {
    *("_uuid", "name", "bridges", "ports", "interfaces", "fail_mode", "protocols"),
    *("type", "ofport", "error", "mtu", *MAPS, *_LEFT_OUT),
    *(column for each in _COPIED.values() for column in each),
}
"""All that a twin needs."""

_OF_IPSEC = re.compile(r"psk|certificate|(remote|ca)_(cert|name)|private_key")
_EXTERNAL_IDS = re.compile(
    r"iface-id|attached[-_]mac|ip[-_]address(es)?|system-id|hostname|ct-zone-.*"
    r"|ovn-(?!remote|nb|encap-(?!type)|installed|match-northd|bridge-(datapath|remote)).*"
)
_OF_THE_MACHINE = re.compile(
    r".*(dpdk|pmd|offload|vhost|tso|mempool).*|tc-policy|n-\w+-threads|flow-restore-wait"
)
_ORDINARY_DEVICES = ("", "system", "internal", "tap")
_LAST_NUMBER = 65279


def without_secrets(row: Row, column: str) -> dict[str, str]:
    """Any program may put anything into `external_ids`, so only known ones are kept."""
    return {
        key: "" if _OF_IPSEC.fullmatch(key) else value
        for key, value in row.pairs(column).items()
        if _OF_IPSEC.fullmatch(key) or not may_be_secret(key, value)
        if column != "external_ids" or _EXTERNAL_IDS.fullmatch(key)
    }


def host_of(listings: Listings) -> Host:
    """Without its rules. An interface's number is 0 if no listing has it."""
    listings.link()
    root = listings.tables[ROOT][""]
    host = Host(external_ids=without_secrets(root, "external_ids"))
    if (kind := host.external_ids.get("ovn-encap-type", "geneve")) != "geneve":
        host.leave_out(f"OVN's {kind} tunnels, which are Geneve here")
    root.columns["external_ids"] = written(host.external_ids | {"ovn-encap-type": "geneve"})
    host.settings = list(_settings(host, ROOT, "", root))
    for name, row in sorted(listings.tables["Bridge"].items()):
        if not DEVICE_NAME.fullmatch(name):
            raise BadInput(f"{row.where}: {name!r} cannot name a bridge on Linux")
        bridge = HostBridge(name, is_secure=row.atom("fail_mode") == "secure")
        bridge.settings = list(_settings(host, "Bridge", name, row))
        for port in sorted(set(row.members) - {name}):
            bridge.interfaces += _interface(host, listings, port)
        ports = (listings.tables["Port"][each] for each in row.members)
        present = {name, *(each.name for each in bridge.interfaces)}
        bridge.absent = sorted({k for each in ports for k in each.members} - present)
        host.bridges.append(bridge)
    for name, times in Counter(each.name for _, each in host.interfaces()).items():
        if times > 1:
            where = listings.tables["Interface"][name].where
            raise BadInput(f"{where}: {name} is in two ports: give the dumps of one host")
    _number(host, listings)
    return host


def _interface(host: Host, listings: Listings, name: str) -> Iterator[Interface]:
    """The one of that port, if it works."""
    port, rows = listings.tables["Port"][name], listings.tables["Interface"]
    if not port.members:
        raise BadInput(f"{port.where}: port {name} has no interface: is the listing whole?")
    working = [k for k in sorted(port.members) if not _is_broken(rows[k])]
    if not working:
        host.leave_out("ports that were in error", name)
        return
    row, settings = rows[working[0]], list(_settings(host, "Port", name, port))
    _note_left_out(host, working[0], row)
    kind, options = row.atom("type"), without_secrets(row, "options")
    if port.members[1:]:
        host.leave_out("bonds, which have one member here", name)
    if kind not in (*_ORDINARY_DEVICES, "patch", *TUNNELS):
        host.leave_out(f"{kind} ports, which are veths here", name)
    if any(map(_OF_IPSEC.fullmatch, options)):
        host.leave_out("IPsec", name)
    yield Interface(
        working[0],
        kind,
        _whole(row, "ofport", 1, _LAST_NUMBER) or 0,
        {key: value for key, value in options.items() if not _OF_IPSEC.fullmatch(key)},
        without_secrets(row, "external_ids"),
        _whole(row, "mtu", 68, 65535),
        settings,
    )


def _is_broken(row: Row) -> bool:
    return row.is_set("error") or row.atom("ofport") == "-1"


def _whole(row: Row, column: str, least: int, most: int) -> int | None:
    text = row.atom(column)
    if text and not (re.fullmatch(r"[0-9]{1,5}", text) and least <= int(text) <= most):
        raise BadInput(f"{row.where}: {column} must be from {least} to {most}, and not {text!r}")
    return int(text) if text else None


def _settings(host: Host, table: str, name: str, row: Row) -> Iterator[str]:
    _note_left_out(host, name, row)
    _whole(row, "tag", 0, 4095)
    for column in _COPIED[table]:
        if row.atoms(column) not in ([], ["false"]):
            yield f"{column}={','.join(row.atoms(column))}"
    for column in ("other_config", "external_ids"):
        for key, value in without_secrets(row, column).items():
            if column == "other_config" and _OF_THE_MACHINE.fullmatch(key):
                host.leave_out("settings of the machine", key)
            elif not _OF_IPSEC.fullmatch(key):
                yield f"{column}:{quoted(key)}={quoted(value)}"


def _note_left_out(host: Host, name: str, row: Row) -> None:
    for what in dict.fromkeys(what for column, what in _LEFT_OUT.items() if row.is_set(column)):
        host.leave_out(what, *filter(None, [name]))


def _number(host: Host, listings: Listings) -> None:
    """By `ovs-ofctl show`. A name that was cut may fit several, and then numbers none."""
    by_name: dict[str, list[Interface]] = {}
    for _, each in host.interfaces():
        by_name.setdefault(each.name[:LONGEST_PORT_NAME], []).append(each)
    for name, number, where in listings.numbers:
        fitting = [k for k in by_name.get(name[:LONGEST_PORT_NAME], ()) if k.name.startswith(name)]
        if len(fitting) == 1 and 0 < number <= _LAST_NUMBER:
            if fitting[0].number not in (0, number):
                raise BadInput(f"{where}: another listing gives {name} another number")
            fitting[0].number = number
    for bridge in host.bridges:
        for number, times in Counter(each.number for each in bridge.interfaces).items():
            if number and times > 1:
                where = listings.tables["Bridge"][bridge.name].where
                raise BadInput(f"{where}: two ports of {bridge.name} have the number {number}")
