"""What each verdict on a change has covered, in sentences."""

from collections import defaultdict
from collections.abc import Iterator

from fabricbench.model.results import Check, Coverage, Results
from fabricbench.model.workloads import NOT_OUTLASTED
from fabricbench.report import wording

_MOST_NAMED = 3
_BEYOND = "A pass says nothing of other traffic, or of longer times: see docs/coverage.md."


def statements(results: Results) -> list[str]:
    """What holds for several fabrics is said once."""
    fabrics: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for each in results.coverage:
        checks = [check for check in results.checks if check.test == each.test]
        for sentence in _sentences(each, checks, results):
            fabrics[sentence][each.fabric] = None
    lines = [f"{head} on {', '.join(names)}{rest}." for (head, rest), names in fabrics.items()]
    return [*lines, _BEYOND] if lines and results.exit_status == 0 else lines


def untested(results: Results) -> str:
    """In one sentence, for all fabrics."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for each in results.coverage:
        for reason, own in each.left_out.items():
            both_ways = {f"{name}, reverse" for name in own}
            named = (k.replace(", ", " in ") for k in own if k not in both_ways)
            names[reason] |= dict.fromkeys(named)
    parts = [f"{wording.some(list(own), _MOST_NAMED)} ({reason})" for reason, own in names.items()]
    return f"Not tested: {'; '.join(parts)}." * bool(parts)


def _sentences(own: Coverage, checks: list[Check], results: Results) -> Iterator[tuple[str, str]]:
    doubted = {(k.metric, k.form) for k in checks if k.verdict != "pass"}
    forgotten = own.left_out.get(NOT_OUTLASTED, ())
    doubted |= {
        (k.metric, k.form)
        for k in checks
        if wording.of_check(k) in forgotten and k.stage == "fresh"
    }
    passed = [k for k in checks if (k.metric, k.form) not in doubted]
    if flows := [each for each in passed if each.form != "operation"]:
        yield "Passed", f", {_directions(flows)}: {_by_tolerance(flows)}"
    operations = [k for k in checks if k.form == "operation"]
    if names := _operations_that_passed(operations):
        yield "Passed", f", the operations {', '.join(names)}"
    fresh = [k for k in checks if k.stage == "fresh" and not k.is_dead]
    short = [k for k in fresh if k.metric not in own.sustained_metrics] or fresh or checks
    seconds = wording.duration(own.carried.get("seconds", 0))
    items = [
        wording.amount(n, k) for k, n in own.carried.items() if k not in ("seconds", "operation")
    ]
    if any(each.form != "operation" for each in checks):
        yield (
            "Traffic",
            f": {_repeats(short)}"
            + (f", which carried {', '.join(items)} in {seconds}" if items else ""),
        )
    if own.sustained:
        lasting = [k for k in checks if k.metric in own.sustained_metrics or k.stage == "aged"]
        aged = [k for k in passed if k.stage == "aged"]
        text = f", in {_repeats(lasting)}: {'; '.join(own.sustained)}"
        if aged:
            widths = _span([round(100 * (1 - k.limit)) for k in aged])
            text += f"; then {len(aged)} of the short checks again, within {widths}%"
        yield "Sustained", text
    if own.held:
        yield "Held", f": {'; '.join(own.held)}"
    for soak in results.soaks:
        if soak.test == own.test:
            lasted = wording.duration(soak.seconds[-1] if soak.seconds else 0)
            yield "Soaked", f": {lasted} of {wording.duration(soak.planned_seconds)}"
    for reason, names in own.left_out.items():
        yield "Not tested", f", since {reason}: {'; '.join(names)}"


def _operations_that_passed(checks: list[Check]) -> list[str]:
    """Each is named as the first of its metrics, and the others add to that name."""
    metrics = {each.metric for each in checks}
    names = [each.metric for each in checks if f"{each.metric}_cpu" in metrics]
    doubted = {each.metric for each in checks if each.verdict != "pass"}
    return [k for k in names if not any(f"{each}_".startswith(f"{k}_") for each in doubted)]


def _by_tolerance(checks: list[Check]) -> str:
    names: dict[float, dict[str, None]] = defaultdict(dict)
    twins = {name for each in checks for name in each.pooled}
    for each in checks:
        if each.stage == "fresh":
            name = wording.traffic(each.metric, each.form, "forward", 4 if each.pooled else each.ip)
            if wording.of_check(each) in twins:
                name = f"{wording.traffic(each.metric, each.form, 'forward')} one way alone"
            names[round(100 * (1 - each.limit), 1)][name] = None
    return "; ".join(f"{', '.join(names[each])} within {each:g}%" for each in sorted(names))


def _directions(checks: list[Check]) -> str:
    return " and ".join(dict.fromkeys(each.direction for each in checks))


def _repeats(checks: list[Check]) -> str:
    text = _span([each.instances for each in checks] or [0])
    return f"{text} repeat{'s' * (text != '1')}"


def _span(numbers: list[int]) -> str:
    return " to ".join(map(str, dict.fromkeys((min(numbers), max(numbers)))))
