"""Make the run's schedule from the selected tests, and hold pytest to it."""

import math
from collections.abc import Sequence

import pytest

from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.host.speed import slowness
from fabricbench.model.omissions import Omission
from fabricbench.plugin.axes import parameters, workloads_of
from fabricbench.plugin.keywords import fabric_names
from fabricbench.plugin.lifecycle import uses_bench
from fabricbench.plugin.options import PLAN, REGISTRY
from fabricbench.plugin.reach import can_soak
from fabricbench.registry.registry import Registry
from fabricbench.report import schedule_text
from fabricbench.sampling.run import Run
from fabricbench.schedule import duration
from fabricbench.schedule.making import make_schedule
from fabricbench.schedule.values import Outline, Schedule

_LONGEST_BUDGET_IN_SECONDS = 600  # a longer one is advised in minutes


def schedule_tests(session: pytest.Session) -> Schedule:
    """Return the schedule, and leave pytest with just its tests, in its order."""
    config = session.config
    tests = {test.nodeid: test for test in session.items if uses_bench(test)}
    outlines = [outline_of(test) for test in tests.values()]
    schedule = make_schedule(config.stash[PLAN], _sendable(config), outlines)
    if list(schedule.tests) != list(tests):
        others = [test for test in session.items if not uses_bench(test)]
        session.items[:] = [*others, *(tests[test_id] for test_id in schedule.tests)]
        left_out = [test for test_id, test in tests.items() if test_id not in schedule.tests]
        config.hook.pytest_deselected(items=left_out)
    if not schedule.tests:
        raise BadInput("this kind of change affects no test of the gate: select some with -k")
    return schedule


def expected_seconds(config: pytest.Config, schedule: Schedule) -> dict[str, float]:
    """Return how long each test takes on this machine, if its least repeats decide it."""
    plan, workloads = config.stash[PLAN], _sendable(config).workloads
    return duration.seconds_by_test(schedule, plan, workloads, slowness())


def require_enough_budget(config: pytest.Config, schedule: Schedule, as_typed: str) -> None:
    """Refuse a --budget in which the tests cannot even have their least repeats."""
    needed = math.ceil(
        sum(expected_seconds(config, schedule).values())
        + duration.seconds_of_longest_flow(schedule, _sendable(config).workloads)
        + duration.SECONDS_AROUND_TESTS
    )
    if needed > (config.stash[PLAN].budget_seconds or math.inf):
        enough = (
            f"{needed}s" if needed < _LONGEST_BUDGET_IN_SECONDS else f"{math.ceil(needed / 60)}m"
        )
        raise BadInput(
            f"--budget={as_typed!r} is too short to measure each selected test once: "
            f"give at least {enough}, or select fewer"
        )


def print_schedule(config: pytest.Config, schedule: Schedule) -> None:
    """Print what the run would measure, for --plan."""
    writer = config.get_terminal_writer()
    for line in schedule_text.lines(schedule, expected_seconds(config, schedule)):
        writer.line(line)


class StopAtFailure:
    """This pytest plugin ends a gate with the first test that finds the new side worse."""

    def __init__(self, session: pytest.Session, run: Run) -> None:
        self._session = session
        self._run = run

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        # Dead traffic ends nothing: a bisection can only go by what is slower.
        checks = (check for check in self._run.results.checks if check.test == nodeid)
        if not any(check.verdict == "fail" and not check.is_dead for check in checks):
            return
        # pytest's loop runs over this very list, and so ends.
        tests = self._session.items
        first_left = [test.nodeid for test in tests].index(nodeid) + 1
        left_out = tests[first_left:]
        del tests[first_left:]
        self._session.config.hook.pytest_deselected(items=left_out)
        # After a mend, --lf must run these too, or it would pass on the first test alone.
        if last_failed := self._session.config.pluginmanager.get_plugin("lfplugin"):
            last_failed.lastfailed |= {test.nodeid: True for test in left_out}
        for test in filter(uses_bench, left_out):
            loads = self._run.schedule.tests[test.nodeid].loads
            workloads = dict.fromkeys(scheduled.load.workload for scheduled in loads)
            self._run.results.omissions += [Omission("after_failure", name) for name in workloads]


def _sendable(config: pytest.Config) -> Registry:
    return config.stash[REGISTRY].sent_by(config.stash[PLAN].traffic)


def outline_of(test: pytest.Item) -> Outline:
    """Return what a test's markers, parameters and the options say of it."""
    plan, case = test.config.stash[PLAN], parameters(test)
    timings = environment_of(plan.target).timings(plan)
    full_length = test.get_closest_marker("full_length")
    if full_length and plan.profile == "published":
        timings = timings.as_published(**full_length.kwargs)
    names = fabric_names(test)
    slow_by = test.get_closest_marker("slow_by")
    metrics: Sequence[str] = workloads_of(test)
    if "metric" in case and not plan.judges_a_change:
        metrics = [str(case["metric"])]
    return Outline(
        test.nodeid,
        tuple(metrics),
        timings,
        is_brief=bool(test.get_closest_marker("brief")),
        can_soak=can_soak(test),
        fabric=names[0] if len(names) == 1 else "",
        slow_by=slow_by.args[0] if slow_by else 1,
    )
