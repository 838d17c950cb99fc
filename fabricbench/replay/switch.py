"""Turn a switch's rows into what a twin takes of them, and note what it leaves out."""

import re
from collections import Counter
from collections.abc import Iterator

from fabricbench.errors import BadInput
from fabricbench.model.captured import TUNNELS, Host, HostBridge, Interface, Key
from fabricbench.replay import known_keys
from fabricbench.replay.listings import ROOT, Listings, Row, quoted, written
from fabricbench.topology.checks import DEVICE_NAME
from fabricbench.topology.openflow import LONGEST_PORT_NAME

_COPIED = {  # a twin sets these columns as the host has them
    ROOT: (),
    "Bridge": ("mcast_snooping_enable", "flood_vlans"),
    "Port": ("tag", "trunks", "vlan_mode", "cvlans", "protected"),
    "Interface": (),
}
_LEFT_OUT = {  # a twin lacks these columns, and the report calls them so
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
_VERBATIM = {  # a capture stores these columns unchanged
    *("_uuid", "name", "bridges", "ports", "interfaces", "fail_mode", "protocols"),
    *("type", "ofport", "mtu"),
    *(column for columns in _COPIED.values() for column in columns),
}
_IPSEC_KEY = re.compile(r"psk|certificate|remote_(cert|name)|private_key|ipsec_.*")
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
    # An empty key marks a tunnel with IPsec, so that a twin can list it as left out.
    if any(map(_IPSEC_KEY.fullmatch, row.pairs("options"))):
        columns["options"] = written(sifted(table, row, "options")[0] | {"psk": ""})
    return columns, withheld


def host_of(listings: Listings) -> Host:
    """Return the host without its rules. An interface's number is 0 if no listing has it."""
    listings.link()
    root = listings.tables[ROOT][""]
    host = Host()
    host.external_ids = _kept_pairs(host, ROOT, root, "external_ids")
    encapsulation = host.external_ids.get("ovn-encap-type", "geneve")
    if encapsulation != "geneve":
        host.leave_out(f"OVN's {encapsulation} tunnels, which are Geneve here")
    root.columns["external_ids"] = written(host.external_ids | {"ovn-encap-type": "geneve"})
    host.settings = list(_settings(host, ROOT, "", root))
    for name in sorted(listings.tables["Bridge"]):
        host.bridges.append(_bridge(host, listings, name))
    for name, times in Counter(interface.name for _, interface in host.interfaces()).items():
        if times > 1:
            where = listings.tables["Interface"][name].where
            raise BadInput(f"{where}: {name} is in two ports: give the dumps of one host")
    _add_port_numbers(host, listings)
    return host


def _bridge(host: Host, listings: Listings, name: str) -> HostBridge:
    row = listings.tables["Bridge"][name]
    if not DEVICE_NAME.fullmatch(name):
        raise BadInput(f"{row.where}: {name!r} cannot name a bridge on Linux")
    bridge = HostBridge(name, is_secure=row.atom("fail_mode") == "secure")
    bridge.settings = list(_settings(host, "Bridge", name, row))
    for port in sorted(set(row.members) - {name}):
        if interface := _interface_of_port(host, listings, port):
            bridge.interfaces.append(interface)
    listed: set[str] = set()
    for port in row.members:
        listed.update(listings.tables["Port"][port].members)
    present = {name, *(interface.name for interface in bridge.interfaces)}
    bridge.absent = sorted(listed - present)
    return bridge


def _interface_of_port(host: Host, listings: Listings, name: str) -> Interface | None:
    """Return the first working interface of a port, or None if all of them were in error."""
    port = listings.tables["Port"][name]
    rows = listings.tables["Interface"]
    if not port.members:
        raise BadInput(f"{port.where}: port {name} has no interface: is the listing whole?")
    working = [member for member in sorted(port.members) if not _is_broken(rows[member])]
    if not working:
        host.leave_out("ports that were in error", name)
        return None
    row = rows[working[0]]
    settings = list(_settings(host, "Port", name, port))
    _note_left_out(host, working[0], row)
    _, withheld = sifted("Interface", row, "other_config")
    host.withheld.update(withheld)
    kind = row.atom("type")
    if len(port.members) > 1:
        host.leave_out("bonds, which have one member here", name)
    if kind not in (*_ORDINARY_DEVICES, "patch", *TUNNELS):
        host.leave_out(f"{kind} ports, which are veths here", name)
    if any(map(_IPSEC_KEY.fullmatch, row.pairs("options"))):
        host.leave_out("IPsec", name)
    return Interface(
        name=working[0],
        type=kind,
        number=_integer_in(row, "ofport", 1, _LAST_NUMBER) or 0,
        options=_kept_pairs(host, "Interface", row, "options"),
        external_ids=_kept_pairs(host, "Interface", row, "external_ids"),
        mtu=_integer_in(row, "mtu", 68, 65535),
        settings=settings,
    )


def _is_broken(row: Row) -> bool:
    return row.is_set("error") or row.atom("ofport") == "-1"


def _integer_in(row: Row, column: str, least: int, most: int) -> int | None:
    """Return the number in a column, or None if it is empty. Refuse one that is out of range."""
    text = row.atom(column)
    if text and not (re.fullmatch(r"[0-9]{1,5}", text) and least <= int(text) <= most):
        raise BadInput(f"{row.where}: {column} must be from {least} to {most}, and not {text!r}")
    return int(text) if text else None


def _settings(host: Host, table: str, name: str, row: Row) -> Iterator[str]:
    """Yield a row's settings as `ovs-vsctl set` takes them, and note what is left out."""
    _note_left_out(host, name, row)
    _integer_in(row, "tag", 0, 4095)  # only to refuse a bad one
    for column in _COPIED[table]:
        if row.atoms(column) not in ([], ["false"]):
            yield f"{column}={','.join(row.atoms(column))}"
    for column in ("other_config", "external_ids"):
        for key, value in _kept_pairs(host, table, row, column).items():
            yield f"{column}:{quoted(key)}={quoted(value)}"


def _kept_pairs(host: Host, table: str, row: Row, column: str) -> dict[str, str]:
    """Return the pairs of a map that a twin takes, and note the other keys on the host."""
    pairs, others = sifted(table, row, column)
    host.withheld.update(key for key in others if not _IPSEC_KEY.fullmatch(key.name))
    return pairs


def _note_left_out(host: Host, name: str, row: Row) -> None:
    """Note on the host each feature of the row that a twin lacks."""
    places = [name] if name else []
    features = [feature for column, feature in _LEFT_OUT.items() if row.is_set(column)]
    for feature in dict.fromkeys(features):
        host.leave_out(feature, *places)


def _add_port_numbers(host: Host, listings: Listings) -> None:
    """Number the interfaces as `ovs-ofctl show` did. A cut name that fits several numbers none."""
    by_cut_name: dict[str, list[Interface]] = {}
    for _, interface in host.interfaces():
        by_cut_name.setdefault(interface.name[:LONGEST_PORT_NAME], []).append(interface)
    for name, number, where in listings.numbers:
        candidates = by_cut_name.get(name[:LONGEST_PORT_NAME], [])
        fitting = [interface for interface in candidates if interface.name.startswith(name)]
        if len(fitting) == 1 and 0 < number <= _LAST_NUMBER:
            if fitting[0].number not in (0, number):
                raise BadInput(f"{where}: another listing gives {name} another number")
            fitting[0].number = number
    for bridge in host.bridges:
        for number, times in Counter(interface.number for interface in bridge.interfaces).items():
            if number and times > 1:
                where = listings.tables["Bridge"][bridge.name].where
                raise BadInput(f"{where}: two ports of {bridge.name} have the number {number}")
