"""The chart of the candidates of `fabricbench compare`, over all workloads."""

from collections.abc import Iterator, Sequence
from typing import Any

from fabricbench.model.results import RankedRow, Ranking, Results, Standing
from fabricbench.report.plotting import GUIDE_LINE, STYLES, Picture, canvas, legend, offset_in_row

_KEY = "Below 1 is slower. Bars are measured intervals. A filled mark is a real difference."
_MARKERS = "os^vDP*X<>pdh1H2"  # one for each candidate, since the colours repeat


def draw_all(results: Results) -> Iterator[Picture]:
    """Yield a picture of each ranking in which two candidates were compared."""
    for ranking in results.rankings:
        if any(row.gaps for row in ranking.rows):
            yield Picture(f"The candidates on {ranking.fabric}", _KEY, _draw(ranking))


def _draw(ranking: Ranking) -> str:
    """Return the SVG of a row for each metric, with each candidate's speed over the row's base."""
    rows = ranking.rows
    compared = {candidate for row in rows for candidate in row.gaps}
    standings = [standing for standing in ranking.standings if standing.candidate in compared]
    ratios = [1, *(gap.ratio for row in rows for gap in row.gaps.values())]
    bases = " or ".join(dict.fromkeys(row.base for row in rows))
    with canvas(1 + 0.15 * len(standings) + len(rows) * (0.1 + 0.07 * len(standings))) as drawn:
        axes = drawn.figure.subplots()
        for index, standing in enumerate(standings):
            _draw_candidate(axes, standing, rows, index, 0.8 * offset_in_row(index, len(standings)))
        axes.axvline(1, **GUIDE_LINE)
        x_limits = max(0, min(ratios) - 0.1), max(ratios) + 0.1
        axes.set(xlabel=f"speed over {bases}", xlim=x_limits, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), [row.traffic for row in rows], fontsize=8)
        axes.grid(axis="x")
        legend(drawn.figure, axes)
    return drawn.svg


def _draw_candidate(
    axes: Any, standing: Standing, rows: Sequence[RankedRow], index: int, offset: float
) -> None:
    """Draw the nth candidate's entry in the legend, and its mark in each row that it carries."""
    colour = STYLES[index % len(STYLES)].colour
    mark = {"color": colour, "marker": _MARKERS[index], "markersize": 4}
    axes.plot([], [], label=f"{standing.place}. {standing.candidate}", linestyle="none", **mark)
    for y, row in enumerate(rows):
        gap = row.gaps.get(standing.candidate)
        if gap:
            fill = colour if gap.difference in ("faster", "slower") else "white"
            axes.hlines(y + offset, *gap.interval, color=colour, linewidth=0.8)
            axes.plot(gap.ratio, y + offset, markerfacecolor=fill, **mark)
