"""Numbers and checks in words, the same in a failure, the terminal and the report."""

from fabricbench.formatting import amount as amount
from fabricbench.formatting import capitalized as capitalized
from fabricbench.formatting import counted as counted
from fabricbench.formatting import duration as duration
from fabricbench.formatting import number as number
from fabricbench.formatting import percent as percent
from fabricbench.formatting import ranges as ranges
from fabricbench.formatting import some as some
from fabricbench.formatting import with_unit as with_unit
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.results import Check, Measurement
from fabricbench.model.workloads import Load, metrics_of

_OF_ONE_FORM = metrics_of(each for each in WORKLOADS.values() if len(each.forms) == 1)
_IDLE = metrics_of(each for each in WORKLOADS.values() if each.manner == "idle")
FORMS = {"peak": "full speed", "quiet": "single core", "unconstrained": "full speed"}
_UNBOUNDED = 1e6  # an interval's upper end over its lower
_STAGES = {
    "fresh": "",
    "aged": "after sustained traffic",
    "soaked": "in the soak's worst quarter",
    "decay": "the soak's worst quarter over its first",
}


def traffic(metric: str, form: str, direction: str, ip: int = 4, stage: str = "fresh") -> str:
    """Such as `tcp at full speed, reverse`. What is usual, or the only choice, goes unsaid."""
    name = metric + " at full speed" * (form == "unconstrained" and metric not in _OF_ONE_FORM)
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


def value(check: Check, other: float | None = None) -> str:
    """Its own value, or another on its scale: `14% slower`, `up 3.10 ms` or `9.80 Gbit/s`."""
    figure = check.value if other is None else other
    if not check.is_change:
        return f"{number(figure)} {check.unit or 'times'}"
    if check.is_dead:
        return "does not work" if check.form == "operation" else "none gets through"
    size, is_worse = _size(check, figure), figure < 1
    if size.startswith(("0 ", "0%")):
        return "no change"
    if check.figures and not check.figures.higher_is_better:
        return f"{'up' if is_worse else 'down'} {size}"
    worse, better = ("slower", "faster") if check.figures else ("worse", "better")
    return f"{size} {worse if is_worse else better}"


def _size(check: Check, ratio: float) -> str:
    """A cost that may be zero has no percentage, so it changes by an amount."""
    own, is_close = check.figures, 0 < abs(ratio - check.limit) < 0.01
    if not own or own.higher_is_better:
        return percent(abs(ratio - 1), is_close)
    rise = abs(1 / ratio - 1)
    if not own.base:
        return percent(rise, is_close)
    return f"{number(round(rise * (own.old + own.base), 2))} {own.unit}".replace(" %", "%")


def interval(check: Check) -> str:
    low, high = check.interval
    if check.is_dead or high > _UNBOUNDED * low:
        return ""
    if check.is_change:
        return f"{value(check, low)} to {value(check, high)}"
    return f"{number(low)} to {number(high)}"


def limit(check: Check) -> str:
    """What a change is allowed, or another check's minimum or maximum."""
    if check.is_change:
        return "" if check.is_dead else _size(check, check.limit)
    bound = f"{'at most' if check.at_most else 'at least'} {value(check, check.limit)}"
    return bound + " (provisional)" * check.provisional


def against_limit(check: Check) -> str:
    return f"{limit(check)} is allowed" if check.is_change else f"it must be {limit(check)}"


def old_and_new(check: Check) -> str:
    if own := check.figures:
        unit = "" if own.base else own.unit  # which the change beside it has
        return f"{number(own.old)} → {with_unit(own.new, unit)}"
    return ""


def basis(check: Check) -> str:
    """Such as `full speed, 2 repeats, usual noise assumed`."""
    assumed = "usual noise assumed" * (check.spread == "assumed")
    parts = FORMS.get(check.form), counted(check.instances, "repeat"), assumed
    return ", ".join(filter(None, parts))


def verdict(check: Check) -> str:
    remark = "improved" * check.is_improvement or "borderline" * check.is_borderline
    return ", ".join(filter(None, (check.verdict, remark)))


def death(check: Check) -> str:
    return "no longer works" if check.form == "operation" else "no longer gets through"


def sentence(check: Check) -> str:
    what = f"{check.subject}{f' on {check.machine}' * bool(check.machine)}: {of_check(check)}"
    if check.is_dead:
        return f"{what} {death(check)}; {check.detail}"
    measured = f"{what} is {value(check)} ({interval(check)})".removesuffix(" ()")
    parts = measured, against_limit(check), "borderline" * check.is_borderline
    return "; ".join(filter(None, (*parts, basis(check), check.detail)))
