"""Put the findings in order, and infer the likely cause from how they agree."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding
from fabricbench.diagnosis.settings import Difference
from fabricbench.model.evidence import Kind

_WEIGHTS: dict[Kind, float] = {
    "qdisc": 6.5,
    "meter": 6.5,
    "rule": 6.2,
    "flow": 6.2,
    "cni": 6,
    "offload": 5.8,
    "link": 5.6,
    "route": 5.6,
    "ovs": 5.6,
    "sysctl": 5.4,
    "other": 5.4,
    "program": 5.2,
    "port": 4.5,
    "chain": 1.5,
    "kernel": 1,
}
_IF_IT_DROPS, _IF_MEASURED, _IF_LIKELY, _IF_HIT, _IF_UNRELATED = 6, 4, 2, 0.5, -4
# Two versions differ in many defaults that nobody chose.
_IF_A_DEFAULT = -4.5
_LEAST_TO_INFER = 3.5
_PROTOCOLS = {
    r"\btcp_": r"tcp|connect|latency|first_packet|traffic check",
    r"\budp_|udp-": r"udp|occasional|multicast",
    r"\bip(v)?6\b": r"IPv6",
}
# For causes that no setting shows.
_HINTS = {"OVS's slow path": ": megaflows may be off, so that each new flow needs an upcall"}


@dataclass(frozen=True)
class _Suspect:
    finding: Finding
    title: str
    because: str


def rank(
    versions: Sequence[str],
    settings: Sequence[Difference],
    measured: Sequence[Finding],
    failed: Collection[str],
    are_defaults: bool,
) -> tuple[str, list[str]]:
    """What is inferred, and what was observed with the most telling first.

    `failed` names traffic. If the settings `are_defaults`, they came with `versions`.
    """
    measured = sorted(measured, key=lambda each: -each.weight)
    pointers = [each for each in measured if each.topic and each.weight >= _LEAST_TO_INFER]
    pointers.sort(key=lambda each: topics.is_broad(each.topic))
    suspects = [_suspect(each, pointers, failed, are_defaults) for each in settings]
    suspects.sort(key=lambda each: -each.finding.weight)
    findings = [*(each.finding for each in suspects), *measured, *(Finding(k, 3) for k in versions)]
    inferred, ground = _inference(versions, suspects, pointers)
    findings.sort(key=lambda each: (each != ground, -each.weight))
    return inferred, [each.text for each in findings]


def _inference(
    versions: Sequence[str], suspects: Sequence[_Suspect], pointers: Sequence[Finding]
) -> tuple[str, Finding | None]:
    """And the finding that it chiefly rests on."""
    likely = [each for each in suspects if each.finding.weight >= _LEAST_TO_INFER]
    changed = " and ".join(each.partition(":")[0] for each in versions)
    if likely and not (pointers and versions and pointers[0].weight > likely[0].finding.weight):
        alone = "no other setting differs" if len(suspects) == 1 and not versions else ""
        because = likely[0].because or alone or "no measurement singles it out, so this is a guess"
        return f"the likely cause is {likely[0].title}; {because}", likely[0].finding
    if pointers:
        where = f", which the new {changed} does differently" if versions else ""
        topic = pointers[0].topic
        return f"the likely cause is in {topic}{where or _HINTS.get(topic, '')}", pointers[0]
    if versions:
        return f"the cause is likely in the new {changed}, and nothing says where", None
    return "nothing that was read points to a cause", None


def _suspect(
    difference: Difference, pointers: Sequence[Finding], failed: Collection[str], is_default: bool
) -> _Suspect:
    text, added = difference.briefly, difference.added
    own = topics.of_setting(f"{difference.kind} {difference.in_full}")
    measured = [each.topic for each in pointers if each.topic in own]
    likely = [each for each in own if any(each in topics.of_traffic(name) for name in failed)]
    weight, because = _WEIGHTS[difference.kind] + _IF_A_DEFAULT * is_default, []
    if any(each.drops or each.note == "full" for each in added):
        weight += _IF_IT_DROPS
        because.append("packets are dropped there")
    if measured and difference.kind != "kernel":
        weight += _IF_MEASURED / (1 + is_default)
        because.append(f"the measurements point to {measured[0]}")
    if likely and not is_default:
        weight += _IF_LIKELY
        because += [] if because else ["the traffic that failed is the kind to feel it"]
    weight += _IF_HIT * any(each.hits for each in added)
    if difference.kind in ("sysctl", "offload") and _is_unrelated(difference.title, failed):
        weight += _IF_UNRELATED
    return _Suspect(Finding(text, weight), difference.title, ", and ".join(because))


def _is_unrelated(setting: str, failed: Collection[str]) -> bool:
    """Whether it is for a protocol that has not failed."""
    return bool(failed) and any(
        re.search(named, setting) and not any(re.search(traffic, each) for each in failed)
        for named, traffic in _PROTOCOLS.items()
    )
