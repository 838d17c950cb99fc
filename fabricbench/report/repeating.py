"""The command that repeats one test, or one check of it."""

import re

from fabricbench.model.arguments import arguments_of, without
from fabricbench.model.results import Check, Results

# These show what the traffic before them has left behind.
_NEVER_ALONE = ("idle_cpu", "idle_memory", "idle_packets")


def for_test(results: Results, test: str, *options: str, but: tuple[str, ...] = ()) -> list[str]:
    """`options` replace those of their names."""
    replaced = [*but, *(each.partition("=")[0] for each in options)]
    kept = without(replaced, arguments_of(results.rerun))
    kept = [each for each in kept if not (each == "--gate" and results.is_comparison)]
    program = results.rerun[: len(results.rerun) - len(arguments_of(results.rerun))]
    return [*((program[1:] and results.launcher) or program), *kept, *options, test]


def for_check(results: Results, check: Check) -> list[str]:
    options = re.findall(r"--(?:budget|precision)=[\w.%]+", check.advice)
    if not check.is_change or check.stage != "fresh" or check.metric in _NEVER_ALONE:
        return for_test(results, check.test, *options)
    options.insert(0, f"--metrics={check.metric}")
    twins = [k for k in results.checks if (k.test, k.metric) == (check.test, check.metric)]
    if not check.pooled and len({_way(each) for each in twins}) > 1:
        options.append(f"--directions={_way(check)}")
    if not check.pooled and len({each.ip for each in twins}) > 1:
        options.append(f"--ip={check.ip}")
    return for_test(results, check.test, *options, but=("--soak",))


def _way(check: Check) -> str:
    return "reverse" if check.direction.endswith("reverse") else "forward"
