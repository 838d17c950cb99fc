"""Each soak's figures over time."""

import math
from collections import defaultdict
from collections.abc import Iterator

from fabricbench.model.results import Results, Series, Soak
from fabricbench.report import sides, tables
from fabricbench.report.charts import Picture
from fabricbench.report.plotting import STYLES, canvas, legend

_COLUMNS = 2
_KEY = (
    "Minutes since the start. Where both lines move together, the machine's speed has moved. "
    + tables.SINGLE_CORE
)


def draw_all(results: Results) -> Iterator[Picture]:
    for soak in results.soaks:
        if soak.seconds:
            yield Picture(f"Soak of {soak.fabric}", _KEY, _draw(soak, sides.names(results)))


def _draw(soak: Soak, names: dict[str, str]) -> str:
    panels: dict[str, list[Series]] = defaultdict(list)
    for each in soak.series:
        panels[f"{each.name}, {each.unit}"].append(each)
    rows, minutes = math.ceil(len(panels) / _COLUMNS), [each / 60 for each in soak.seconds]
    with canvas(0.5 + 1.4 * rows) as drawn:
        for position, (title, own) in enumerate(panels.items(), start=1):
            axes = drawn.figure.add_subplot(rows, _COLUMNS, position)
            for each, (colour, _, dash) in zip(own, STYLES, strict=False):
                # An interruption may have come between one series and the next.
                values = each.values[: len(minutes)]
                axes.plot(
                    minutes[: len(values)], values, dash, color=colour, label=names.get(each.site)
                )
            highest = max(value for each in own for value in each.values)
            axes.set(xlim=(0, None), ylim=(0, 1.1 * highest or 1))
            axes.set_title(title, fontsize=8)
        legend(drawn.figure, axes)
    return drawn.svg
