"""The chart of every change, and the timelines of outages: positions for the page to draw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fabricbench.model.bundled_workloads import GATE_WORKLOADS
from fabricbench.model.results import Measurement, Results
from fabricbench.model.workloads import Timeline
from fabricbench.report import meanings, sides, wording
from fabricbench.report.rows import Row

TICKS = {0.1: "÷10", 0.5: "÷2", 0.8: "-20%", 1: "same", 1.25: "+25%", 2: "x2", 10: "x10"}
_WIDEST, _LINEAR = 20, 0.1  # a scale on which both 5% and ten times can be seen
_LEAST_NAMED, _MOST_NAMED = 3, 8
_MOST_LANES, _MOST_TIMELINES = 3, 8
_ALWAYS_DRAWN = ("restart_gap", "upgrade_gap", "controller_restart_gap", "heartbeat")


@dataclass(frozen=True)
class Group:
    name: str
    named: list[Row]
    others: list[Row]
    """Drawn close together, and named only when unfolded."""


@dataclass(frozen=True)
class Lanes:
    caption: str
    seconds: float
    lanes: list[tuple[str, Timeline]]


def place(ratio: float) -> float:
    """In percent of the chart's width."""
    log = math.log(min(max(ratio, 1 / _WIDEST), _WIDEST))
    return round(50 + 48 * math.asinh(log / _LINEAR) / math.asinh(math.log(_WIDEST) / _LINEAR), 1)


def groups(rows: Sequence[Row]) -> list[Group]:
    """Each names what stands out, then the main workloads, then what came closest to its limit."""
    found = []
    for name in meanings.GROUPS:
        own = [k for k in rows if k.worst.is_change and meanings.group(k.worst) == name]
        own.sort(key=_order)
        named = min(max(sum(each.stands_out for each in own), _LEAST_NAMED), _MOST_NAMED)
        found += [Group(name, own[:named], own[named:])] * bool(own)
    return found


def _order(row: Row) -> tuple[bool, bool, float]:
    if row.stands_out:
        return False, False, 0
    check = row.worst
    return True, check.metric not in GATE_WORKLOADS, (check.value - 1) / (1 - check.limit or 1)


def timelines(results: Results) -> list[Lanes]:
    """Of restarts and stalls, and of any outage that did not pass. Each side's worst repeats."""
    doubted = {(k.test, k.metric) for k in results.checks if k.verdict != "pass"}
    alike: dict[tuple[str, ...], list[Measurement]] = defaultdict(list)
    for each in sorted(results.measurements, key=lambda k: (k.test, k.metric) not in doubted):
        if each.timelines and (each.metric in _ALWAYS_DRAWN or (each.test, each.metric) in doubted):
            alike[each.fabric, each.metric, each.direction, each.machine].append(each)
    return [_lanes(each, results) for each in alike.values()][:_MOST_TIMELINES]


def _lanes(own: Sequence[Measurement], results: Results) -> Lanes:
    names = sides.names(results)
    lanes = [
        (names.get(each.site, each.site), timeline)
        for each in own
        for timeline in sorted(each.timelines, key=lambda k: -k.longest)[:_MOST_LANES]
    ]
    ends = (max([k.seconds, *map(sum, k.outages)]) for _, k in lanes)
    what = wording.of_measurement(own[0])
    known = meanings.meaning(own[0].metric)
    caption = f"On {own[0].fabric}, {f'{known} ({what})' if known else what}"
    return Lanes(caption, max(ends) or 1, lanes)
