"""Each metric over several stored runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fabricbench.model.results import SUBJECT, Measurement, Results
from fabricbench.report import wording
from fabricbench.report.charts import Picture
from fabricbench.report.plotting import STYLES, canvas

_COLUMNS = 2
_KEY = "Runs are numbered as in the table. Bars span the lowest to the highest build."


def draw_all(runs: Sequence[Results]) -> Iterator[Picture]:
    """A picture for each kind of traffic, with a small plot for each fabric."""
    series: dict[str, dict[str, dict[int, Measurement]]] = defaultdict(lambda: defaultdict(dict))
    for number, results in enumerate(runs, start=1):
        for each in results.measurements:
            if each.site == SUBJECT:
                traffic = wording.of_measurement(each)
                series[f"{traffic}, {each.form}, in {each.unit}"][_name(each)][number] = each
    for caption, fabrics in series.items():
        if repeated := {name: own for name, own in fabrics.items() if len(own) > 1}:
            yield Picture(caption, _KEY, _draw(repeated, len(runs)))


def _name(measurement: Measurement) -> str:
    parts = [measurement.fabric, measurement.machine]
    parts += [f"{measurement.streams} streams"] * (measurement.streams > 1)
    parts += [f"offered {measurement.offered:g}"] if measurement.offered else []
    return ", ".join(filter(None, parts))


def _draw(fabrics: dict[str, dict[int, Measurement]], runs: int) -> str:
    rows, (colour, marker, _) = math.ceil(len(fabrics) / _COLUMNS), STYLES[0]
    with canvas(0.2 + 1.4 * rows) as drawn:
        for position, (name, own) in enumerate(fabrics.items(), start=1):
            axes = drawn.figure.add_subplot(rows, _COLUMNS, position)
            lows, highs = ([end(each.samples) for each in own.values()] for end in (min, max))
            axes.vlines(list(own), lows, highs, color=colour, linewidth=1)
            axes.plot(list(own), [each.value for each in own.values()], color=colour, marker=marker)
            axes.set(xlim=(0.5, runs + 0.5), ylim=(0, 1.1 * max(highs) or 1))
            axes.set_title(name, fontsize=8)
            axes.locator_params(axis="x", integer=True)
    return drawn.svg
