"""Charts of peak rates, as SVG."""

import io
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from fabricbench.report.content import measurements_behind
from fabricbench.results import Chart, Results

# Okabe and Ito's colours, with a marker and a dash each, for colour-blind readers and print.
_STYLES = (("#0072B2", "o", "-"), ("#D55E00", "s", "--"), ("#009E73", "^", ":"))
_SETTINGS: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.family": "sans-serif"}


class _Point(NamedTuple):
    x: int | str
    series: str | None
    """None belongs to every series, as one bridge does to patch and to veth chains."""
    value: float
    lowest: float
    highest: float


def draw_all(results: Results) -> Iterator[tuple[str, str]]:
    """A caption and an SVG for each chart, and each combination of the other parameters."""
    for chart in results.charts:
        for (others, axis), points in _panels(chart, results).items():
            yield f"{chart.title} ({others})", _draw(chart.x, axis, tuple(points))


def _panels(chart: Chart, results: Results) -> dict[tuple[str, str], list[_Point]]:
    tests = {each.test: each for each in results.tests if each.experiment == chart.experiment}
    panels = defaultdict(list)
    for check in results.checks:
        given = dict(tests[check.test].parameters) if check.test in tests else {}
        if check.kind != "floor" or chart.x not in given:
            continue
        x, series = given.pop(chart.x), given.pop(chart.series or "", None)
        others = ", ".join(f"{name} {_word(value)}" for name, value in given.items())
        samples = measurements_behind(check, results)[0].samples
        point = _Point(x, series, check.value, min(samples), max(samples))
        panels[others, f"{check.metric}, {check.unit}"].append(point)
    return panels


def _word(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else value


@lru_cache(maxsize=256)  # two pages show each chart
def _draw(x_name: str, axis_name: str, points: tuple[_Point, ...]) -> str:
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(6.4, 3.6), layout="constrained")
        axes = figure.subplots()
        is_numeric = all(isinstance(point.x, int) for point in points)
        names = list(dict.fromkeys(point.series for point in points if point.series))
        for name, (colour, marker, dash) in zip(names or [""], cycle(_STYLES), strict=False):
            own = [point for point in points if point.series in (name, None)]
            xs, values = [point.x for point in own], [point.value for point in own]
            spread = [
                [max(0, point.value - point.lowest) for point in own],
                [max(0, point.highest - point.value) for point in own],
            ]
            style: dict[str, Any] = {"yerr": spread, "color": colour, "capsize": 3, "label": name}
            if is_numeric:
                axes.errorbar(xs, values, marker=marker, linestyle=dash, **style)
            else:
                axes.bar(xs, values, width=0.6, **style)
        if is_numeric:
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        if names:
            axes.legend(frameon=False)
        axes.set(xlabel=x_name, ylabel=axis_name, ylim=(0, None), axisbelow=True)
        axes.grid(axis="y", color="#dddddd")
        axes.spines[["top", "right"]].set_visible(False)
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
