"""The configuration, flows, counters and tables of a running Open vSwitch."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from fabricbench.agent.drivers.ovs_daemons import OpenVSwitch
from fabricbench.model.evidence import Attributes, Entry, Fill, Listing, Named, Setting

# What the switch writes, and what counts the changes.
_NOT_SETTINGS = re.compile(r"name|(next|cur)_cfg|\w+_types|\w+_version")
_FLOW_STATE = re.compile(
    r"\b(duration|n_packets|n_bytes|idle_age|hard_age)=[^ ]+ |\b(cookie=0x0|table=0), "
    r"|\breset_counts "
)
_METER_STATE = re.compile(r"meter:(\d+) .*?packet_in_count:(\d+)(.*?)(?=meter:|\Z)", re.DOTALL)


def of_switch(switch: OpenVSwitch) -> Iterator[Setting]:
    place = switch.namespace.name
    for table, rows in switch.tables().items():
        if table == "Open_vSwitch":
            yield Attributes("ovs", place, "OVS", dict(_columns(rows[0])))
        elif table in ("Bridge", "Port", "Interface"):
            for row in rows:
                yield Attributes("ovs", place, f"OVS {table} {row['name']}", dict(_columns(row)))
        else:
            texts = (" ".join(f"{k}={value}" for k, value in _columns(row)) for row in rows)
            yield Listing("ovs", place, f"OVS {table}", list(map(Entry, texts)))
    ports = re.findall(r"^  port \d+: (\S+)", switch.ask("dpctl/show"), re.MULTILINE)
    yield Listing("port", place, "OVS ports", list(map(Entry, ports)))
    levels = re.findall(r"^([a-z]\w*) +(\w+) +\w+ +\w+$", switch.ask("vlog/list"), re.MULTILINE)
    yield Attributes("ovs", place, "OVS log level of", dict(levels))


def of_bridge(switch: OpenVSwitch, bridge: str, is_of_ovn: bool) -> Iterator[Setting]:
    flows = parse_flows(switch.ofctl("dump-flows", bridge))
    yield Listing("flow", bridge, "flows", flows)
    fragments = switch.ofctl("get-frags", bridge).strip()
    yield Attributes("ovs", bridge, "", {"handling of fragments": fragments})
    groups = re.findall(r"group_id=.*", switch.ofctl("dump-groups", bridge))
    if is_of_ovn:  # which numbers them as it comes to them
        groups = [each.partition(",")[2] for each in groups]
    yield Listing("flow", bridge, "groups", list(map(Entry, groups)))
    meters = parse_meters(*(switch.ofctl(k, bridge) for k in ("dump-meters", "meter-stats")))
    yield Listing("meter", bridge, "meters", meters)


def parse_flows(printed: str) -> list[Entry]:
    found = []
    for line in printed.splitlines():
        if packets := re.search(r"n_packets=(\d+)", line):
            text, hits = _FLOW_STATE.sub("", line).strip(), int(packets[1])
            found.append(Entry(text, hits, hits if text.endswith("actions=drop") else 0))
    return found


def parse_meters(configured: str, statistics: str) -> list[Entry]:
    counts = {
        meter: (int(packets), sum(map(int, re.findall(r"\bpacket_count:(\d+)", bands))))
        for meter, packets, bands in _METER_STATE.findall(statistics)
    }
    meters = re.findall(r"^(meter=(\d+).*(?:\ntype=.*)*)", configured, re.MULTILINE)
    return [Entry(" ".join(text.split()), *counts.get(meter, (0, 0))) for text, meter in meters]


def coverage(switch: OpenVSwitch) -> Iterator[tuple[Named, int]]:
    counters = re.findall(r"^(\w+) .* total: (\d+)$", switch.ask("coverage/show"), re.MULTILINE)
    for name, total in (*counters, ("lost upcalls", switch.datapath("lost"))):
        yield Named(switch.namespace.name, f"OVS {name}"), int(total)


def fills(switch: OpenVSwitch, is_userspace: bool) -> Iterator[tuple[Named, Fill]]:
    place = switch.namespace.name
    yield Named(place, "OVS's cache of datapath flows"), Fill(switch.datapath("flows"))
    if is_userspace:  # the other datapath uses the kernel's table
        entries, most = (int(switch.ask(f"dpctl/ct-get-{k}")) for k in ("nconns", "maxconns"))
        yield Named(place, "OVS's conntrack table"), Fill(entries, most)


def _columns(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """In the words of ovs-vsctl, from those of RFC 7047."""
    for column, value in sorted(row.items()):
        if _NOT_SETTINGS.fullmatch(column):
            continue
        kind, members = value if isinstance(value, list) else ("set", [value])
        if kind == "map":
            yield from ((f"{column}:{key}", _atom(each)) for key, each in members)
        elif atoms := dict.fromkeys(map(_atom, members if kind == "set" else [value])):
            yield column, ",".join(atoms)


def _atom(value: object) -> str:
    """A reference is a random number. The row that it leads to is listed in its own table."""
    if isinstance(value, list):
        return "set"
    return str(value).lower() if isinstance(value, bool) else str(value)
