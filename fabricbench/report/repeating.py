"""The command that repeats one test, or one check of it."""

from fabricbench.model.results import Check, Results
from fabricbench.model.run_description import FABRICBENCH_RUN, RunDescription
from fabricbench.registry.catalog import AT_REST

_MINUTES_FOR_A_TEST = 15  # a remedy's --budget is for one check


def for_test(results: Results, test: str, but: tuple[str, ...] = (), **options: str) -> list[str]:
    """Return the run's command for one test alone.

    The flags in `but` are left out, and `options` replace those of the same names.
    """
    left_out = list(but)
    for ending in results.tests:
        if ending.test == test:
            left_out += ending.unused_options
    if results.is_comparison:  # which is strict anyway
        left_out.append("--gate")
    run = RunDescription.from_command(results.rerun).without(*left_out).with_options(**options)
    if run.program == FABRICBENCH_RUN and results.launcher:
        return [*results.launcher, *run.words, test]
    return [*run.program, *run.words, test]


def can_run_alone(check: Check) -> bool:
    """Tell whether a command can repeat this check without the rest of its test."""
    if check.is_change:
        # A fabric at rest shows what the traffic before it has left behind.
        return check.stage == "fresh" and not AT_REST.has_metric(check.metric)
    return not check.is_exact


def for_check(results: Results, check: Check) -> list[str]:
    """Return the narrowest command that repeats a check, with the time that would decide it."""
    options = _options_for_more_time(check)
    if check.is_change and can_run_alone(check):
        options |= _options_that_select(check, results)
    left_out = () if check.stage in ("soaked", "decay") else ("--soak",)
    return for_test(results, check.test, left_out, **options)


def _options_for_more_time(check: Check) -> dict[str, str]:
    remedy = check.remedy
    if remedy and remedy.budget_minutes:
        for_the_rest = 0 if can_run_alone(check) else _MINUTES_FOR_A_TEST
        return {"budget": f"{remedy.budget_minutes + for_the_rest}m"}
    if remedy and remedy.precision_percent:
        return {"precision": f"{remedy.precision_percent:g}%"}
    return {}


def _options_that_select(check: Check, results: Results) -> dict[str, str]:
    """Select a check's metric, and also its direction and IP version if no other way matters."""
    of_test = [other for other in results.checks if other.test == check.test]
    same_metric = [other for other in of_test if other.metric == check.metric]
    is_the_only_open_one = sum(other.verdict != "pass" for other in same_metric) == 1
    one_way_will_do = not check.pooled_ways and (check.verdict == "fail" or is_the_only_open_one)
    has_both_directions = len({_direction_option(other) for other in same_metric}) > 1
    has_both_ip_versions = len({other.ip for other in same_metric}) > 1

    options = {"metrics": check.metric}
    # --metrics alone means both directions, and a baseline may hold only one.
    if check.kind == "baseline" or (one_way_will_do and has_both_directions):
        options["directions"] = _direction_option(check)
    if one_way_will_do and has_both_ip_versions:
        options["ip"] = str(check.ip)
    return options


def _direction_option(check: Check) -> str:
    """Return the value of --directions that includes a check, also one along a named path."""
    return "reverse" if check.direction.endswith("reverse") else "forward"
