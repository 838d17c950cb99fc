"""What each verdict on a change has covered and what it has left out, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fabricbench.formatting import amount, duration, some
from fabricbench.model.details import ConnectionsHeld, Silence, Sustained
from fabricbench.model.omissions import Omission, Reason
from fabricbench.model.results import Check, Coverage, Results, Way
from fabricbench.report import reachability, walks, wording

REASONS: dict[Reason, str] = {
    "unaffected": "this kind of change cannot affect it",
    "not_in_metrics": "--metrics leaves it out",
    "not_in_ip": "--ip leaves it out",
    "not_in_directions": "--directions leaves it out",
    "not_in_dport": "--dport names no UDP port",
    "closed": "that path is closed",
    "needs_generator": "--traffic tools cannot send it",
    "has_no_ipv6": "it has no IPv6",
    "needs_tools": "only the generator runs at an end",
    "not_flushed": "nothing is flushed there",
    "not_measured_by_baseline": "a baseline holds only what its run measured",
    "denied_by_rules": "the rules deny it",
    "too_few_ports": "the rules permit too few ports",
    "in_no_baseline": "no baseline has it",
    "not_carried_by_old": "the old side does not carry it",
    "crashes_old": "it crashes a daemon of the old side",
    "forgotten_by_old": "the old side forgets it too",
    "held_back": "--max-rate holds it back",
    "after_failure": "a check had failed by then",
}
# For these reasons the workload did run, and only a part of what it can show is missing.
_MISSING_PART: dict[Reason, str] = {"held_back": "more speed of", "not_flushed": "a cold path for"}
_MOST_NAMED = 3
_BEYOND = "A pass says nothing of other traffic, or of longer times: see docs/coverage.md."


class _Statement(NamedTuple):
    """A sentence with a gap for the fabrics: `{head} on {fabrics}{rest}.`"""

    head: str
    rest: str


def worded(coverage: Coverage) -> Coverage:
    """Return a fabric's coverage with its stored sentences filled in."""
    left_out = {reason: list(names) for reason, names in coverage.left_out.items()}
    for omission in coverage.omissions:
        names = left_out.setdefault(REASONS[omission.reason], [])
        if name_of(omission) not in names:
            names.append(name_of(omission))
    return replace(
        coverage,
        left_out=left_out,
        sustained=coverage.sustained or list(map(_of_sustained, coverage.sustained_amounts)),
        held=coverage.held or list(map(_of_held, coverage.held_flows)),
    )


def name_of(omission: Omission) -> str:
    """Name what was left out, such as `udp over IPv6, reverse`, or only `IPv6`."""
    if not omission.workload:
        return omission.direction or f"IPv{omission.ip}"
    name = wording.traffic(
        omission.workload,
        omission.form or "",
        omission.direction or "forward",
        omission.ip or 4,
        omission.stage,
    )
    if omission.reason in _MISSING_PART:
        return f"{_MISSING_PART[omission.reason]} {name}"
    return name


def statements(results: Results) -> list[str]:
    """Return all that was and was not tested. What holds for several fabrics is said once."""
    fabrics: dict[_Statement, list[str]] = defaultdict(list)
    for coverage in results.coverage:
        for statement in _statements_about(coverage, results):
            if coverage.fabric not in fabrics[statement]:
                fabrics[statement].append(coverage.fabric)
    lines = [f"{head} on {', '.join(names)}{rest}." for (head, rest), names in fabrics.items()]
    for check in results.checks:
        if check.walked:
            lines += walks.statements(check.metric, check.walked)
        if check.reached:
            lines += reachability.statements(check.subject, check.reached)
    for reason, names in names_by_reason([results.omissions]).items():
        lines.append(f"Not tested, since {REASONS[reason]}: {'; '.join(names)}.")
    if lines and results.exit_status == 0:
        lines.append(_BEYOND)
    return lines


def untested(results: Results) -> str:
    """Return what was left out on any fabric, in one sentence. It is empty if nothing was."""
    of_fabrics = [coverage.omissions for coverage in results.coverage]
    names = names_by_reason([*of_fabrics, results.omissions])
    if not names:
        return ""
    parts = [f"{some(names[reason], _MOST_NAMED)} ({REASONS[reason]})" for reason in names]
    return f"Not tested: {'; '.join(parts)}."


def names_by_reason(groups: Sequence[Sequence[Omission]]) -> dict[Reason, list[str]]:
    """Return the short names of what was left out in any of these groups, each name once."""
    names: dict[Reason, list[str]] = defaultdict(list)
    for omissions in groups:
        for omission in omissions:
            name = _short_name(omission, omissions)
            if name not in names[omission.reason]:
                names[omission.reason].append(name)
    return names


def _short_name(omission: Omission, omissions: Sequence[Omission]) -> str:
    """Name an omission for a list. A load that is left out both ways needs no direction."""
    if not omission.workload or omission.direction in (None, "forward"):
        return name_of(omission)
    forward = replace(omission, direction="forward")
    if omission.direction == "reverse" and forward in omissions:
        return name_of(forward)
    return f"{name_of(forward)} in {omission.direction}"


def _of_sustained(sustained: Sustained) -> str:
    carried = amount(sustained.amount, sustained.item)
    text = f"{carried} {sustained.direction} in {duration(sustained.seconds)}"
    if sustained.short_of:
        text += f", short of {amount(sustained.short_of, sustained.item)}"
    return text


