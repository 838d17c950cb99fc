"""The candidates of `fabricbench compare`, over all workloads."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from fabricbench.model.results import Ranking, Results
from fabricbench.report.charts import Picture
from fabricbench.report.plotting import STYLES, canvas, legend

_KEY = "Below 1 is slower. Bars are measured intervals. A filled mark is a real difference."
_MARKERS = "os^vDP*X<>pdh1H2"  # one for each candidate, since the colours repeat


def draw_all(results: Results) -> Iterator[Picture]:
    for ranking in results.rankings:
        if any(row.gaps for row in ranking.rows):
            yield Picture(f"The candidates on {ranking.fabric}", _KEY, _draw(ranking))


def _draw(ranking: Ranking) -> str:
    rows = ranking.rows
    drawn_ones = [k for k in ranking.standings if any(k.candidate in row.gaps for row in rows)]
    ratios = [1, *(gap.ratio for row in rows for gap in row.gaps.values())]
    bases = " or ".join(dict.fromkeys(row.base for row in rows))
    with canvas(1 + 0.15 * len(drawn_ones) + len(rows) * (0.1 + 0.07 * len(drawn_ones))) as drawn:
        axes = drawn.figure.subplots()
        for number, (each, (colour, *_)) in enumerate(zip(drawn_ones, cycle(STYLES), strict=False)):
            shift = 0.8 * ((number + 0.5) / len(drawn_ones) - 0.5)
            mark: dict[str, Any] = {"color": colour, "marker": _MARKERS[number], "markersize": 4}
            axes.plot([], [], label=f"{each.place}. {each.candidate}", linestyle="none", **mark)
            for y, row in enumerate(rows):
                if gap := row.gaps.get(each.candidate):
                    fill = colour if gap.difference in ("faster", "slower") else "white"
                    axes.hlines(y + shift, *gap.interval, color=colour, linewidth=0.8)
                    axes.plot(gap.ratio, y + shift, markerfacecolor=fill, **mark)
        axes.axvline(1, color="#888888", linewidth=0.8)
        across = max(0, min(ratios) - 0.1), max(ratios) + 0.1
        axes.set(xlabel=f"speed over {bases}", xlim=across, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), [row.traffic for row in rows], fontsize=8)
        axes.grid(axis="x")
        legend(drawn.figure, axes)
    return drawn.svg
