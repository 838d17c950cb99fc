"""Prove that a fabric's traffic goes through its rules. If it does not, green would be wrong."""

import json
import re

from fabricbench.errors import FabricError
from fabricbench.model.captured import Replay
from fabricbench.model.evidence import BridgeHits
from fabricbench.model.messages import ReadRulesHit
from fabricbench.model.results import RulesHit
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build
from fabricbench.topology import HOST
from fabricbench.topology.openflow import singles_traffic_out

_LEAST_PACKETS = 10  # the traffic check has more, and ARP or a ping has fewer
_MOST_SHOWN = 8
_TABLE = re.compile(r"(?:cookie=\w+, )?table=(\d+)")


def prove_path(run: Run, side: Side, build: Build) -> None:
    """Once for each side, on a build that has just passed the traffic check."""
    if side in run.proved or not side.topology.has_rules_to_prove:
        return
    if side.topology is run.twin:
        _require_every_port(side, build)
    bridges = build.send(ReadRulesHit()).result()
    crossed = [each for each in bridges if _carrying(each)]
    # Neutron's outer bridges have a few rules that anything hits. The firewall has the most.
    candidates = [each for each in crossed if each.selective] or bridges
    main = max(candidates, key=lambda each: (each.selective, each in crossed), default=None)
    if main and main not in crossed:
        raise _bypass(side, f"it does not cross {main.bridge}")
    if main and main.selective and not any(map(singles_traffic_out, _carrying(main))):
        hit = "\n  ".join(_carrying(main)[:_MOST_SHOWN])
        raise _bypass(
            side,
            f"none of the {main.selective:,} on {main.bridge} that admit particular traffic "
            "matches it. Check the ports' numbers, MACs and addresses; if a default rule is "
            f"meant to carry it, give that a match, such as `ip`. It hit only:\n  {hit}",
        )
    if main and main.uses_conntrack and not any("ct(" in each.text for each in main.rules):
        if (replay := run.plan.replay) and not _may_skip_conntrack(replay, main.bridge):
            raise _bypass(
                side,
                f"it hits none on {main.bridge} that use conntrack. Were the ports' numbers saved "
                "together with the flows? If a path is meant to skip those, name both of its "
                "ends with --from and --to",
            )
        fabric = side.topology.name
        run.results.note(f"On {fabric}, traffic hit no rule of {main.bridge} that uses conntrack.")
    run.proved.add(side)
    for each in crossed:
        rules, packets = [k.text for k in each.rules], [k.hits or 0 for k in each.rules]
        tables = sorted({int(found[1]) if (found := _TABLE.match(k)) else 0 for k in rules})
        run.results.rules_hit.append(
            RulesHit(side.topology.name, side.connection.name, each.bridge, tables, rules, packets)
        )


def failed_ports(build: Build) -> dict[str, str]:
    """Return the interfaces that a twin's switch could not add, each with its type."""
    options = "--format=json", "--columns=name,type"
    found = build.run(HOST, "ovs-vsctl", *options, "find", "Interface", "ofport=-1")
    return dict(json.loads(found)["data"])


def _require_every_port(side: Side, build: Build) -> None:
    """A twin has only ports that the reference could add, so the change has cost it any other."""
    if failed := failed_ports(build):
        ports = [f"{name} ({kind or 'system'})" for name, kind in sorted(failed.items())]
        raise FabricError(
            f"{side}: the switch cannot add these ports of the host: "
            + ", ".join(ports[:_MOST_SHOWN])
        )


def _may_skip_conntrack(replay: Replay, bridge: str) -> bool:
    """OVN always has such rules. Elsewhere, a port that is gone may be one with a stale number."""
    is_whole = not any(each.gone for each in replay.host.bridges if each.name == bridge)
    is_of_ovn = replay.has_ovn and not any(
        each.name == bridge != replay.host.ovn_bridge for each in replay.host.bridges
    )
    return is_of_ovn or bool(replay.sender and replay.receiver and is_whole)


def _carrying(own: BridgeHits) -> list[str]:
    return [each.text for each in own.rules if (each.hits or 0) >= _LEAST_PACKETS]


def _bypass(side: Side, how: str) -> FabricError:
    where = str(side)
    return FabricError(f"{where}: the traffic bypasses the rules, since {how}")
