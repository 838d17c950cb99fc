"""Checks and loads in words, the same in a failure, the terminal and the report."""

from fabricbench.formatting import counted, number, percent, some, with_unit
from fabricbench.model.results import Agreement, Check, Measurement
from fabricbench.model.workloads import Load, metrics_of
from fabricbench.registry.catalog import WORKLOADS
from fabricbench.report import reachability, walks

FORMS = {"peak": "full speed", "quiet": "single core", "unconstrained": "full speed"}
INCONCLUSIVE = "inconclusive: "
"""The message of a test that has no verdict starts with this."""

_METRICS_OF_ONE_FORM = metrics_of(
    workload for workload in WORKLOADS.values() if len(workload.forms) == 1
)
_IDLE_METRICS = metrics_of(workload for workload in WORKLOADS.values() if workload.manner == "idle")
_UNBOUNDED = 1e6  # an interval whose upper end is so many times its lower says nothing
_MOST_ITEMS = 5
_STAGES = {
    "aged": "after sustained traffic",
    "soaked": "in the soak's worst quarter",
    "decay": "the soak's worst quarter over its first",
}


def traffic(metric: str, form: str, direction: str, ip: int = 4, stage: str = "fresh") -> str:
    """Name traffic, such as `tcp at full speed, reverse`. What is usual goes unsaid."""
    name = metric
    if form == "unconstrained" and metric not in _METRICS_OF_ONE_FORM:
        name += " at full speed"
    if ip == 6:
        name += " over IPv6"
    if direction != "forward":
        name += f", {direction}"
    if stage == "soaked" and metric in _IDLE_METRICS:
        name += ", after the soak"
    elif stage != "fresh":
        name += f", {_STAGES[stage]}"
    return name


def of_load(load: Load, metric: str) -> str:
    return traffic(metric, load.form, load.direction, load.ip, load.stage)


def of_check(check: Check) -> str:
    """Name the traffic that a check judges."""
    if check.pooled_ways:
        ways = f"mean of {len(check.pooled_ways)} ways"
        return traffic(check.metric, check.form, ways, stage=check.stage)
    return traffic(check.metric, check.form, check.direction, check.ip, check.stage)


def of_measurement(measurement: Measurement) -> str:
    """Name a measurement's traffic, without its form."""
    return traffic(measurement.metric, "", measurement.direction, measurement.ip, measurement.stage)


def of_fabric(measurement: Measurement) -> str:
    """Name a measurement's fabric, with its streams and its offered rate if it has any."""
    name = measurement.fabric
    if measurement.streams > 1:
        name += f", {measurement.streams} streams"
    if measurement.offered:
        name += f", offered {measurement.offered:g}"
    return name


def value(check: Check, other: float | None = None) -> str:
    """Word a check's value, or another on its scale: `14% slower`, `up 3.10 ms`, `9.80 Gbit/s`."""
    if check.agreement:
        return _of_agreement(check.agreement)
    if check.walked:
        return walks.value(check.walked)
    if check.reached:
        return reachability.value(check.reached)
    figure = check.value if other is None else other
    if not check.is_change:
        return f"{number(figure)} {check.unit or 'times'}"
    if check.is_dead:
        return "does not work" if check.form == "operation" else "none gets through"

    size, unit = _size_of_change(check, figure)
    if not size:
        return "no change"
    change = _format_size(check, figure, size, unit)
    if not check.figures:  # an older run does not say which way is better
        return f"{change} worse" if figure < 1 else f"{change} better"
    if check.figures.higher_is_better:
        return f"{change} slower" if figure < 1 else f"{change} faster"
    return f"up {change}" if figure < 1 else f"down {change}"


def _size_of_change(check: Check, ratio: float) -> tuple[float, str | None]:
    """Return how far a ratio of speeds is from 1, as an amount with its unit or as a share.

    A cost that may be zero has no percentage, so it changes by an amount. A size that is too small
    to be shown is 0.
    """
    figures = check.figures
    if not figures or figures.higher_is_better:
        share = abs(ratio - 1)
    else:
        share = abs(1 / ratio - 1)
        if figures.base:
            return round(share * (figures.old + figures.base), 2), figures.unit
    return (share if round(share, 3) else 0), None


def _format_size(check: Check, ratio: float, size: float, unit: str | None) -> str:
    if unit is None:
        is_close_to_limit = 0 < abs(ratio - check.limit) < 0.01
        return percent(size, is_fine=is_close_to_limit)
    return f"{number(size)} {unit}".replace(" %", "%")


