"""Each soak's figures over time."""

import math
from collections import defaultdict
from collections.abc import Iterator

from fabricbench.model.results import Results, Series, Soak
from fabricbench.report import footnotes
from fabricbench.report.charts import Picture
from fabricbench.report.plotting import STYLES, canvas, legend

_COLUMNS = 2
_KEY = (
    "Minutes since the start. Where both lines move together, the machine's speed has moved. "
    f"Flows are quiet unless named unconstrained. {footnotes.QUIET}"
)


def draw_all(results: Results) -> Iterator[Picture]:
    for soak in results.soaks:
        if soak.seconds:
            yield Picture(f"Soak of {soak.fabric}", _KEY, _draw(soak))


def _draw(soak: Soak) -> str:
    panels: dict[str, list[Series]] = defaultdict(list)
    for each in soak.series:
        panels[f"{each.name}, {each.unit}"].append(each)
    rows, minutes = math.ceil(len(panels) / _COLUMNS), [each / 60 for each in soak.seconds]
    with canvas(0.5 + 1.4 * rows) as drawn:
        for position, (title, sides) in enumerate(panels.items(), start=1):
            axes = drawn.figure.add_subplot(rows, _COLUMNS, position)
            for each, (colour, _, dash) in zip(sides, STYLES, strict=False):
                # An interruption may have come between one series and the next.
                values = each.values[: len(minutes)]
                axes.plot(minutes[: len(values)], values, dash, color=colour, label=each.site)
            highest = max(value for each in sides for value in each.values)
            axes.set(xlim=(0, None), ylim=(0, 1.1 * highest or 1))
            axes.set_title(title, fontsize=8)
        legend(drawn.figure, axes)
    return drawn.svg
