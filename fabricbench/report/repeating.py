"""The command that repeats one test, or one check of it."""

from dataclasses import replace

from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.results import Check, Results
from fabricbench.report import wording

# These show what the traffic before them has left behind.
_NEVER_ALONE = ("idle_cpu", "idle_memory", "idle_packets")
_MINUTES_FOR_A_TEST = 15  # a remedy's --budget is for one check


def for_test(results: Results, test: str, *options: str, but: tuple[str, ...] = ()) -> list[str]:
    """Return the run's command for one test alone.

    `options` replace the options of the same names, and those named in `but` are left out.
    """
    left_out = [*but, *(option.partition("=")[0] for option in options)]
    for ending in results.tests:
        if ending.test == test:
            left_out += ending.unused_options
    arguments = arguments_of(results.rerun)
    kept = without(left_out, arguments)
    if results.is_comparison:  # which is strict anyway
        kept = [argument for argument in kept if argument != "--gate"]
    program = results.rerun[: len(results.rerun) - len(arguments)]
    if program == ["fabricbench", "run"] and results.launcher:
        program = results.launcher
    return [*program, *kept, *options, test]


def can_run_alone(check: Check) -> bool:
    """Tell whether a command can repeat this check without the rest of its test."""
    if check.is_change:
        return check.stage == "fresh" and check.metric not in _NEVER_ALONE
    return not check.is_exact


def for_check(results: Results, check: Check) -> list[str]:
    """Return the narrowest command that repeats a check, with the time that would decide it."""
    options = _options_for_more_time(check)
    if check.is_change and can_run_alone(check):
        options += _options_that_select(check, results)
    needs_soak = check.stage in ("soaked", "decay")
    return for_test(results, check.test, *options, but=() if needs_soak else ("--soak",))


def _options_for_more_time(check: Check) -> list[str]:
    remedy = check.remedy
    if not remedy or remedy.kind != "more_time":
        return []
    if remedy.budget_minutes and not can_run_alone(check):
        remedy = replace(remedy, budget_minutes=remedy.budget_minutes + _MINUTES_FOR_A_TEST)
    return [wording.option_of(remedy)]


def _options_that_select(check: Check, results: Results) -> list[str]:
    """Select a check's metric, and also its direction and IP version if no other way matters."""
    same_metric = [
        other
        for other in results.checks
        if (other.test, other.metric) == (check.test, check.metric)
    ]
    is_the_only_open_one = sum(other.verdict != "pass" for other in same_metric) == 1
    one_way_will_do = not check.pooled_ways and (check.verdict == "fail" or is_the_only_open_one)
    has_both_directions = len({_direction_option(other) for other in same_metric}) > 1
    has_both_ip_versions = len({other.ip for other in same_metric}) > 1

    options = [f"--metrics={check.metric}"]
    # --metrics alone means both directions, and a baseline may hold only one.
    if check.kind == "baseline" or (one_way_will_do and has_both_directions):
        options.append(f"--directions={_direction_option(check)}")
    if one_way_will_do and has_both_ip_versions:
        options.append(f"--ip={check.ip}")
    return options


def _direction_option(check: Check) -> str:
    """Return the value of --directions that includes a check, also one along a named path."""
    return "reverse" if check.direction.endswith("reverse") else "forward"
