"""Which options have an effect on which tests. One that reaches no selected test is refused.

PYTEST_DONT_REWRITE: other modules of the plugin import this before pytest does.
"""

from collections.abc import Sequence
from itertools import takewhile

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.bundled_workloads import SOAK_WORKLOADS
from fabricbench.plugin.axes import workloads_of
from fabricbench.plugin.options import PLAN, REGISTRY

_FOR = {
    "--soak": f"comparisons of {' or '.join(SOAK_WORKLOADS)} that are not brief, as -k one-bridge",
    "--directions": "tests whose traffic can go either way",
    "--streams": "tests that take `streams`",
    "--offloads": "tests that take `offloads`",
}


def pytest_fabricbench_options_taken(item: pytest.Function) -> dict[str, bool]:
    return {
        "--soak": can_soak(item),
        "--directions": _can_take_the_directions(item),
        "--streams": "streams" in item.fixturenames,
        "--offloads": "offloads" in item.fixturenames,
    }


def can_soak(item: pytest.Item) -> bool:
    """Operations and brief tests have no soak, and it needs a workload that it can keep going."""
    if item.get_closest_marker("brief"):
        return False
    return not set(SOAK_WORKLOADS).isdisjoint(workloads_of(item))


def unused_options(item: pytest.Item) -> list[str]:
    """Return the options of this run that have no effect on that test."""
    taken: dict[str, bool] = {}
    for answers in item.config.hook.pytest_fabricbench_options_taken(item=item):
        for option, is_taken in answers.items():
            taken[option] = is_taken or taken.get(option, False)
    given = _names(item.config.invocation_params.args)
    return sorted(option for option in given & taken.keys() if not taken[option])


def refuse_dropped_options(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    """The run would pass, and its user would believe that it had done what they asked."""
    dropped = _demanded(config)
    # A run's `rerun` command may be given any of its tests' ids, and an id says what will run.
    if len(config.args) == len(items) and all("::" in word for word in config.args):
        dropped &= {"--soak"}
    for item in items:
        if not (dropped := dropped.intersection(unused_options(item))):
            return
    option = min(dropped)
    purpose = f"It is for {_FOR[option]}." if option in _FOR else "--help says what it is for."
    raise BadInput(
        f"{option} would have no effect on any selected test: leave it out, or select other "
        f"tests. {purpose}"
    )


def _can_take_the_directions(item: pytest.Function) -> bool:
    plan, workloads = item.config.stash[PLAN], item.config.stash[REGISTRY].workloads
    if not plan.judges_a_change:
        return plan.directions == ("forward",) or "direction" in item.fixturenames
    if "forward" in plan.directions:  # which every workload has, and most have the other too
        return True
    return any(workloads[name].has_directions for name in workloads_of(item) if name in workloads)


def _demanded(config: pytest.Config) -> set[str]:
    """A project file's defaults serve any selection, so they bind only one of the file's own.

    `gate` and `bisect` put those defaults after --project-file.
    """
    arguments = list(map(str, config.invocation_params.args))
    typed = list(takewhile(lambda word: not word.startswith("--project-file="), arguments))
    file_selects = any(word.startswith("-k") for word in arguments[len(typed) :])
    return _names(arguments if file_selects else typed)


def _names(arguments: Sequence[object]) -> set[str]:
    return {str(word).partition("=")[0] for word in arguments if str(word).startswith("--")}
