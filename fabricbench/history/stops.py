"""Find what keeps a history from passing, beside a fall: damage, failures, and what has stopped."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from statistics import median, median_low

import numpy as np

from fabricbench.model.history import (
    FailingTest,
    History,
    MachineReplaced,
    NoLongerMeasured,
    NothingMeasured,
    Series,
    Stop,
    Stoppage,
    StoredRun,
    UnusuallySlow,
)
from fabricbench.stats.steps import LEAST_RUNS, deviation_between_runs

_LEAST_RUNS_IF_REGULAR = 3  # what was measured once or twice was only tried
_SHARE_OF_PERIOD_IF_DUE = 0.75  # after this share of its usual period, a series' next run is due
_DEVIATIONS_IF_UNUSUAL = 5


def find_stops(history: History) -> None:
    """Fill in the history's stops and doubts. Its shifts must have been found already."""
    all_runs = sorted([*history.runs, *history.unfit], key=lambda run: run.seconds)
    # A ranking or a smoke test never set out to have figures.
    attempts = [run for run in all_runs if run.damage or run.machines]
    damaged = _last_in_a_row(attempts, _is_damaged)
    if damaged:
        nothing = NothingMeasured(len(damaged), latest_damage=damaged[-1].damage)
        history.stops.append(Stop(damaged[0], nearby=[], stoppages=[nothing]))

    if len(history.runs) < LEAST_RUNS:
        # A young history passes, unless damaged runs may be why it is young.
        damages = [run.damage for run in attempts if run.damage]
        if history.unjudged and damages:
            history.doubts.append(replace(history.unjudged, damage=damages[0]))
        return
    if history.unjudged and all(len(series.runs) < LEAST_RUNS for series in history.series):
        history.doubts.append(history.unjudged)

    ended = _ended_series(history, [run for run in all_runs if not run.damage])
    slow = list(_unusually_slow([series for series in history.series if series not in ended]))
    if slow:
        history.doubts.append(min(slow, key=lambda doubt: doubt.ratio))

    stoppages = defaultdict[StoredRun, list[Stoppage]](list)
    for test, since in _failing_tests(attempts[: len(attempts) - len(damaged)]):
        stoppages[since].append(FailingTest(test))
    for series, since in ended.items():
        stoppages[since].append(_stoppage_of(series, since))
    for since, stopped in stoppages.items():
        # It may have stopped in any of the damaged runs just before.
        damaged_before = _last_in_a_row(all_runs[: all_runs.index(since)], _is_damaged)
        history.stops.append(Stop(since, [*damaged_before, since], list(dict.fromkeys(stopped))))


def _is_damaged(run: StoredRun) -> bool:
    return bool(run.damage)


def _last_in_a_row(
    runs: Sequence[StoredRun], condition: Callable[[StoredRun], bool]
) -> list[StoredRun]:
    """Return the runs at the end of the list that all meet a condition, the oldest first."""
    newest_first = list(takewhile(condition, reversed(runs)))
    return newest_first[::-1]


def _failing_tests(runs: Sequence[StoredRun]) -> Iterator[tuple[str, StoredRun]]:
    """Yield each test that failed when it last ran on a machine, with the run since which it has.

    A test that was only tried counts just while it is in the very latest run.
    """
    runs_by_test = defaultdict(list)
    for run in runs:
        for test in run.tests:
            runs_by_test[run.ran_on, test].append(run)
    for (_, test), runs_of_test in runs_by_test.items():
        is_regular = len(runs_of_test) >= _LEAST_RUNS_IF_REGULAR
        since = _failing_since(test, runs_of_test)
        if since and (is_regular or runs_of_test[-1] is runs[-1]):
            yield test, since


def _failing_since(test: str, runs: Sequence[StoredRun]) -> StoredRun | None:
    """Return the run from which a test has failed without a break, if the last one failed it."""
    failures = _last_in_a_row(runs, lambda run: test in run.failed_tests)
    return failures[0] if failures else None


def _ended_series(history: History, runs: Sequence[StoredRun]) -> dict[Series, StoredRun]:
    """Return the series that are no longer measured, each with the first run that should have it.

    Machines and weekly jobs take turns in a folder, so each series is held to its own rhythm.
    """
    positions = {run: position for position, run in enumerate(runs)}
    last_before_replacement = _last_run_before_replacement(history)
    ended = {}
    for series in history.series:
        if len(series.runs) < _LEAST_RUNS_IF_REGULAR:
            continue
        recent = series.runs[-LEAST_RUNS:]
        last = recent[-1]
        period = median(later.seconds - earlier.seconds for earlier, later in pairwise(recent))
        if runs[-1].seconds - last.seconds < _SHARE_OF_PERIOD_IF_DUE * period:
            continue
        gaps = [positions[later] - positions[earlier] for earlier, later in pairwise(recent)]
        runs_missed = len(runs) - 1 - positions[last]
        if runs_missed > 2 * max(gaps) or last is last_before_replacement:
            ended[series] = runs[positions[last] + min(median_low(gaps), runs_missed)]
    return ended


def _last_run_before_replacement(history: History) -> StoredRun | None:
    """Return the last run that was judged, if all that the latest run measures began after it.

    That is what a history looks like after a change of datapath, for example.
    """
    judged_runs = [series.runs[-1] for series in history.series if len(series.runs) >= LEAST_RUNS]
    if not judged_runs:
        return None
    last_judged = max(judged_runs, key=lambda run: run.seconds)
    current = [series for series in history.series if series.runs[-1] is history.runs[-1]]
    if all(series.runs[0].seconds > last_judged.seconds for series in current):
        return last_judged
    return None


def _unusually_slow(current: Sequence[Series]) -> Iterator[UnusuallySlow]:
    """Yield the series whose latest run is far below their level.

    One run makes no step, however slow it is. It must not pass either.
    """
    for series in current:
        level_start = series.shift_starts[-1] if series.shift_starts else 0
        *earlier, latest = series.speeds[level_start:]
        if len(series.runs) < LEAST_RUNS or len(earlier) < 2:
            continue
        noise = _DEVIATIONS_IF_UNUSUAL * deviation_between_runs(np.array(series.speeds))
        loss = median(earlier) - latest
        if loss > series.drift + noise:
            yield UnusuallySlow(series.runs[-1], series.figure.traffic, ratio=math.exp(-loss))


def _stoppage_of(series: Series, since: StoredRun) -> Stoppage:
    """Return what has stopped with a series: its whole machine, or only its traffic."""
    machine = series.figure.machine
    if since.machines and machine not in since.machines:
        return MachineReplaced(machine, replacement=since.machines[0])
    return NoLongerMeasured(series.figure.traffic)