def _of_agreement(agreement: Agreement) -> str:
    """Return `the same`, or such as `2 flows added and 1 flow missing`."""
    if agreement.holds:
        return "the same"
    parts = []
    if agreement.only_new:
        parts.append(f"{counted(len(agreement.only_new), agreement.item)} added")
    if agreement.only_old:
        parts.append(f"{counted(len(agreement.only_old), agreement.item)} missing")
    if parts:
        return " and ".join(parts)
    difference = agreement.new_count - agreement.old_count
    return f"{counted(abs(difference), agreement.item)} {'more' if difference > 0 else 'fewer'}"


def differing_items(agreement: Agreement) -> str:
    """List what only one side of an exact check has, or give both counts."""
    parts = []
    if agreement.only_new:
        parts.append(f"only on the new side: {some(agreement.only_new, _MOST_ITEMS)}")
    if agreement.only_old:
        parts.append(f"only on the old side: {some(agreement.only_old, _MOST_ITEMS)}")
    counts = f"{agreement.new_count:,} against {counted(agreement.old_count, agreement.item)}"
    return "; ".join(parts) or counts


def interval(check: Check) -> str:
    """Word a check's interval. The result is empty if it has none, or one that says nothing."""
    low, high = check.interval
    if check.is_dead or check.is_exact or high > _UNBOUNDED * low:
        return ""
    if check.is_change:
        return f"{value(check, low)} to {value(check, high)}"
    return f"{number(low)} to {number(high)}"


def limit(check: Check) -> str:
    """Word what a change is allowed, or another check's minimum or maximum."""
    if check.is_exact:
        return "no finding" if check.walked else "no difference"
    if check.is_dead and check.is_change:
        return ""
    if check.is_change:
        size, unit = _size_of_change(check, check.limit)
        return _format_size(check, check.limit, size, unit)
    bound = f"{'at most' if check.at_most else 'at least'} {value(check, check.limit)}"
    return f"{bound} (provisional)" if check.provisional else bound


def against_limit(check: Check) -> str:
    """Word a check's limit as a clause: `5% is allowed`, `it must be at least 2.00 Gbit/s`."""
    if check.is_change or check.is_exact:
        return f"{limit(check)} is allowed"
    return f"it must be {limit(check)}"


def finding(check: Check) -> str:
    """Word a check's value as a predicate: `is 14% slower`, `has 2 flows missing`."""
    has_difference = check.is_exact and check.verdict == "fail"
    return f"has {value(check)}" if has_difference else f"is {value(check)}"


def old_and_new(check: Check) -> str:
    """Word both sides' figures, as `9.80 → 8.43 Gbit/s`. The result is empty if it has none."""
    if check.agreement:
        agreement = check.agreement
        return f"{agreement.old_count:,} → {counted(agreement.new_count, agreement.item)}"
    if check.reached:
        return f"{check.reached.open_on_old:,} → {check.reached.open_on_new:,} open"
    if not check.figures:
        return ""
    # A change by an amount stands beside this, and has the unit already.
    unit = "" if check.figures.base else check.figures.unit
    return f"{number(check.figures.old)} → {with_unit(check.figures.new, unit)}"


def basis(check: Check) -> str:
    """Say what a check rests on, such as `full speed, 2 repeats, usual noise assumed`."""
    parts = [counted(check.instances, "repeat")]
    if check.form in FORMS:
        parts.insert(0, FORMS[check.form])
    if check.spread == "assumed":
        parts.append("usual noise assumed")
    return ", ".join(parts)


def verdict(check: Check) -> str:
    """Word a check's verdict, with `improved` or `borderline` where that applies."""
    if check.is_improvement:
        return f"{check.verdict}, improved"
    if check.is_borderline:
        return f"{check.verdict}, borderline"
    return check.verdict


def death(check: Check) -> str:
    """Word, as a predicate, that the new side has lost what a check measures."""
    return "no longer works" if check.form == "operation" else "no longer gets through"


def sentence(check: Check) -> str:
    """Say all of a check in one sentence. A dead check's may go on with lines of a trace."""
    where = f"{check.subject} on {check.machine}" if check.machine else check.subject
    what = f"{where}: {of_check(check)}"
    if check.is_dead:
        return f"{what} {death(check)}; {check.detail}"
    if check.reached and not check.reached.holds:
        return f"{where}: {check.detail}"
    measured = f"{what} {finding(check)}"
    if interval(check):
        measured += f" ({interval(check)})"
    parts = [measured, against_limit(check)]
    if check.is_borderline:
        parts.append("borderline")
    parts.append(basis(check))
    if check.detail:
        parts.append(check.detail)
    return "; ".join(parts)
