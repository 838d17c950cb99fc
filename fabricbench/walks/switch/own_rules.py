"""Load the rules of a replayed host, and trace a packet for each of them.

A packet starts in the table of its rule, with the registers and the state that the rule asks for.
So it reaches rules that no traffic through a twin does.
"""

import json
import re
from collections.abc import Iterator
from random import Random

from fabricbench.model.captured import Host, HostBridge, Interface
from fabricbench.model.scripts import Command, Script, Step
from fabricbench.walks import bridges
from fabricbench.walks.steps import in_part, ofctl, rule

_MOST_TRACES = 2000
_RULES_PER_TIMEOUT = 5000
_NOT_FIELDS = ("table", "priority", "cookie", "importance", "check_overlap", "no_")


def scripts(host: Host, random: Random) -> Iterator[Script]:
    """Yield one script. Of a host with many rules, the seed chooses those that get a packet."""
    loading = [step for bridge in host.bridges for step in _loading(bridge)]
    traces = list(dict.fromkeys(step for bridge in host.bridges for step in _traces(bridge)))
    chosen = random.sample(traces, min(len(traces), _MOST_TRACES))
    opening = (*bridges.NO_BRIDGES, *_making_bridges(host))
    slow_by = 2 + len(loading) / _RULES_PER_TIMEOUT
    yield Script("the host's rules", opening, (*loading, *chosen), slow_by=slow_by)


def _making_bridges(host: Host) -> Iterator[Step]:
    for bridge in host.bridges:
        yield _configuring("add-br", bridge.name)
        fail_mode = "secure" if bridge.is_secure else "standalone"
        settings = ("datapath_type=dummy", f"fail_mode={fail_mode}")
        yield _configuring("set", "Bridge", bridge.name, *settings)
    for bridge, interface in host.interfaces():
        if interface.name != bridge.name:
            yield from _adding(bridge, interface)


def _adding(bridge: HostBridge, interface: Interface) -> Iterator[Step]:
    """Add a patch port as it is. Any other port, a tunnel too, becomes a dummy of its number."""
    kind = ["type=dummy"]
    if interface.type == "patch":
        kind = ["type=patch", f"options:peer={json.dumps(interface.options.get('peer', ''))}"]
    yield _configuring("add-port", bridge.name, interface.name, *interface.settings)
    number = f"ofport_request={interface.number}"
    yield _configuring("set", "Interface", interface.name, number, *kind)


def _configuring(*words: str) -> Command:
    return Command(("ovs-vsctl", "--", *words))


def _loading(bridge: HostBridge) -> Iterator[Step]:
    definitions = {
        "add-tlv-map": bridge.tlv_map,
        "add-meter": bridge.text("meters"),
        "add-group": bridge.text("groups"),
    }
    for command, text in definitions.items():
        for line in filter(None, text.splitlines()):
            yield Command((*ofctl(command).argv, bridge.name, line), part=command)
    for flow in _flows(bridge):
        yield from in_part(f"{bridge.name} {_table_of(flow)}", [rule(flow, bridge.name)])


def _traces(bridge: HostBridge) -> Iterator[Step]:
    for flow in _flows(bridge):
        words = (bridge.name, packet_for(flow), f"resubmit(,{_table_of(flow)})")
        yield Command(("ovs-appctl", "ofproto/trace-packet-out", *words))


def _flows(bridge: HostBridge) -> list[str]:
    return [flow for flow in bridge.text("flows").splitlines() if flow]


def _match_of(flow: str) -> list[str]:
    return flow.partition("actions=")[0].replace(",", " ").split()


def _table_of(flow: str) -> str:
    tables = (word.removeprefix("table=") for word in _match_of(flow) if word.startswith("table="))
    return next(tables, "0")


def packet_for(flow: str) -> str:
    """Return a packet that a rule matches, as `ofproto/trace` takes it: values without masks."""
    words = [word for word in _match_of(flow) if not word.startswith(_NOT_FIELDS)]
    protocols = [word for word in words if "=" not in word]
    fields = {"in_port": "LOCAL"}
    for name, has_value, value in (word.partition("=") for word in words):
        if has_value:
            fields[_whole_name(name, protocols)] = _without_mask(value)
    return ",".join([*protocols, *(f"{name}={value}" for name, value in fields.items())])


def _whole_name(field: str, protocols: list[str]) -> str:
    """A dump calls the ports of any protocol `tp_`, and a trace takes that only for TCP."""
    protocol = "".join(protocols)
    if field.startswith("tp_"):
        return field.replace("tp", protocol.removesuffix("6"), 1)
    if field.startswith("icmp_") and protocol == "icmp6":
        return field.replace("icmp", "icmpv6")
    return field


def _without_mask(value: str) -> str:
    if value.startswith(("+", "-")):
        return "|".join(re.findall(r"\+(\w+)", value)) or "0"
    return value.partition("/")[0]
