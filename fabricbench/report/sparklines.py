"""A series over its runs, as the coordinates of a small line. A page may have thousands."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fabricbench.model.history import Series
from fabricbench.report import wording

WIDTH, HEIGHT = 300, 70
_MOST_POINTS = 150
_LEAST_RANGE = 0.3  # or noise would fill the height


@dataclass(frozen=True)
class Sparkline:
    name: str
    points: str
    marks: list[int]
    key: str


def draw(series: Series) -> Sparkline:
    speeds, figure = series.speeds, series.figure
    block = math.ceil(len(speeds) / _MOST_POINTS)
    means = {n: statistics.fmean(speeds[n : n + block]) for n in range(0, len(speeds), block)}
    low, high, usual = min(means.values()), max(means.values()), statistics.median(speeds)
    scale = (HEIGHT - 6) / max(high - low, _LEAST_RANGE)

    def x(number: int) -> int:
        return round(2 + (WIDTH - 4) * number / max(1, len(speeds) - 1))

    points = (f"{x(n)},{HEIGHT / 2 - scale * (k - (low + high) / 2):.0f}" for n, k in means.items())
    key = (
        f"{wording.counted(len(speeds), 'run')}, from {math.exp(low - usual):.2f} to "
        f"{math.exp(high - usual):.2f} of the median; "
        f"last {wording.with_unit(series.level, figure.unit)}"
    )
    return Sparkline(figure.fabric, " ".join(points), list(map(x, series.marks)), key)


def by_traffic(every: Sequence[Series]) -> dict[str, dict[str, list[Sparkline]]]:
    """By machine first. One run is no line."""
    found: dict[str, dict[str, list[Sparkline]]] = defaultdict(lambda: defaultdict(list))
    for series in (each for each in every if len(each.runs) > 1):
        own = series.figure
        caption = f"{own.traffic}, {wording.FORMS[own.form]}, in {own.unit}"
        caption += ", under --against" * own.is_paired
        found[own.machine][caption].append(draw(series))
    return found
