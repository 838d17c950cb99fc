"""From a switch's rows to what a twin takes of them, and what it leaves out."""

import re
from collections import Counter
from collections.abc import Iterator

from fabricbench.errors import BadInput
from fabricbench.model.captured import TUNNELS, Host, HostBridge, Interface, Key
from fabricbench.replay import known_keys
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
_MAPS = ("options", "other_config", "external_ids")
_VERBATIM = {
    *("_uuid", "name", "bridges", "ports", "interfaces", "fail_mode", "protocols"),
    *("type", "ofport", "mtu"),
    *(column for each in _COPIED.values() for column in each),
}
_OF_IPSEC = re.compile(r"psk|certificate|remote_(cert|name)|private_key|ipsec_.*")
_ORDINARY_DEVICES = ("", "system", "internal", "tap")
_LAST_NUMBER = 65279


def sifted(table: str, row: Row, column: str) -> tuple[dict[str, str], list[Key]]:
    """Return the pairs of a map that a twin takes, and the other keys."""
    pairs = row.pairs(column)
    if (table, column) == (ROOT, "external_ids") and "system-id" in pairs:
        # ovn-controller prefers an option that ends in the name of its chassis.
        suffix = f"-{pairs['system-id']}"
        for name in [name for name in pairs if name.endswith(suffix)]:
            pairs[name.removesuffix(suffix)] = pairs.pop(name)
    names, others = known_keys.sift(table, column, pairs)
    if column == "options" and row.atom("type") not in ("patch", *TUNNELS):
        return {}, [*others, *(Key(table, column, name) for name in names)]
    return {name: pairs[name] for name in names}, others


def for_a_capture(table: str, row: Row) -> tuple[dict[str, str], list[Key]]:
    """Return the columns that a twin needs, as `ovs-vsctl list` has them, and the other keys."""
    columns, withheld = {}, []
    for column, value in row.columns.items():
        if column in _VERBATIM:
            columns[column] = value
        elif column in _MAPS:
            pairs, others = sifted(table, row, column)
            columns[column] = written(pairs)
            withheld += others
        elif column in (*_LEFT_OUT, "error") and row.is_set(column):
            columns[column] = "true"  # it may hold any text, and a twin only says that it is set
    # Of IPsec, too, a twin says on which tunnels the host has it.
    if any(map(_OF_IPSEC.fullmatch, row.pairs("options"))):
        columns["options"] = written(sifted(table, row, "options")[0] | {"psk": ""})
    return columns, withheld


def host_of(listings: Listings) -> Host:
    """Without its rules. An interface's number is 0 if no listing has it."""
    listings.link()
    root = listings.tables[ROOT][""]
    host = Host()
    host.external_ids = _taken(host, ROOT, root, "external_ids")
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
    host.withheld.update(sifted("Interface", row, "other_config")[1])
    kind = row.atom("type")
    if port.members[1:]:
        host.leave_out("bonds, which have one member here", name)
    if kind not in (*_ORDINARY_DEVICES, "patch", *TUNNELS):
        host.leave_out(f"{kind} ports, which are veths here", name)
    if any(map(_OF_IPSEC.fullmatch, row.pairs("options"))):
        host.leave_out("IPsec", name)
    yield Interface(
        working[0],
        kind,
        _whole(row, "ofport", 1, _LAST_NUMBER) or 0,
        _taken(host, "Interface", row, "options"),
        _taken(host, "Interface", row, "external_ids"),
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
        for key, value in _taken(host, table, row, column).items():
            yield f"{column}:{quoted(key)}={quoted(value)}"


def _taken(host: Host, table: str, row: Row, column: str) -> dict[str, str]:
    pairs, others = sifted(table, row, column)
    host.withheld.update(key for key in others if not _OF_IPSEC.fullmatch(key.name))
    return pairs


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
