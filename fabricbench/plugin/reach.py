"""Which options have an effect on which tests. One that reaches no selected test is refused.

PYTEST_DONT_REWRITE: other modules of the plugin import this before pytest does.
"""

from collections.abc import Sequence

import pytest

from fabricbench.errors import BadInput
from fabricbench.plugin.axes import workloads_of
from fabricbench.plugin.invocation import invocation_of
from fabricbench.plugin.options import PLAN, REGISTRY
from fabricbench.registry.catalog import SOAK_WORKLOADS

_PURPOSES = {
    "--soak": f"comparisons of {' or '.join(SOAK_WORKLOADS)} that are not brief, as -k one-bridge",
    "--directions": "tests whose traffic can go either way",
    "--seed": "the walks, which judge a change of Open vSwitch",
    "--streams": "tests that take `streams`",
    "--offloads": "tests that take `offloads`",
}


def pytest_fabricbench_options_taken(item: pytest.Function) -> dict[str, bool]:
    return {
        "--soak": can_soak(item),
        "--directions": _can_take_the_directions(item),
        "--seed": _has_a_walk(item),
        "--streams": "streams" in item.fixturenames,
        "--offloads": "offloads" in item.fixturenames,
    }


def can_soak(test: pytest.Item) -> bool:
    """Tell whether a test has a workload that a soak can keep going. A brief test has no soak."""
    if test.get_closest_marker("brief"):
        return False
    return not set(SOAK_WORKLOADS).isdisjoint(workloads_of(test))


def unused_options(test: pytest.Item) -> list[str]:
    """Return the options of this run that have no effect on that test."""
    known, taken = set(), set()
    for answers in test.config.hook.pytest_fabricbench_options_taken(item=test):
        for flag, is_taken in answers.items():
            known.add(flag)
            if is_taken:
                taken.add(flag)
    return sorted(invocation_of(test.config).flags & (known - taken))


def refuse_dropped_options(config: pytest.Config, tests: Sequence[pytest.Item]) -> None:
    """Refuse an option that no test uses. Its user would believe that the run had honoured it."""
    dropped = _demanded_flags(config)
    # A run's `rerun` command may be given any of its tests' ids, and an id says what will run.
    are_named_by_id = len(config.args) == len(tests) and all("::" in path for path in config.args)
    if are_named_by_id:
        dropped &= {"--soak"}
    for test in tests:
        dropped &= set(unused_options(test))
        if not dropped:
            return
    flag = min(dropped)
    purpose = "--help says what it is for."
    if flag in _PURPOSES:
        purpose = f"It is for {_PURPOSES[flag]}."
    raise BadInput(
        f"{flag} would have no effect on any selected test: leave it out, or select other "
        f"tests. {purpose}"
    )


def _has_a_walk(test: pytest.Function) -> bool:
    workloads = test.config.stash[REGISTRY].workloads
    return any(workloads[name].manner == "walk" for name in workloads_of(test) if name in workloads)


def _can_take_the_directions(test: pytest.Function) -> bool:
    plan, workloads = test.config.stash[PLAN], test.config.stash[REGISTRY].workloads
    if not plan.judges_a_change:
        return plan.directions == ("forward",) or "direction" in test.fixturenames
    if "forward" in plan.directions:  # which every workload has, and most have the other too
        return True
    return any(workloads[name].has_directions for name in workloads_of(test) if name in workloads)


def _demanded_flags(config: pytest.Config) -> set[str]:
    """Return the options that must have an effect.

    A project file's defaults serve any selection, so they count only if that file selects too.
    """
    invocation = invocation_of(config)
    description = invocation.description
    if description.default_keyword and not invocation.has_selection:
        return invocation.flags
    return invocation.flags - set(description.flags_from_project)
