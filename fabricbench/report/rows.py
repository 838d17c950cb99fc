"""Checks as a reader sees them: directions and IP versions that agree share a row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from fabricbench.model.results import Check
from fabricbench.report import wording

State = Literal["failed", "undecided", "worse", "better", "unfinished", "unchanged"]
"""The gravest first. `worse` is within what is allowed, and `unfinished` was still open when
another check failed its test. A minimum or a ratio that holds is `unchanged`."""
_STATES: tuple[State, ...] = get_args(State)
_MOST_WAYS = 2
_ALIKE = 0.05  # changes this close agree, however sure each is


@dataclass(frozen=True)
class Row:
    state: State
    checks: tuple[Check, ...]
    """The worst first."""
    ways: str
    """Its directions and IP versions, unless it has all that were measured."""

    @property
    def worst(self) -> Check:
        return self.checks[0]

    @property
    def fabric(self) -> str:
        return " on ".join(filter(None, (self.worst.subject, self.worst.machine)))

    @property
    def what(self) -> str:
        own = self.worst
        name = wording.traffic(own.metric, own.form, "forward", stage=own.stage)
        return ", ".join(filter(None, (name, self.ways)))

    @property
    def stands_out(self) -> bool:
        return self.state not in ("unfinished", "unchanged")


def rows_of(checks: Sequence[Check]) -> list[Row]:
    """Changes are ordered by their size, and other checks stay in the order of their tests."""
    red = {each.test for each in checks if each.verdict == "fail"}
    alike = defaultdict(list)
    for k in checks:
        alike[k.machine, k.subject, k.kind, k.metric, k.form, k.stage, k.at_most].append(k)
    found = [
        Row(state, own, _ways(own, twins))
        for twins in alike.values()
        for state in _STATES
        for own in _agreeing(k for k in twins if _state(k, k.test in red) == state)
    ]
    return sorted(found, key=_order)


def _state(check: Check, is_beside_a_failure: bool) -> State:
    if check.verdict == "fail":
        return "failed"
    if check.verdict == "inconclusive":
        return "unfinished" if is_beside_a_failure else "undecided"
    if check.is_change and check.interval[1] ** 2 < check.limit:
        return "worse"
    return "better" if check.is_improvement else "unchanged"


def _agreeing(checks: Iterable[Check]) -> Iterator[tuple[Check, ...]]:
    """Each group is led by the one that is closest to failing."""
    left = sorted(checks, key=_margin)
    while left:
        first = left[0]
        yield tuple(each for each in left if _agree(first, each))
        left = [each for each in left if not _agree(first, each)]


def _agree(one: Check, other: Check) -> bool:
    overlap = max(one.interval[0], other.interval[0]) <= min(one.interval[1], other.interval[1])
    is_close = one.is_change and abs(one.value - other.value) <= _ALIKE
    return one is other or (one.is_dead == other.is_dead and (overlap or is_close))


def _margin(check: Check) -> float:
    share = check.value / (check.limit or 1)
    return -share if check.at_most else share


def _order(row: Row) -> tuple[int, bool, float]:
    check = row.worst
    size = -check.value if row.state == "better" else _margin(check)
    return _STATES.index(row.state), check.is_borderline, size * check.is_change


def _ways(own: Sequence[Check], twins: Sequence[Check]) -> str:
    ways, every = ({(k.direction, k.ip): None for k in each} for each in (own, twins))
    if any(each.pooled for each in own) or (len(every) > 1 and ways.keys() == every.keys()):
        return ""
    directions, families = map(set, zip(*ways, strict=True))
    if len(every) == 1:
        names = [*(directions - {"forward"}), *("IPv6" for _ in families - {4})]
        return " over ".join(names)
    if ways.keys() == {way for way in every if way[0] in directions}:
        names = sorted(directions)
    elif ways.keys() == {way for way in every if way[1] in families}:
        names = [f"IPv{each}" for each in families]
    else:
        names = sorted(f"{direction} over IPv{ip}" for direction, ip in ways)
    is_long = len(names) > _MOST_WAYS
    return f"in {len(ways)} of {len(every)} directions" if is_long else " and ".join(names)
