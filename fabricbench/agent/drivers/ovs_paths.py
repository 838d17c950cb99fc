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

_CACHED_FLOW = re.compile(r"(\S*recirc_id\((\w+)\).*), packets:\d+,.* used:(\S+),.* actions:(.*)")
_TRACED_RULE = re.compile(r"^ *(\d+)\. (.*)", re.MULTILINE)
_MOST_PASSES = 8
# A flow that was never used again was made by its only packet, which may be recent or old.
_IDLE_SECONDS_IF_NEVER_USED = 5


class _CachedFlow(NamedTuple):
    """A flow in the datapath's cache. It covers one pass of a packet through the datapath."""

    key: str
    recirculation_id: str
    idle_seconds: float
    actions: str

    @property
    def drops(self) -> bool:
        return self.actions.startswith("drop")


def hits(switch: OpenVSwitch, bridge: OvsBridge) -> BridgeHits:
    """Return the flows of a bridge that traffic has hit, and what kinds of flow the bridge has."""
    flows = parse_flows(switch.ofctl("dump-flows", bridge.name))
    hit_flows = [flow for flow in flows if flow.hits]
    selective_count = sum(singles_traffic_out(flow.text) for flow in flows)
    uses_conntrack = any("ct(" in flow.text for flow in flows)
    return BridgeHits(bridge.name, hit_flows, selective_count, uses_conntrack)


def last_trace(switches: Iterable[OpenVSwitch]) -> Iterator[str]:
    """Yield a trace through the OpenFlow tables of the last packet that was dropped.

    If none was dropped, trace the last packet of all. The datapath's cache still has the packet's
    headers and its state in conntrack, for each of its passes.
    """
    with suppress(FabricError):  # A dead switch is reported elsewhere.
        caches = {switch: _cached_flows(switch) for switch in switches}
        final_passes = {}
        for switch, cache in caches.items():
            final_flows = [flow for flow in cache if "recirc(" not in flow.actions]
            if final_flows:
                final_passes[switch] = min(final_flows, key=_drops_first_then_newest)
        if not final_passes:
            return
        switch, final = min(
            final_passes.items(), key=lambda item: _drops_first_then_newest(item[1])
        )
        yield _trace(switch, _passes_up_to(final, caches[switch]))


def _drops_first_then_newest(flow: _CachedFlow) -> tuple[bool, float]:
    return not flow.drops, flow.idle_seconds


def _passes_up_to(final: _CachedFlow, cache: list[_CachedFlow]) -> list[_CachedFlow]:
    """Follow a packet's recirculations back from its final pass, and return the passes in order."""
    passes = [final]
    while len(passes) < _MOST_PASSES:
        action = f"recirc({passes[0].recirculation_id})"
        earlier = [flow for flow in cache if action in flow.actions]
        if not earlier:
            break
        passes.insert(0, min(earlier, key=lambda flow: flow.idle_seconds))
    return passes


def _trace(switch: OpenVSwitch, passes: list[_CachedFlow]) -> str:
    """Word which rule drops a packet, and then every rule that it meets on these passes."""
    # ofproto/trace goes on to guess at later passes, each below a line of equals signs.
    traces = [switch.appctl("ofproto/trace", flow.key).partition("\n=====")[0] for flow in passes]
    packet = traces[0].partition("\n")[0].removeprefix("Flow: ")
    steps = trace_steps("\n".join(traces))
    if passes[-1].drops:
        rules = _TRACED_RULE.findall(steps)
        table, rule = rules[-1] if rules else ("0", "no match")
        cause = f"the switch drops packets in table {table}, by the rule {rule}"
    else:
        cause = "no rule drops it"
    return f"{cause}\nThe way of {packet}:\n  {steps}"


def _cached_flows(switch: OpenVSwitch) -> list[_CachedFlow]:
    """Return the flows in the datapath's cache, without those of a link's own IPv6 chatter."""
    flows = []
    dump = switch.appctl("dpctl/dump-flows", "-m", "--no-names")
    for key, recirculation_id, used, actions in _CACHED_FLOW.findall(dump):
        is_ipv6 = "eth_type(0x86dd)" in key
        is_from_an_endpoint = "ipv6(src=fdfb:" in key
        if is_ipv6 and not is_from_an_endpoint:
            continue
        idle_seconds = _IDLE_SECONDS_IF_NEVER_USED if used == "never" else float(used[:-1])
        flows.append(_CachedFlow(key, recirculation_id, idle_seconds, actions))
    return flows
