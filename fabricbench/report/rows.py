"""Checks as a reader sees them: directions and IP versions that agree share a row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from fabricbench.model.results import Check
from fabricbench.model.verdicts import is_surely_worse
from fabricbench.registry.catalog import KNOWN_METRICS
from fabricbench.report import wording

State = Literal["failed", "undecided", "worse", "better", "unfinished", "unchanged"]
"""The states of a row, the gravest first. `worse` is within what is allowed, and `unfinished` was
still open when another check failed its test. Any other check that holds is `unchanged`."""
_STATES: tuple[State, ...] = get_args(State)
_MOST_NAMED_WAYS = 2
_ALIKE = 0.05  # changes this close agree, however sure each is


@dataclass(frozen=True)
class Row:
    """Checks of one metric on one fabric that have the same state and similar values."""

    state: State
    checks: tuple[Check, ...]
    """The one that is closest to failing comes first."""
    ways: str
    """The row's directions and IP versions in words, unless it has all that were measured."""

    @property
    def worst(self) -> Check:
        return self.checks[0]

    @property
    def fabric(self) -> str:
        check = self.worst
        return f"{check.subject} on {check.machine}" if check.machine else check.subject

    @property
    def what(self) -> str:
        """The name of the row's traffic."""
        check = self.worst
        name = wording.traffic(check.metric, check.form, "forward", stage=check.stage)
        return f"{name}, {self.ways}" if self.ways else name

    @property
    def stands_out(self) -> bool:
        return self.state not in ("unfinished", "unchanged")


def rows_of(checks: Sequence[Check]) -> list[Row]:
    """Group checks into rows, the gravest state first.

    Within a state, changes are ordered by their size, and other checks as their tests are.
    """
    failed_tests = {check.test for check in checks if check.verdict == "fail"}
    groups: dict[tuple[object, ...], list[Check]] = defaultdict(list)
    for check in checks:
        where = check.machine, check.subject
        what = check.kind, check.metric, check.form, check.stage, check.at_most
        groups[where, what].append(check)

    rows = []
    for group in groups.values():
        for state in _STATES:
            in_state = [
                check for check in group if _state(check, check.test in failed_tests) == state
            ]
            for agreeing in _agreeing(in_state):
                rows.append(Row(state, agreeing, _name_the_ways(agreeing, group)))
    return sorted(rows, key=_order)


def _state(check: Check, has_test_failed: bool) -> State:
    if check.verdict == "fail":
        return "failed"
    if check.verdict == "inconclusive":
        return "unfinished" if has_test_failed else "undecided"
    if check.is_change and is_surely_worse(check.interval, check.limit):
        return "worse"
    return "better" if check.is_improvement else "unchanged"


def _agreeing(checks: Sequence[Check]) -> Iterator[tuple[Check, ...]]:
    """Split checks into groups, each of those that agree with the one closest to failing."""
    remaining = sorted(checks, key=_margin)
    while remaining:
        leader = remaining[0]
        yield tuple(check for check in remaining if _agree(leader, check))
        remaining = [check for check in remaining if not _agree(leader, check)]


def _agree(one: Check, other: Check) -> bool:
    if one is other:
        return True
    if one.is_dead != other.is_dead or one.agreement != other.agreement:
        return False
    overlap = max(one.interval[0], other.interval[0]) <= min(one.interval[1], other.interval[1])
    return overlap or (one.is_change and abs(one.value - other.value) <= _ALIKE)


def _margin(check: Check) -> float:
    """Return a number that is lower the closer a check is to failing, or the worse it failed."""
    share_of_limit = check.value / (check.limit or 1)
    return -share_of_limit if check.at_most else share_of_limit


def _order(row: Row) -> tuple[int, bool, bool, float]:
    check = row.worst
    size = 0.0
    if check.is_change:
        size = -check.value if row.state == "better" else _margin(check)
    metric = KNOWN_METRICS.get(check.metric)
    is_projected = bool(metric and metric.is_projected)
    return _STATES.index(row.state), check.is_borderline, is_projected, size


def _name_the_ways(checks: Sequence[Check], group: Sequence[Check]) -> str:
    """Name the directions and IP versions that tell a row's checks from the rest of their group."""
    if any(check.pooled_ways for check in checks):
        return ""
    ways = {(check.direction, check.ip) for check in checks}
    all_ways = {(check.direction, check.ip) for check in group}
    if len(all_ways) == 1:
        names = [] if checks[0].direction == "forward" else [checks[0].direction]
        if checks[0].ip == 6:
            names.append("IPv6")
        return " over ".join(names)
    if ways == all_ways:
        return ""

    directions = {direction for direction, _ in ways}
    ip_versions = {ip for _, ip in ways}
    if ways == {(direction, ip) for direction, ip in all_ways if direction in directions}:
        names = sorted(directions)
    elif ways == {(direction, ip) for direction, ip in all_ways if ip in ip_versions}:
        names = [f"IPv{ip}" for ip in ip_versions]
    else:
        names = sorted(f"{direction} over IPv{ip}" for direction, ip in ways)
    if len(names) > _MOST_NAMED_WAYS:
        return f"in {len(ways)} of {len(all_ways)} directions"
    return " and ".join(names)
