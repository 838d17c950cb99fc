"""The way that traffic has taken through a switch's own flows."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from fabricbench.agent.drivers.ovs_daemons import OpenVSwitch
from fabricbench.agent.drivers.ovs_state import parse_flows
from fabricbench.errors import FabricError
from fabricbench.model.evidence import BridgeHits
from fabricbench.topology import OvsBridge
from fabricbench.topology.openflow import singles_traffic_out, trace_steps

_CACHED = re.compile(r"(\S*recirc_id\((\w+)\).*), packets:(\d+),.* used:(\S+),.* actions:(.*)")
_MOST_LEGS = 8


class _CachedFlow(NamedTuple):
    key: str
    recirculation: str
    packets: int
    idle_seconds: float
    actions: str


def hits(switch: OpenVSwitch, bridge: OvsBridge) -> BridgeHits:
    flows = parse_flows(switch.ofctl("dump-flows", bridge.name))
    selective = sum(singles_traffic_out(each.text) for each in flows)
    tracks = any("ct(" in each.text for each in flows)
    return BridgeHits(bridge.name, [each for each in flows if each.hits], selective, tracks)


def last_trace(switches: Iterable[OpenVSwitch]) -> Iterator[str]:
    """Of the packets that were dropped last, or else of the last at all.

    A datapath still has their headers and their state in conntrack, for each leg of their way.
    """
    with suppress(FabricError):  # a dead switch is reported as such
        cached = {each: _cached(each) for each in switches}
        ends = [(own, k) for own in cached for k in cached[own] if "recirc(" not in k.actions]
        if not ends:
            return
        switch, end = min(ends, key=lambda k: (not _drops(k[1]), k[1].idle_seconds))
        legs = [end]
        while len(legs) < _MOST_LEGS and (
            earlier := [
                k for k in cached[switch] if f"recirc({legs[0].recirculation})" in k.actions
            ]
        ):
            legs.insert(0, min(earlier, key=lambda each: each.idle_seconds))
        traces = [switch.ask("ofproto/trace", each.key).partition("\n=====")[0] for each in legs]
        packet = traces[0].partition("\n")[0].removeprefix("Flow: ")
        shown = trace_steps("\n".join(traces))
        table, rule = [("0", "no match"), *re.findall(r"^ *(\d+)\. (.*)", shown, re.MULTILINE)][-1]
        cause = f"the switch drops packets in table {table}, by the rule {rule}"
        yield f"{cause if _drops(end) else 'no rule drops it'}\nThe way of {packet}:\n  {shown}"


def _cached(switch: OpenVSwitch) -> list[_CachedFlow]:
    found = _CACHED.findall(switch.ask("dpctl/dump-flows", "-m", "--no-names"))
    return [
        # One that has never been used again was made by its only packet, a moment ago or long.
        _CachedFlow(key, recirculation, int(n), 5 if used == "never" else float(used[:-1]), actions)
        for key, recirculation, n, used, actions in found
        if "eth_type(0x86dd)" not in key or "ipv6(src=fdfb:" in key  # not a link's own chatter
    ]


def _drops(flow: _CachedFlow) -> bool:
    return flow.actions.startswith("drop")
