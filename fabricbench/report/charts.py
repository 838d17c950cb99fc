"""Each experiment's charts: rates, ratios and sweeps."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

from fabricbench.model.results import Chart, Check, Results, function_of
from fabricbench.report import tables
from fabricbench.report.plotting import STYLES, canvas, legend
from fabricbench.stats.sequential import Prior, estimate

_FIGURES = "Means of the repeats. A bar is the range in which the true value probably lies."
_RATIOS = "Below 1 is slower. A bar is the range in which the true value probably lies."
_SWEEP = "Means of {} repeats, and their 95% intervals. Hollow: the sender fell short."


@dataclass(frozen=True)
class Picture:
    caption: str
    key: str
    svg: str


class _Point(NamedTuple):
    x: Any
    series: str | None
    """None belongs to every series, as one bridge does to patch and to veth chains."""
    value: float
    low: float
    high: float
    limit: float | None = None
    published: float | None = None
    is_hollow: bool = False


def draw_all(results: Results) -> Iterator[Picture]:
    """A picture for each chart, and each combination of its tests' other parameters."""
    for chart in results.charts:
        yield from _sweeps(chart, results) if chart.x == "offered" else _of_checks(chart, results)


def _of_checks(chart: Chart, results: Results) -> Iterator[Picture]:
    given = {each.test: each.parameters for each in results.tests if chart.x in each.parameters}
    checks = [each for each in results.checks if each.test in given and _belongs(each, chart)]
    splitting = _splitting([given[each.test] for each in checks], chart)
    panels = defaultdict(list)
    for check in checks:
        own = given[check.test]
        x, series = own[chart.x], own.get(chart.series or "")
        others = (_words(name, own.get(name)) for name in splitting)
        panel = ", ".join(filter(None, [check.metric, *others, check.machine]))
        behind = tables.measurements_behind(check, results)[:1]
        if check.kind == "ratio":
            point = _Point(x, series, check.value, *check.interval, check.limit, check.published)
            panels[panel, "ratio", _RATIOS].append(point)
        elif not chart.count:
            key = _FIGURES + f" {tables.SINGLE_CORE}" * (check.form == "quiet")
            panels[panel, f"{check.metric}, {check.unit}", key].append(
                _Point(x, series, check.value, *check.interval)
            )
        elif behind and (count := behind[0].counts.get(chart.count or "")) is not None:
            axis = str(chart.count).replace("_us", ", µs")
            panels[panel, axis, "Means of the repeats."].append(
                _Point(x, series, count, count, count)
            )
    for (panel, axis, key), points in panels.items():
        is_numeric = all(isinstance(point.x, int) for point in points)
        svg = (
            _by_number(chart.x, axis, tuple(points))
            if is_numeric
            else _by_category(axis, tuple(points))
        )
        yield Picture(f"{chart.title} ({panel})", key, svg)


def _level(samples: list[float]) -> tuple[float, float, float]:
    """A mean and its 95% interval. One sample has none."""
    if len(samples) < 2 or min(samples) <= 0:
        return statistics.fmean(samples), min(samples), max(samples)
    found = estimate([math.log(each) for each in samples], Prior())
    return math.exp(found.mean), *found.interval()


def _splitting(tests: list[dict[str, Any]], chart: Chart) -> list[str]:
    """The parameters that would put two points in one place, and so need a panel for each value."""
    values = defaultdict(set)
    for own in tests:
        for name in own.keys() - {"metric"}:
            values[name, own[chart.x], own.get(chart.series or "")].add(own[name])
    return sorted({name for (name, *_), seen in values.items() if len(seen) > 1})


def _belongs(check: Check, chart: Chart) -> bool:
    return function_of(check.test) == chart.function if chart.function else check.kind == "floor"


def _sweeps(chart: Chart, results: Results) -> Iterator[Picture]:
    pairs = [pair for pair in tables.sweep_points(results) if pair[0].fabric in chart.fabrics]
    for column, what in enumerate(("sent", "received")) if pairs else ():
        points = tuple(
            _Point(
                each.offered,
                ", ".join(filter(None, (each.fabric, each.machine))),
                *_level(each.samples),
                is_hollow=tables.is_sender_bound(each),
            )
            for each in (pair[column] for pair in pairs)
        )
        key = _SWEEP.format(min(len(sent.samples) for sent, _ in pairs))
        yield Picture(f"{chart.title}: {what}", key, _sweep(what, pairs[0][0].unit, points))


