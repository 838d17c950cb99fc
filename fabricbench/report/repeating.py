"""The command that repeats one test, or one check of it."""

import re

from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.results import Check, Results

# These show what the traffic before them has left behind.
_NEVER_ALONE = ("idle_cpu", "idle_memory", "idle_packets")
_MINUTES_FOR_A_TEST = 15  # advice is for one check


def for_test(results: Results, test: str, *options: str, but: tuple[str, ...] = ()) -> list[str]:
    """`options` replace those of their names."""
    unused = (name for each in results.tests if each.test == test for name in each.unused_options)
    replaced = [*but, *unused, *(each.partition("=")[0] for each in options)]
    kept = without(replaced, arguments_of(results.rerun))
    kept = [each for each in kept if not (each == "--gate" and results.is_comparison)]
    program = results.rerun[: len(results.rerun) - len(arguments_of(results.rerun))]
    is_ours = program == ["fabricbench", "run"] and results.launcher
    return [*(results.launcher if is_ours else program), *kept, *options, test]


def can_run_alone(check: Check) -> bool:
    return not check.is_change or (check.stage == "fresh" and check.metric not in _NEVER_ALONE)


def for_check(results: Results, check: Check) -> list[str]:
    """With the option that its advice names."""
    options = re.findall(r"--(?:budget|precision)=[\w.%]+", check.advice)
    unneeded = () if check.stage in ("soaked", "decay") else ("--soak",)
    if not can_run_alone(check):
        options = [re.sub(r"(\d+)m$", _for_a_whole_test, each) for each in options]
    elif check.is_change:
        twins = [k for k in results.checks if (k.test, k.metric) == (check.test, check.metric)]
        options.append(f"--metrics={check.metric}")
        is_alone = not check.pooled and (
            check.verdict == "fail" or sum(each.verdict != "pass" for each in twins) == 1
        )
        # --metrics alone means both directions, and a baseline may hold one.
        if check.kind == "baseline" or (is_alone and len(set(map(_way, twins))) > 1):
            options.append(f"--directions={_way(check)}")
        if is_alone and len({each.ip for each in twins}) > 1:
            options.append(f"--ip={check.ip}")
    return for_test(results, check.test, *options, but=unneeded)


def _for_a_whole_test(minutes: re.Match[str]) -> str:
    return f"{int(minutes[1]) + _MINUTES_FOR_A_TEST}m"


def _way(check: Check) -> str:
    return "reverse" if check.direction.endswith("reverse") else "forward"
