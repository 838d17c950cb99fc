"""Each experiment's charts: rates, ratios and sweeps."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

from fabricbench.model.results import Chart, Check, Measurement, Results, function_of
from fabricbench.report import tables
from fabricbench.report.plotting import GUIDE_LINE, STYLES, Picture, canvas, legend, offset_in_row
from fabricbench.stats.sequential import Prior, estimate

_KEY_OF_FIGURES = "Means of the repeats. A bar is the range in which the true value probably lies."
_KEY_OF_RATIOS = "Below 1 is slower. A bar is the range in which the true value probably lies."
_KEY_OF_COUNTS = "Means of the repeats."
_KEY_OF_SWEEPS = "Means of {} repeats, and their 95% intervals. Hollow: the sender fell short."


class _Point(NamedTuple):
    """One figure in a chart, with its interval."""

    x: Any
    series: str | None
    """None belongs to every series, as one bridge does to patch and to veth chains."""
    value: float
    low: float
    high: float
    limit: float | None = None
    published: float | None = None
    is_hollow: bool = False


class _Panel(NamedTuple):
    """What the points of one picture have in common."""

    name: str
    axis: str
    key: str


def draw_all(results: Results) -> Iterator[Picture]:
    """Yield a picture for each chart, and each combination of its tests' other parameters."""
    for chart in results.charts:
        if chart.x == "offered":
            yield from _pictures_of_sweeps(chart, results)
        else:
            yield from _pictures_of_checks(chart, results)


def _pictures_of_checks(chart: Chart, results: Results) -> Iterator[Picture]:
    parameters = {
        ending.test: ending.parameters for ending in results.tests if chart.x in ending.parameters
    }
    checks = [
        check for check in results.checks if check.test in parameters and _belongs(check, chart)
    ]
    splitting = _splitting_parameters([parameters[check.test] for check in checks], chart)
    panels: dict[_Panel, list[_Point]] = defaultdict(list)
    for check in checks:
        point = _point_of(check, parameters[check.test], chart, results)
        if not point:
            continue
        names = [check.metric]
        names += [_parameter_text(name, parameters[check.test].get(name)) for name in splitting]
        if check.machine:
            names.append(check.machine)
        panels[_Panel(", ".join(names), *_axis_and_key(check, chart))].append(point)

    for panel, points in panels.items():
        if all(isinstance(point.x, int) for point in points):
            svg = _draw_by_number(chart.x, panel.axis, tuple(points))
        else:
            svg = _draw_by_category(panel.axis, tuple(points))
        yield Picture(f"{chart.title} ({panel.name})", panel.key, svg)


def _belongs(check: Check, chart: Chart) -> bool:
    """Tell whether a chart shows a check. An older run's chart names no test, and shows rates."""
    if chart.function:
        return function_of(check.test) == chart.function and not check.is_exact
    return check.kind == "floor"


def _splitting_parameters(tests: Sequence[Mapping[str, Any]], chart: Chart) -> list[str]:
    """Return the parameters that would put two points in one place, and so need a panel a value."""
    values = defaultdict(set)
    for parameters in tests:
        place = parameters[chart.x], parameters.get(chart.series or "")
        for name in parameters.keys() - {"metric"}:
            values[name, place].add(parameters[name])
    return sorted({name for (name, _), seen in values.items() if len(seen) > 1})


def _parameter_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"{name} on" if value else f"{name} off"
    return f"{name} {value}"


def _point_of(
    check: Check, parameters: Mapping[str, Any], chart: Chart, results: Results
) -> _Point | None:
    """Return a check's point, or None if the chart is of a count that was not recorded for it."""
    x, series = parameters[chart.x], parameters.get(chart.series or "")
    if check.kind == "ratio":
        return _Point(x, series, check.value, *check.interval, check.limit, check.published)
    if not chart.count:
        return _Point(x, series, check.value, *check.interval)
    measurements = tables.measurements_behind(check, results)
    if not measurements or chart.count not in measurements[0].counts:
        return None
    count = measurements[0].counts[chart.count]
    return _Point(x, series, count, low=count, high=count)


def _axis_and_key(check: Check, chart: Chart) -> tuple[str, str]:
    """Return the name of the axis of a check's value, and the sentence that explains the marks."""
    if check.kind == "ratio":
        return "ratio", _KEY_OF_RATIOS
    if chart.count:
        return chart.count.replace("_us", ", µs"), _KEY_OF_COUNTS
    key = f"{_KEY_OF_FIGURES} {tables.SINGLE_CORE}" if check.form == "quiet" else _KEY_OF_FIGURES
    return f"{check.metric}, {check.unit}", key


def _pictures_of_sweeps(chart: Chart, results: Results) -> Iterator[Picture]:
    """Yield one picture of what was sent at each offered rate, and one of what was received."""
    pairs = [pair for pair in tables.sweep_points(results) if pair[0].fabric in chart.fabrics]
    if not pairs:
        return
    sent, received = zip(*pairs, strict=True)
    key = _KEY_OF_SWEEPS.format(min(len(measurement.samples) for measurement in sent))
    for what, measurements in (("sent", sent), ("received", received)):
        points = tuple(map(_point_of_sweep, measurements))
        yield Picture(f"{chart.title}: {what}", key, _draw_sweep(what, sent[0].unit, points))


def _point_of_sweep(measurement: Measurement) -> _Point:
    series = measurement.fabric
    if measurement.machine:
        series += f", {measurement.machine}"
    mean, low, high = _mean_and_interval(measurement.samples)
    is_hollow = tables.is_sender_bound(measurement)
    return _Point(measurement.offered, series, mean, low, high, is_hollow=is_hollow)