def _words(name: str, value: object) -> str:
    return f"{name} {('on' if value else 'off') if isinstance(value, bool) else value}"


def _by_series(points: tuple[_Point, ...]) -> list[tuple[list[_Point], dict[str, Any]]]:
    names = list(dict.fromkeys(point.series for point in points if point.series)) or [""]
    return [
        (
            [point for point in points if point.series in (name, None)],
            {"label": name, "color": colour, "marker": marker, "linestyle": dash},
        )
        for name, (colour, marker, dash) in zip(names, cycle(STYLES), strict=False)
    ]


def _errors(points: list[_Point]) -> list[list[float]]:
    below = [max(0, point.value - point.low) for point in points]
    return [below, [max(0, point.high - point.value) for point in points]]


@lru_cache(maxsize=256)  # two pages show each chart
def _by_number(x_name: str, axis_name: str, points: tuple[_Point, ...]) -> str:
    with canvas(3.3) as drawn:
        axes = drawn.figure.subplots()
        for own, style in _by_series(points):
            own = sorted(own, key=lambda point: point.x)
            axes.errorbar(
                [p.x for p in own], [p.value for p in own], _errors(own), capsize=3, **style
            )
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set(xlabel=x_name, ylabel=axis_name, ylim=(0, None))
        axes.grid(axis="y")
        legend(drawn.figure, axes)
    return drawn.svg


@lru_cache(maxsize=256)
def _by_category(axis_name: str, points: tuple[_Point, ...]) -> str:
    rows = {name: row for row, name in enumerate(dict.fromkeys(str(p.x) for p in points))}
    groups = _by_series(points)
    with canvas(1.2 + len(rows) * (0.24 + 0.12 * len(groups))) as drawn:
        axes = drawn.figure.subplots()
        for number, (own, style) in enumerate(groups):
            shift = 0.7 * ((number + 0.5) / len(groups) - 0.5)
            ys = [rows[str(point.x)] + shift for point in own]
            style |= {"linestyle": "none", "capsize": 2, "label": style["label"] or "measured"}
            axes.errorbar([point.value for point in own], ys, xerr=_errors(own), **style)
            for name, marker in (("limit", "|"), ("published", "x")):
                marks = [(x, y) for p, y in zip(own, ys, strict=True) if (x := getattr(p, name))]
                if marks:
                    axes.plot(*zip(*marks, strict=True), marker, color="black", label=name)
        widest = max(max(p.value, p.limit or 0, p.published or 0) for p in points)
        right = 1.08 * min(max(widest, *(point.high for point in points)), 1.5 * widest)
        if any(point.limit for point in points):
            axes.axvline(1, color="#888888", linewidth=0.8)
            right = max(right, 1.05)
        axes.set(xlabel=axis_name, xlim=(0, right), ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(list(rows.values()), list(rows), fontsize=9)
        axes.grid(axis="x")
        legend(drawn.figure, axes)
    return drawn.svg


@lru_cache(maxsize=256)
def _sweep(what: str, unit: str, points: tuple[_Point, ...]) -> str:
    with canvas(3.8) as drawn:
        axes = drawn.figure.subplots()
        for own, style in _by_series(points):
            xs, short = [point.x for point in own], [point for point in own if point.is_hollow]
            lows, highs = [point.low for point in own], [point.high for point in own]
            axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(xs, [point.value for point in own], **style)
            hollow: dict[str, Any] = style | {
                "linestyle": "none",
                "label": None,
                "markerfacecolor": "white",
            }
            axes.plot([point.x for point in short], [point.value for point in short], **hollow)
        highest = [max(point.x for point in own) for own, _ in _by_series(points)]
        if max(highest) > 10 * min(highest):  # or the slow fabric would be a dot in the corner
            axes.loglog()
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        else:
            axes.set(xlim=(0, None), ylim=(0, None))
        across, up = axes.get_xlim(), axes.get_ylim()
        axes.set(xlabel=f"offered, {unit}", ylabel=f"{what}, {unit}", xlim=across, ylim=up)
        axes.plot(across, across, color="#888888", linewidth=0.8, label="ideal")
        axes.grid()
        legend(drawn.figure, axes)
    return drawn.svg
