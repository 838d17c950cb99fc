"""How long a schedule takes if every check passes on its least repeats."""

from collections.abc import Mapping

from fabricbench.environments.timings import Timings
from fabricbench.model.plan import Plan
from fabricbench.model.workloads import Length, Workload
from fabricbench.schedule.values import Phase, Schedule, ScheduledLoad, ScheduledTest
from fabricbench.walks.catalog import WALKS

SECONDS_AROUND_TESTS = 4
"""A run takes this long to start, and to write its report."""

# These were measured with a few bridges, on the machines of docs/figures.md.
_SECONDS_TO_BUILD = 0.13
_SECONDS_TO_START_A_FLOW = 0.05
_SECONDS_TO_SUSTAIN = 1.3
_SECONDS_OF_AN_OPERATION = 0.4
_SECONDS_FOR_REACHABILITY = 2
_SECONDS_TO_BOOT = 25
_SLOWNESS_IF_EMULATED = 8


def seconds_by_test(
    schedule: Schedule, plan: Plan, workloads: Mapping[str, Workload], slowness: float
) -> dict[str, float]:
    """Return the expected time of each test, on a machine that is `slowness` times slower than a
    usual one. The first test also waits for the guests to boot."""
    seconds = {
        test_id: slowness * _seconds_of_test(test, plan, workloads) + test.soak_seconds
        for test_id, test in schedule.tests.items()
    }
    guests = sum(1 for target in plan.targets if target.kernel)
    seconds[next(iter(seconds))] += guests * _SECONDS_TO_BOOT
    return seconds


def seconds_of_longest_flow(schedule: Schedule, workloads: Mapping[str, Workload]) -> float:
    """Return the time that a budget needs to spare, since no flow starts that might outlast it."""
    for test in schedule.tests.values():
        for scheduled in test.loads:
            if workloads[scheduled.load.workload].manner in ("sustained", "idle"):
                return test.outline.timings.sustained_seconds
    return 0


def _seconds_of_test(test: ScheduledTest, plan: Plan, workloads: Mapping[str, Workload]) -> float:
    sides = len(plan.targets)
    if plan.profile == "smoke":
        seconds = _SECONDS_TO_BUILD * sides
    elif test.measures_for_others:
        shared = Phase("fresh", test.shared_loads)
        seconds = _seconds_of_phase(shared, test.outline.timings, sides, workloads)
    elif test.shared_loads:
        seconds = 0
    else:
        timings = test.outline.timings
        seconds = sum(_seconds_of_phase(phase, timings, sides, workloads) for phase in test.phases)
    # A published flow is as long on a slow fabric as on any other.
    if plan.profile != "published":
        seconds *= test.outline.slow_by
    if plan.target.emulated:
        seconds *= _SLOWNESS_IF_EMULATED
    return seconds


def _seconds_of_phase(
    phase: Phase, timings: Timings, sides: int, workloads: Mapping[str, Workload]
) -> float:
    seconds = 0.0
    most_repeats = 0
    for scheduled in phase.loads:
        repeats = max(scheduled.repeats.least, timings.least_repeats)
        workload = workloads[scheduled.load.workload]
        seconds += repeats * _seconds_of_one_repeat(scheduled, workload, timings, sides)
        most_repeats = max(most_repeats, repeats)
    return seconds + most_repeats * sides * _SECONDS_TO_BUILD


def _seconds_of_one_repeat(
    scheduled: ScheduledLoad, workload: Workload, timings: Timings, sides: int
) -> float:
    if workload.manner == "walk":
        return WALKS[workload.name].seconds
    if workload.manner == "reach":
        return _SECONDS_FOR_REACHABILITY
    timing = timings.of(scheduled.load, workload, ())
    if isinstance(timing, Length):
        return sides * timing.seconds
    if workload.manner == "idle":  # it waits while the other flows run
        return 0
    if workload.manner == "sustained":
        return sides * min(_SECONDS_TO_SUSTAIN, timing.total_seconds)
    if workload.manner == "operation":
        seconds = _SECONDS_OF_AN_OPERATION
    else:
        seconds = timing.total_seconds + _SECONDS_TO_START_A_FLOW
    sides_run_at_once = timing.side_by_side or workload.manner == "at_once"
    return seconds if sides_run_at_once else sides * seconds