def _of_held(held: ConnectionsHeld | Silence) -> str:
    if isinstance(held, ConnectionsHeld):
        return f"{held.count:,.0f} connections at once"
    return f"{held.workload} silent for {duration(held.seconds)}"


def _statements_about(coverage: Coverage, results: Results) -> Iterator[_Statement]:
    checks = [check for check in results.checks if check.test == coverage.test]
    flows = [check for check in checks if check.form != "operation" and not check.is_exact]
    passed_flows = _passed_every_way(flows, coverage)
    if passed_flows:
        directions = " and ".join(dict.fromkeys(check.direction for check in passed_flows))
        yield _Statement("Passed", f", {directions}: {_by_tolerance(passed_flows)}")
    operations = _operations_that_passed(checks)
    if operations:
        yield _Statement("Passed", f", the operations {', '.join(operations)}")
    exact = [check for check in checks if check.is_exact and not check.reached]
    agreed = [check.metric for check in exact if check.verdict == "pass"]
    if agreed:
        yield _Statement("Agreed exactly", f": {', '.join(agreed)}")
    if flows:
        yield _Statement("Traffic", _of_traffic(coverage, checks))
    if coverage.sustained:
        yield _Statement("Sustained", _of_sustained_traffic(coverage, flows, passed_flows))
    if coverage.held:
        yield _Statement("Held", f": {'; '.join(coverage.held)}")
    for soak in results.soaks:
        if soak.test == coverage.test:
            lasted = duration(soak.seconds[-1] if soak.seconds else 0)
            yield _Statement("Soaked", f": {lasted} of {duration(soak.planned_seconds)}")
    for reason, names in coverage.left_out.items():
        yield _Statement("Not tested", f", since {reason}: {'; '.join(names)}")


def _passed_every_way(flows: Sequence[Check], coverage: Coverage) -> list[Check]:
    """Return the checks of those metrics that passed, and showed something, in every way."""
    forgotten = {
        (omission.workload, omission.direction, omission.ip)
        for omission in coverage.omissions
        if omission.reason == "forgotten_by_old" and omission.stage == "fresh"
    }
    doubted = set()
    for check in flows:
        is_forgotten = (check.metric, check.direction, check.ip) in forgotten
        if check.verdict != "pass" or (is_forgotten and check.stage == "fresh"):
            doubted.add((check.metric, check.form))
    return [check for check in flows if (check.metric, check.form) not in doubted]


def _operations_that_passed(checks: Sequence[Check]) -> list[str]:
    """Return the operations of which every check passed."""
    doubted = {check.workload for check in checks if check.verdict != "pass"}
    measured = [check for check in checks if check.form == "operation" and not check.is_exact]
    names = dict.fromkeys(check.workload for check in measured)
    return [name for name in names if name not in doubted]


def _of_traffic(coverage: Coverage, checks: Sequence[Check]) -> str:
    """Say how many repeats the short flows took, and what all flows carried."""
    measured = [check for check in checks if not check.is_exact]
    fresh = [check for check in measured if check.stage == "fresh" and not check.is_dead]
    short = [check for check in fresh if check.metric not in coverage.sustained_metrics]
    text = f": {_repeats(short or fresh or measured)}"
    amounts = [
        amount(count, item)
        for item, count in coverage.carried.items()
        if item not in ("seconds", "operation")
    ]
    if amounts:
        seconds = duration(coverage.carried.get("seconds", 0))
        text += f", which carried {', '.join(amounts)} in {seconds}"
    return text


def _of_sustained_traffic(
    coverage: Coverage, flows: Sequence[Check], passed_flows: Sequence[Check]
) -> str:
    lasting = [
        check
        for check in flows
        if check.metric in coverage.sustained_metrics or check.stage == "aged"
    ]
    text = f", in {_repeats(lasting)}: {'; '.join(coverage.sustained)}"
    aged = [check for check in passed_flows if check.stage == "aged"]
    if aged:
        tolerances = _span([round(100 * (1 - check.limit)) for check in aged])
        text += f"; then {len(aged)} of the short checks again, within {tolerances}%"
    return text


def _by_tolerance(checks: Sequence[Check]) -> str:
    """List the metrics of new fabrics under their tolerances: `tcp, udp within 5%; ...`."""
    fresh = [check for check in checks if check.stage == "fresh"]
    pooled = {(check.metric, check.form, way) for check in fresh for way in check.pooled_ways}
    names: dict[float, list[str]] = defaultdict(list)
    for check in fresh:
        name = wording.traffic(check.metric, check.form, "forward")
        if not check.pooled_ways:
            if (check.metric, check.form, Way(check.direction, check.ip)) in pooled:
                name += " one way alone"
            else:
                name = wording.traffic(check.metric, check.form, "forward", check.ip)
        tolerance = round(100 * (1 - check.limit), 1)
        if name not in names[tolerance]:
            names[tolerance].append(name)
    return "; ".join(
        f"{', '.join(names[tolerance])} within {tolerance:g}%" for tolerance in sorted(names)
    )


def _repeats(checks: Sequence[Check]) -> str:
    span = _span([check.instances for check in checks] or [0])
    return "1 repeat" if span == "1" else f"{span} repeats"


def _span(numbers: Sequence[int]) -> str:
    """Return such as `8 to 12`, or one number if all are the same."""
    least, most = min(numbers), max(numbers)
    return str(least) if least == most else f"{least} to {most}"
