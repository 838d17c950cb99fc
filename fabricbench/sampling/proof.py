"""Prove that a fabric's traffic goes through its rules. If it does not, green would be wrong."""

import json
import re
from collections.abc import Sequence

from fabricbench.errors import FabricError
from fabricbench.model.captured import Replay
from fabricbench.model.evidence import BridgeHits
from fabricbench.model.messages import ReadRulesHit
from fabricbench.model.notes import ConntrackNotHit
from fabricbench.model.results import RulesHit
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build
from fabricbench.topology import HOST, Topology
from fabricbench.topology.openflow import singles_traffic_out

_LEAST_PACKETS = 10  # the traffic check has more, and ARP or a ping has fewer
_MOST_SHOWN = 8
_TABLE_OF_RULE = re.compile(r"(?:cookie=\w+, )?table=(\d+)")


def prove_path(run: Run, side: Side, build: Build) -> None:
    """Require that the traffic check, which a build has just passed, hit its rules.

    The rules that it hit are recorded. Each side needs this proof only once.
    """
    if side in run.proved or not side.topology.has_rules_to_prove:
        return
    if isinstance(run.twin, Topology) and side.topology.name == run.twin.name:
        _require_every_port(side, build)
    bridges = build.send(ReadRulesHit()).result()
    crossed = [bridge for bridge in bridges if _carrying_rules(bridge)]
    if bridges:
        main_bridge = _main_bridge(bridges, crossed)
        if main_bridge not in crossed:
            raise _bypass(side, f"it does not cross {main_bridge.bridge}")
        _require_a_selective_rule(side, main_bridge)
        _check_conntrack(run, side, main_bridge)
    run.proved.add(side)
    run.results.rules_hit += [_rules_hit(side, bridge) for bridge in crossed]


def failed_ports(build: Build) -> dict[str, str]:
    """Return the interfaces that a twin's switch could not add, each with its type."""
    options = "--format=json", "--columns=name,type"
    listing = build.run(HOST, "ovs-vsctl", *options, "find", "Interface", "ofport=-1")
    return dict(json.loads(listing)["data"])


def _require_every_port(side: Side, build: Build) -> None:
    """Fail a side that lacks a port of the twin. The old side could add them all."""
    failed = failed_ports(build)
    if failed:
        ports = [f"{name} ({kind or 'system'})" for name, kind in sorted(failed.items())]
        raise FabricError(
            f"{side}: the switch cannot add these ports of the host: "
            + ", ".join(ports[:_MOST_SHOWN])
        )


def _main_bridge(bridges: Sequence[BridgeHits], crossed: Sequence[BridgeHits]) -> BridgeHits:
    """Return the bridge with the most rules for particular traffic, if possible a crossed one.

    Neutron's outer bridges have a few rules that anything hits. The firewall has the most.
    """
    candidates = [bridge for bridge in crossed if bridge.selective] or bridges
    return max(candidates, key=lambda bridge: (bridge.selective, bridge in crossed))


def _require_a_selective_rule(side: Side, bridge: BridgeHits) -> None:
    """Fail if a bridge has rules for particular traffic, and only its default rules were hit."""
    carrying = _carrying_rules(bridge)
    if bridge.selective and not any(map(singles_traffic_out, carrying)):
        listed = "\n  ".join(carrying[:_MOST_SHOWN])
        raise _bypass(
            side,
            f"none of the {bridge.selective:,} on {bridge.bridge} that admit particular traffic "
            "matches it. Check the ports' numbers, MACs and addresses; if a default rule is "
            f"meant to carry it, give that a match, such as `ip`. It hit only:\n  {listed}",
        )


def _check_conntrack(run: Run, side: Side, bridge: BridgeHits) -> None:
    """Note it if the traffic missed all of a bridge's conntrack rules. A twin may fail for that."""
    if not bridge.uses_conntrack or any("ct(" in rule.text for rule in bridge.rules):
        return
    replay = run.plan.replay
    if replay and not _may_skip_conntrack(replay, bridge.bridge):
        raise _bypass(
            side,
            f"it hits none on {bridge.bridge} that use conntrack. Were the ports' numbers saved "
            "together with the flows? If a path is meant to skip those, name both of its "
            "ends with --from and --to",
        )
    run.results.add_note(ConntrackNotHit(side.topology.name, bridge.bridge))


def _may_skip_conntrack(replay: Replay, name: str) -> bool:
    """Tell whether a path through a twin may miss the conntrack rules of the named bridge.

    On OVN's bridge it may, since OVN always has such rules. On another, the user must have chosen
    both ends, and no port may be gone: that might be one with a stale number.
    """
    captured = [bridge for bridge in replay.host.bridges if bridge.name == name]
    if replay.has_ovn and (not captured or name == replay.host.ovn_bridge):
        return True
    has_every_port = not any(bridge.gone for bridge in captured)
    return bool(replay.sender and replay.receiver and has_every_port)


def _carrying_rules(bridge: BridgeHits) -> list[str]:
    """Return the rules of a bridge that the traffic check hit, and not just a few packets."""
    return [rule.text for rule in bridge.rules if (rule.hits or 0) >= _LEAST_PACKETS]


def _rules_hit(side: Side, bridge: BridgeHits) -> RulesHit:
    return RulesHit(
        fabric=side.topology.name,
        site=side.connection.name,
        bridge=bridge.bridge,
        tables=sorted({_table_of(rule.text) for rule in bridge.rules}),
        rules=[rule.text for rule in bridge.rules],
        packets=[rule.hits or 0 for rule in bridge.rules],
    )


def _table_of(rule: str) -> int:
    """Return the table of a rule as `ovs-ofctl` prints it, which leaves out table 0."""
    match = _TABLE_OF_RULE.match(rule)
    return int(match[1]) if match else 0


def _bypass(side: Side, how: str) -> FabricError:
    return FabricError(f"{side}: the traffic bypasses the rules, since {how}")
