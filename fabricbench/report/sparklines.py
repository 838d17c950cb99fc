"""Draw a history's series as the coordinates of small lines. A page may have thousands."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fabricbench.formatting import counted, with_unit
from fabricbench.model.history import Series
from fabricbench.report import histories

WIDTH, HEIGHT = 300, 70
_SIDE_MARGIN, _TOP_MARGIN = 2, 3
_MOST_POINTS = 150
_LEAST_RANGE = 0.3  # of the logarithms that the height spans, or noise would fill it


@dataclass(frozen=True)
class Sparkline:
    """One series, ready for a template to put into an SVG."""

    name: str
    points: str
    """The `points` attribute of a polyline."""
    marks: list[int]
    """The x at which each step or slide begins."""
    key: str
    """The words below the line."""


def draw(series: Series) -> Sparkline:
    """Return a series as a line. In a long one, each point is the mean of several runs."""
    speeds = series.speeds
    runs_per_point = math.ceil(len(speeds) / _MOST_POINTS)
    means = {
        position: statistics.fmean(speeds[position : position + runs_per_point])
        for position in range(0, len(speeds), runs_per_point)
    }
    lowest, highest = min(means.values()), max(means.values())

    def x_of(position: int) -> int:
        share = position / max(1, len(speeds) - 1)
        return round(_SIDE_MARGIN + share * (WIDTH - 2 * _SIDE_MARGIN))

    def y_of(speed: float) -> int:
        share = (speed - (lowest + highest) / 2) / max(highest - lowest, _LEAST_RANGE)
        return round(HEIGHT / 2 - share * (HEIGHT - 2 * _TOP_MARGIN))

    usual = statistics.median(speeds)
    return Sparkline(
        name=histories.of_fabric(series.figure.traffic),
        points=" ".join(f"{x_of(position)},{y_of(mean)}" for position, mean in means.items()),
        marks=[x_of(position) for position in series.shift_starts],
        key=(
            f"{counted(len(speeds), 'run')}, from {math.exp(lowest - usual):.2f} to "
            f"{math.exp(highest - usual):.2f} of the median; "
            f"last {with_unit(series.latest_value, series.figure.unit)}"
        ),
    )


def by_traffic(all_series: Sequence[Series]) -> dict[str, dict[str, list[Sparkline]]]:
    """Draw every series of two runs or more, grouped by machine and then by traffic."""
    groups: dict[str, dict[str, list[Sparkline]]] = defaultdict(lambda: defaultdict(list))
    for series in all_series:
        if len(series.runs) < 2:
            continue
        figure = series.figure
        caption = f"{histories.of_traffic(figure.traffic)}, in {figure.unit}"
        if figure.is_paired:
            caption += ", under --against"
        groups[histories.of_machine(figure.machine)][caption].append(draw(series))
    return groups
