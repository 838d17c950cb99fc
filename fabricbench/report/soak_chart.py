"""Each soak's figures over time."""

import math
from collections import defaultdict
from collections.abc import Iterator

from fabricbench.model.results import Results, Series, Soak
from fabricbench.report import sides, tables
from fabricbench.report.plotting import STYLES, Picture, canvas, legend

_COLUMNS = 2
_KEY = (
    "Minutes since the start. Where both lines move together, the machine's speed has moved. "
    + tables.SINGLE_CORE
)


def draw_all(results: Results) -> Iterator[Picture]:
    """Yield a picture of each soak that finished at least one period."""
    for soak in results.soaks:
        if soak.seconds:
            yield Picture(f"Soak of {soak.fabric}", _KEY, _draw(soak, sides.names(results)))


def _draw(soak: Soak, side_names: dict[str, str]) -> str:
    """Return the SVG of a panel for each figure, with a line for each side."""
    panels: dict[str, list[Series]] = defaultdict(list)
    for series in soak.series:
        panels[f"{series.name}, {series.unit}"].append(series)
    rows = math.ceil(len(panels) / _COLUMNS)
    minutes = [seconds / 60 for seconds in soak.seconds]
    with canvas(0.5 + 1.4 * rows) as drawn:
        for position, (title, lines) in enumerate(panels.items(), start=1):
            axes = drawn.figure.add_subplot(rows, _COLUMNS, position)
            for series, style in zip(lines, STYLES, strict=False):
                # An interruption may have come between one series and the next.
                count = min(len(minutes), len(series.values))
                xs, ys = minutes[:count], series.values[:count]
                axes.plot(xs, ys, style.dash, color=style.colour, label=side_names.get(series.site))
            highest = max(value for series in lines for value in series.values)
            axes.set(xlim=(0, None), ylim=(0, 1.1 * highest or 1))
            axes.set_title(title, fontsize=8)
        legend(drawn.figure, axes)
    return drawn.svg
