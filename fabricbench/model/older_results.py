"""Recover the typed fields of results that efceaa5 or an earlier release stored.

Those releases stored only sentences. This is the one place that reads any, and what it reads
is fixed for good, so today's words may change without it.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from fabricbench.model.details import Remedy
from fabricbench.model.omissions import Omission, Reason
from fabricbench.model.results import Check, Coverage, Ending, Results, Way
from fabricbench.model.workloads import Family, Stage

_ROUTINE_NOTE = re.compile(r"Deselected .*: (.* )?--?\w|Kernel modules loaded")
_TRAFFIC = re.compile(
    r"(?:more speed of |a cold path for )?(?P<name>.*?)"
    r"(?P<full_speed> at full speed)?(?P<ipv6> over IPv6)?"
    r"(?:, (?P<direction>[^ ,]+))?(?P<soaked>, after the soak)?(?:, .*)?",
    re.DOTALL,
)
_MORE_TIME = re.compile(
    r"about (?P<time>[\d.]+) (?P<unit>s|min|h) more would probably (?P<verdict>pass|fail) it "
    r"\(--(?:budget=(?P<minutes>\d+)m|precision=(?P<percent>[\d.]+)%)\)"
)
_SECONDS = {"s": 1, "min": 60, "h": 3600}
_REASONS: dict[str, Reason] = {
    "--metrics leaves it out": "not_in_metrics",
    "--ip leaves it out": "not_in_ip",
    "--directions leaves it out": "not_in_directions",
    "--traffic tools cannot send it": "needs_generator",
    "it has no IPv6": "has_no_ipv6",
    "only the generator runs at an end": "needs_tools",
    "nothing is flushed there": "not_flushed",
    "a baseline holds only what its run measured": "not_measured_by_baseline",
    "the rules deny it": "denied_by_rules",
    "the rules permit too few ports": "too_few_ports",
    "no baseline has it": "in_no_baseline",
    "the old side does not carry it": "not_carried_by_old",
    "the reference does not carry it": "not_carried_by_old",
    "it crashes a daemon of the old side": "crashes_old",
    "the old side forgets it too": "forgotten_by_old",
    "--max-rate holds it back": "held_back",
    "a check had failed by then": "after_failure",
}


class _Traffic(NamedTuple):
    """What a name such as `tcp at full speed over IPv6, reverse` says."""

    name: str
    is_full_speed: bool
    direction: str
    ip: Family
    stage: Stage


def add_typed_fields(results: Results) -> None:
    """Set the typed fields of an older run from its sentences."""
    results.routine_notes = [note for note in results.notes if _ROUTINE_NOTE.match(note)]
    results.tests = [_typed_ending(ending) for ending in results.tests]
    # An operation's first metric has its name, and every operation had one for its CPU.
    operations = {
        check.metric.removesuffix("_cpu")
        for check in results.checks
        if check.form == "operation" and check.metric.endswith("_cpu")
    }
    results.checks = [_typed_check(check, operations) for check in results.checks]
    for coverage in results.coverage:
        coverage.omissions = _omissions(coverage)
    for ranking in results.rankings:
        for row in ranking.rows:
            traffic = _read_traffic(row.traffic)
            row.metric, row.direction, row.ip = traffic.name, traffic.direction, traffic.ip


def _typed_ending(ending: Ending) -> Ending:
    if not ending.message.startswith("inconclusive"):
        return ending
    is_out_of_time = "--budget ran out" in ending.message
    return replace(ending, undecided_by="budget" if is_out_of_time else "noise")


def _typed_check(check: Check, operations: set[str]) -> Check:
    workload = ""
    if check.form == "operation":
        prefixes = [name for name in operations if f"{check.metric}_".startswith(f"{name}_")]
        workload = max(prefixes, key=len, default=check.metric)
    pooled = [_read_traffic(name) for name in check.pooled]
    return replace(
        check,
        workload=workload,
        pooled_ways=[Way(traffic.direction, traffic.ip) for traffic in pooled],
        remedy=_remedy(check),
        has_caveats=";" in check.detail and not check.is_dead,
    )


def _remedy(check: Check) -> Remedy | None:
    if not check.advice:
        return None
    match = _MORE_TIME.fullmatch(check.advice)
    if not match:
        return Remedy("more_baselines" if check.kind == "baseline" else "none")
    return Remedy(
        "more_time",
        likely_verdict="pass" if match["verdict"] == "pass" else "fail",
        further_seconds=float(match["time"]) * _SECONDS[match["unit"]],
        budget_minutes=int(match["minutes"]) if match["minutes"] else None,
        precision_percent=float(match["percent"]) if match["percent"] else None,
    )


def _omissions(coverage: Coverage) -> list[Omission]:
    omissions = []
    for words, names in coverage.left_out.items():
        if words in _REASONS:
            omissions += [_omission(_REASONS[words], name) for name in names]
    return omissions


def _omission(reason: Reason, name: str) -> Omission:
    if name in ("IPv4", "IPv6"):
        return Omission(reason, ip=6 if name == "IPv6" else 4)
    if reason == "not_in_directions":
        return Omission(reason, direction=name)
    traffic = _read_traffic(name)
    return Omission(
        reason,
        workload=traffic.name,
        form="unconstrained" if traffic.is_full_speed else None,
        direction=traffic.direction,
        ip=traffic.ip,
        stage=traffic.stage,
    )


def _read_traffic(words: str) -> _Traffic:
    match = _TRAFFIC.fullmatch(words)
    assert match  # every part but the name is optional
    return _Traffic(
        name=match["name"],
        is_full_speed=bool(match["full_speed"]),
        direction=match["direction"] or "forward",
        ip=6 if match["ipv6"] else 4,
        stage="soaked" if match["soaked"] else "fresh",
    )
