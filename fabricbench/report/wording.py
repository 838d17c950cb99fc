"""Numbers and checks in words, the same in a failure, the terminal and the report."""

import math
from collections.abc import Iterable
from itertools import groupby

from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.results import Check, Measurement
from fabricbench.model.workloads import Load, metrics_of

_OF_ONE_FORM = metrics_of(each for each in WORKLOADS.values() if len(each.forms) == 1)
_IDLE = metrics_of(each for each in WORKLOADS.values() if each.manner == "idle")
_STAGES = {
    "fresh": "",
    "aged": "after sustained traffic",
    "soaked": "in the soak's worst quarter",
    "decay": "the soak's worst quarter over its first",
}


def number(value: float) -> str:
    """Three significant digits, without an exponent for any likely figure."""
    if not 1e-6 < abs(value) < 1e12:
        return f"{value:.3g}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def with_unit(value: float, unit: str) -> str:
    return f"{number(value)} {unit}" if unit else f"{value:.3f}"


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.{2 + (seconds >= 99.5)}g} s"


def amount(count: float, item: str) -> str:
    return f"{number(count / 1e9)} GB" if item == "byte" else f"{count:,.0f} {item}s"


def traffic(metric: str, form: str, direction: str, ip: int = 4, stage: str = "fresh") -> str:
    """Such as `tcp unconstrained, reverse`. What is usual, or the only choice, goes unsaid."""
    name = f"{metric} {form}" if form == "unconstrained" and metric not in _OF_ONE_FORM else metric
    name += " over IPv6" if ip == 6 else ""
    when = "after the soak" if stage == "soaked" and metric in _IDLE else _STAGES[stage]
    return ", ".join(filter(None, (name, direction * (direction != "forward"), when)))


def of_load(load: Load, metric: str) -> str:
    return traffic(metric, load.form, load.direction, load.ip, load.stage)


def of_check(check: Check) -> str:
    if check.pooled:
        twins = f"mean of {len(check.pooled)} ways"
        return traffic(check.metric, check.form, twins, 4, check.stage)
    return traffic(check.metric, check.form, check.direction, check.ip, check.stage)


def of_measurement(own: Measurement) -> str:
    """Without its form."""
    return traffic(own.metric, "", own.direction, own.ip, own.stage)


def of_fabric(own: Measurement) -> str:
    parts = [own.fabric, f"{own.streams} streams" * (own.streams > 1)]
    return ", ".join(filter(None, [*parts, f"offered {own.offered:g}" if own.offered else ""]))


def interval(check: Check) -> str:
    return " to ".join(map(number, check.interval))


def basis(check: Check) -> str:
    """Such as `peak, 2 builds, assumed`. A soak's samples are periods of one build."""
    sample = "period" if check.stage in ("soaked", "decay") else "build"
    return ", ".join(filter(None, (check.form, counted(check.instances, sample), check.spread)))


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def limit(check: Check) -> str:
    text = f"{'≤' if check.at_most else '≥'} {with_unit(check.limit, check.unit)}"
    return text + (" (provisional)" if check.provisional else "")


def verdict(check: Check) -> str:
    remark = "improved" * check.is_improvement or "borderline" * check.is_borderline
    return ", ".join(filter(None, (check.verdict, remark)))


def sentence(check: Check) -> str:
    what = of_check(check)
    if check.is_dead:
        return f"{check.subject}: {what} works only on the reference; {check.detail}"
    text = (
        f"{check.subject}: {what} is {with_unit(check.value, check.unit)} ({interval(check)}), "
        f"limit {limit(check)}"
    )
    text += f", on {check.machine}" if check.machine else ""
    return "; ".join(
        filter(None, (text, basis(check) + " spread" * bool(check.spread), check.detail))
    )


def ranges(numbers: Iterable[int]) -> str:
    """Such as `0, 8-33, 37`."""
    runs = groupby(enumerate(sorted(numbers)), key=lambda each: each[1] - each[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in ends)
