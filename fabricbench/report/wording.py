"""Numbers and checks in words, the same in a failure, the terminal and the report."""

import math

from fabricbench.model.results import Check


def number(value: float) -> str:
    """Three significant digits, without an exponent for any likely figure."""
    if not 1e-6 < abs(value) < 1e12:
        return f"{value:.3g}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def with_unit(value: float, unit: str) -> str:
    return f"{number(value)} {unit}" if unit else f"{value:.3f}"


def traffic(metric: str, form: str, direction: str) -> str:
    """Such as `tcp unconstrained, reverse`. The usual form and direction go unsaid."""
    name = f"{metric} {form}" if form == "unconstrained" else metric
    return name if direction == "forward" else f"{name}, {direction}"


def interval(check: Check) -> str:
    return " to ".join(map(number, check.interval))


def limit(check: Check) -> str:
    text = f"{'≤' if check.at_most else '≥'} {with_unit(check.limit, check.unit)}"
    return text + (" (provisional)" if check.provisional else "")


def verdict(check: Check) -> str:
    return "pass, improved" if check.is_improvement else check.verdict


def sentence(check: Check) -> str:
    what = traffic(check.metric, check.form, check.direction)
    text = (
        f"{check.subject}: {what} is {with_unit(check.value, check.unit)} ({interval(check)}), "
        f"limit {limit(check)}"
    )
    text += f", on {check.machine}" if check.machine else ""
    return f"{text}; {check.detail}" if check.detail else text
