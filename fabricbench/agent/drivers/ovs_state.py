"""The configuration, flows, counters and tables of a running Open vSwitch."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from fabricbench.agent.drivers.ovs_daemons import OpenVSwitch
from fabricbench.model.evidence import (
    FRAGMENT_HANDLING,
    OVS_CONNTRACK_TABLE,
    OVS_FLOW_CACHE,
    OVS_PORTS,
    Attributes,
    CounterName,
    Entry,
    Fill,
    Listing,
    Setting,
)

# These columns name a row, count changes, or are written by the switch itself.
_NOT_SETTINGS = re.compile(r"name|(next|cur)_cfg|\w+_types|\w+_version")
# These parts of a dumped flow are counters or defaults, and say nothing about the rule.
_FLOW_STATE = re.compile(
    r"\b(duration|n_packets|n_bytes|idle_age|hard_age)=[^ ]+ |\b(cookie=0x0|table=0), "
    r"|\breset_counts "
)
_METER_STATE = re.compile(r"meter:(\d+) .*?packet_in_count:(\d+)(.*?)(?=meter:|\Z)", re.DOTALL)


def switch_settings(switch: OpenVSwitch) -> Iterator[Setting]:
    """Yield a switch's database rows, datapath ports and log levels."""
    place = switch.namespace.name
    for table, rows in switch.tables().items():
        if table == "Open_vSwitch":
            yield Attributes("ovs", place, "OVS", _settings_in(rows[0]))
        elif table in ("Bridge", "Port", "Interface"):
            for row in rows:
                yield Attributes("ovs", place, f"OVS {table} {row['name']}", _settings_in(row))
        else:
            yield Listing("ovs", place, f"OVS {table}", [Entry(_one_line(row)) for row in rows])
    ports = re.findall(r"^  port \d+: (\S+)", switch.appctl("dpctl/show"), re.MULTILINE)
    yield Listing("port", place, OVS_PORTS, [Entry(port) for port in ports])
    levels = re.findall(r"^([a-z]\w*) +(\w+) +\w+ +\w+$", switch.appctl("vlog/list"), re.MULTILINE)
    yield Attributes("ovs", place, "OVS log level of", dict(levels))


def bridge_settings(switch: OpenVSwitch, bridge: str, is_of_ovn: bool) -> Iterator[Setting]:
    """Yield a bridge's flows, its handling of fragments, its groups and its meters."""
    flows = parse_flows(switch.ofctl("dump-flows", bridge))
    yield Listing("flow", bridge, "flows", flows)
    fragments = switch.ofctl("get-frags", bridge).strip()
    yield Attributes("ovs", bridge, "", {FRAGMENT_HANDLING: fragments})
    groups = re.findall(r"group_id=.*", switch.ofctl("dump-groups", bridge))
    if is_of_ovn:  # OVN numbers groups as it comes to them, so leave their ids out.
        groups = [group.partition(",")[2] for group in groups]
    yield Listing("flow", bridge, "groups", [Entry(group) for group in groups])
    meters = parse_meters(switch.ofctl("dump-meters", bridge), switch.ofctl("meter-stats", bridge))
    yield Listing("meter", bridge, "meters", meters)


def parse_flows(printed: str) -> list[Entry]:
    """Parse `ovs-ofctl dump-flows` into each rule, with the packets that it matched and dropped."""
    flows = []
    for line in printed.splitlines():
        packets = re.search(r"n_packets=(\d+)", line)
        if not packets:
            continue
        rule = _FLOW_STATE.sub("", line).strip()
        hits = int(packets[1])
        drops = hits if rule.endswith("actions=drop") else 0
        flows.append(Entry(rule, hits, drops))
    return flows


def parse_meters(configured: str, statistics: str) -> list[Entry]:
    """Join `dump-meters` and `meter-stats` into each meter, with the packets it saw and dropped."""
    counts = {}
    for number, packets, bands in _METER_STATE.findall(statistics):
        drops_by_band = re.findall(r"\bpacket_count:(\d+)", bands)
        counts[number] = (int(packets), sum(map(int, drops_by_band)))
    meters = []
    for text, number in re.findall(r"^(meter=(\d+).*(?:\ntype=.*)*)", configured, re.MULTILINE):
        hits, drops = counts.get(number, (0, 0))
        meters.append(Entry(" ".join(text.split()), hits, drops))
    return meters


def coverage(switch: OpenVSwitch) -> Iterator[tuple[CounterName, int]]:
    """Yield the total of each of ovs-vswitchd's coverage counters, and of its lost upcalls."""
    counters = re.findall(r"^(\w+) .* total: (\d+)$", switch.appctl("coverage/show"), re.MULTILINE)
    counters.append(("lost_upcalls", switch.datapath_count("lost")))
    for name, total in counters:
        yield CounterName(switch.namespace.name, name, "ovs"), int(total)


def fills(switch: OpenVSwitch, is_userspace: bool) -> Iterator[tuple[CounterName, Fill]]:
    """Yield how full the datapath's flow cache is, and its conntrack table if it has its own."""
    place = switch.namespace.name
    yield CounterName(place, OVS_FLOW_CACHE), Fill(switch.datapath_count("flows"))
    if is_userspace:  # The kernel datapath uses the kernel's table.
        entries = int(switch.appctl("dpctl/ct-get-nconns"))
        capacity = int(switch.appctl("dpctl/ct-get-maxconns"))
        yield CounterName(place, OVS_CONNTRACK_TABLE), Fill(entries, capacity)


def _one_line(row: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in _settings_in(row).items())


def _settings_in(row: Mapping[str, Any]) -> dict[str, str]:
    """Turn a row in the JSON of RFC 7047 into settings as ovs-vsctl writes them.

    Each key of a map becomes `column:key`. Empty columns are left out.
    """
    settings = {}
    for column, value in sorted(row.items()):
        if _NOT_SETTINGS.fullmatch(column):
            continue
        kind = value[0] if isinstance(value, list) else "atom"
        if kind == "map":
            for key, atom in value[1]:
                settings[f"{column}:{key}"] = _atom_text(atom)
            continue
        atoms = value[1] if kind == "set" else [value]
        if atoms:
            distinct_texts = dict.fromkeys(_atom_text(atom) for atom in atoms)
            settings[column] = ",".join(distinct_texts)
    return settings


def _atom_text(atom: object) -> str:
    """Word one value of a column. A reference to another row becomes just the word `set`.

    Its UUID would be random, and the row that it leads to is listed with its own table.
    """
    if isinstance(atom, list):
        return "set"
    if isinstance(atom, bool):
        return str(atom).lower()
    return str(atom)