def _mean_and_interval(samples: Sequence[float]) -> tuple[float, float, float]:
    """Return a mean and its 95% interval, or the samples' range where that has no logarithm."""
    if len(samples) < 2 or min(samples) <= 0:
        return statistics.fmean(samples), min(samples), max(samples)
    estimated = estimate([math.log(sample) for sample in samples], Prior())
    return math.exp(estimated.mean), *estimated.interval()


def _by_series(points: Sequence[_Point]) -> list[tuple[list[_Point], dict[str, Any]]]:
    """Return each series' points, with the arguments that give it its look in matplotlib."""
    names = list(dict.fromkeys(point.series for point in points if point.series)) or [""]
    groups = []
    for name, style in zip(names, cycle(STYLES), strict=False):
        members = [point for point in points if point.series in (name, None)]
        look = {"color": style.colour, "marker": style.marker, "linestyle": style.dash}
        groups.append((members, {"label": name, **look}))
    return groups


def _error_bars(points: Sequence[_Point]) -> list[list[float]]:
    """Return how far the intervals reach below and above the values, as matplotlib takes that."""
    below = [max(0, point.value - point.low) for point in points]
    above = [max(0, point.high - point.value) for point in points]
    return [below, above]


@lru_cache(maxsize=256)  # two pages show each chart
def _draw_by_number(x_name: str, axis_name: str, points: tuple[_Point, ...]) -> str:
    """Return the SVG of a line for each series, over a parameter that is a whole number."""
    with canvas(3.3) as drawn:
        axes = drawn.figure.subplots()
        for members, style in _by_series(points):
            members.sort(key=lambda point: point.x)
            xs = [point.x for point in members]
            values = [point.value for point in members]
            axes.errorbar(xs, values, _error_bars(members), capsize=3, **style)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set(xlabel=x_name, ylabel=axis_name, ylim=(0, None))
        axes.grid(axis="y")
        legend(drawn.figure, axes)
    return drawn.svg


@lru_cache(maxsize=256)
def _draw_by_category(axis_name: str, points: tuple[_Point, ...]) -> str:
    """Return the SVG of a row for each value of the parameter, with a mark for each series."""
    categories = list(dict.fromkeys(str(point.x) for point in points))
    groups = _by_series(points)
    with canvas(1.2 + len(categories) * (0.24 + 0.12 * len(groups))) as drawn:
        axes = drawn.figure.subplots()
        for index, (members, style) in enumerate(groups):
            offset = 0.7 * offset_in_row(index, len(groups))
            ys = [categories.index(str(point.x)) + offset for point in members]
            values = [point.value for point in members]
            style |= {"linestyle": "none", "capsize": 2, "label": style["label"] or "measured"}
            axes.errorbar(values, ys, xerr=_error_bars(members), **style)
            _draw_marks(axes, "limit", "|", [point.limit for point in members], ys)
            _draw_marks(axes, "published", "x", [point.published for point in members], ys)

        widest = max(max(point.value, point.limit or 0, point.published or 0) for point in points)
        with_intervals = max(widest, *(point.high for point in points))
        right = 1.08 * min(with_intervals, 1.5 * widest)  # one wide interval must not squash all
        if any(point.limit for point in points):  # they are ratios
            axes.axvline(1, **GUIDE_LINE)
            right = max(right, 1.05)
        axes.set(xlabel=axis_name, xlim=(0, right), ylim=(len(categories) - 0.5, -0.5))
        axes.set_yticks(range(len(categories)), categories, fontsize=9)
        axes.grid(axis="x")
        legend(drawn.figure, axes)
    return drawn.svg


def _draw_marks(
    axes: Any, label: str, marker: str, xs: Sequence[float | None], ys: Sequence[float]
) -> None:
    """Draw a black mark in each row that has such a figure."""
    marks = [(x, y) for x, y in zip(xs, ys, strict=True) if x]
    if marks:
        axes.plot(*zip(*marks, strict=True), marker, color="black", label=label)


@lru_cache(maxsize=256)
def _draw_sweep(what: str, unit: str, points: tuple[_Point, ...]) -> str:
    """Return the SVG of a line for each fabric over the offered rate, beside the ideal one."""
    groups = _by_series(points)
    with canvas(3.8) as drawn:
        axes = drawn.figure.subplots()
        for members, style in groups:
            xs = [point.x for point in members]
            lows, highs = [point.low for point in members], [point.high for point in members]
            axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(xs, [point.value for point in members], **style)
            hollow = [point for point in members if point.is_hollow]
            style |= {"linestyle": "none", "label": None, "markerfacecolor": "white"}
            axes.plot([point.x for point in hollow], [point.value for point in hollow], **style)

        highest_rates = [max(point.x for point in members) for members, _ in groups]
        if max(highest_rates) > 10 * min(highest_rates):
            axes.loglog()  # or the slow fabric would be a dot in the corner
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        else:
            axes.set(xlim=(0, None), ylim=(0, None))
        # The limits are fixed first, so that the ideal line does not widen them.
        x_limits, y_limits = axes.get_xlim(), axes.get_ylim()
        axes.set(xlabel=f"offered, {unit}", ylabel=f"{what}, {unit}", xlim=x_limits, ylim=y_limits)
        axes.plot(x_limits, x_limits, label="ideal", **GUIDE_LINE)
        axes.grid()
        legend(drawn.figure, axes)
    return drawn.svg
