"""The chart of every change, and the timelines of outages: positions for the page to draw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fabricbench.model.results import Measurement, Results
from fabricbench.model.workloads import Timeline
from fabricbench.registry.catalog import GATE_WORKLOADS, WORKLOAD_OF_METRIC
from fabricbench.report import meanings, sides, wording
from fabricbench.report.rows import Row

TICKS = {0.1: "÷10", 0.5: "÷2", 0.8: "-20%", 1: "same", 1.25: "+25%", 2: "x2", 10: "x10"}
# The scale is linear close to 1 and compressed beyond, so that both 5% and ten times can be seen.
_WIDEST_RATIO = 20
_LINEAR_RANGE = 0.1
_LEAST_NAMED_ROWS = 3
_MOST_NAMED_ROWS = 8
_MOST_LANES_OF_A_SIDE = 3
_MOST_TIMELINES = 8


@dataclass(frozen=True)
class Group:
    """The changes of one kind of metric, such as latency."""

    name: str
    named: list[Row]
    others: list[Row]
    """These are drawn close together, and named only when the reader unfolds them."""


@dataclass(frozen=True)
class Lanes:
    """The outages of one metric. Each lane is one repeat, with the name of its side."""

    caption: str
    seconds: float
    lanes: list[tuple[str, Timeline]]


def place(ratio: float) -> float:
    """Return where a ratio lies on the chart, in percent of its width. 1 is in the middle."""
    clamped = min(max(ratio, 1 / _WIDEST_RATIO), _WIDEST_RATIO)
    distance = math.asinh(math.log(clamped) / _LINEAR_RANGE)
    widest_distance = math.asinh(math.log(_WIDEST_RATIO) / _LINEAR_RANGE)
    return round(50 + 48 * distance / widest_distance, 1)


def groups(rows: Sequence[Row], results: Results) -> list[Group]:
    """Group the changes by their kind of metric, and choose the rows that each group names.

    A check that a failure cut short says nothing, so it is only counted beside the chart.
    """
    changes = [row for row in rows if row.worst.is_change and row.state != "unfinished"]
    changes.sort(key=_order)
    grouped = []
    for name in meanings.GROUPS:
        members = [row for row in changes if meanings.group(row.worst, results) == name]
        if members:
            standing_out = sum(row.stands_out for row in members)
            named = min(max(standing_out, _LEAST_NAMED_ROWS), _MOST_NAMED_ROWS)
            grouped.append(Group(name, members[:named], members[named:]))
    return grouped


def _order(row: Row) -> tuple[bool, bool, float]:
    """Put first what stands out, then the main workloads, then what came closest to its limit."""
    if row.stands_out:
        return False, False, 0
    check = row.worst
    tolerance = 1 - check.limit or 1
    return True, check.metric not in GATE_WORKLOADS, (check.value - 1) / tolerance


def timelines(results: Results) -> list[Lanes]:
    """Return the timelines of outages that did not pass, and then of restarts and stalls."""
    doubted = {(check.test, check.metric) for check in results.checks if check.verdict != "pass"}

    def is_doubted(measurement: Measurement) -> bool:
        return (measurement.test, measurement.metric) in doubted

    by_figure: dict[tuple[str, ...], list[Measurement]] = defaultdict(list)
    for measurement in sorted(results.measurements, key=is_doubted, reverse=True):
        workload = WORKLOAD_OF_METRIC.get(measurement.metric)
        is_wanted = is_doubted(measurement) or (workload and workload.is_about_outages)
        if is_wanted and measurement.timelines:
            where = measurement.fabric, measurement.machine
            by_figure[*where, measurement.metric, measurement.direction].append(measurement)
    drawn = list(by_figure.values())[:_MOST_TIMELINES]
    return [_lanes(measurements, results) for measurements in drawn]


def _lanes(measurements: Sequence[Measurement], results: Results) -> Lanes:
    """Return the worst repeats of each side's measurement of one figure."""
    side_names = sides.names(results)
    lanes = []
    seconds = 0.0
    for measurement in measurements:
        worst_first = sorted(measurement.timelines, key=lambda timeline: -timeline.longest)
        for timeline in worst_first[:_MOST_LANES_OF_A_SIDE]:
            lanes.append((side_names.get(measurement.site, measurement.site), timeline))
            outage_ends = [start + length for start, length in timeline.outages]
            seconds = max(seconds, timeline.seconds, *outage_ends)
    first = measurements[0]
    what = meanings.explained(wording.of_measurement(first), first.metric, results)
    return Lanes(f"On {first.fabric}, {what}", seconds or 1, lanes)
