"""What keeps a history from passing, beside a fall: damage, failures, and what has stopped."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from statistics import median, median_low

import numpy as np

from fabricbench.model.history import History, Series, Stop, StoredRun
from fabricbench.report import wording
from fabricbench.stats.steps import LEAST_RUNS, deviation_between_runs

_LEAST_IF_REGULAR = 3  # runs; what was measured once or twice was only tried
_SHARE_OF_A_BEAT = 0.75  # after which its next run is due
_DEVIATIONS_IF_UNUSUAL = 5


def find_stops(history: History) -> None:
    everything = sorted([*history.runs, *history.unfit], key=lambda each: each.seconds)
    attempts = [each for each in everything if each.damage or each.machines]
    if damaged := list(takewhile(lambda each: each.damage, reversed(attempts))):
        what = f"{wording.counted(len(damaged), 'run')} in a row, such as {damaged[0].damage}"
        history.stops.append(Stop(damaged[-1], [], [f"Nothing is measured: {what}"]))
    if len(history.runs) < LEAST_RUNS:
        history.doubts += [f"{history.unjudged}; {k.damage}" for k in attempts if k.damage][:1]
        return
    if all(len(each.runs) < LEAST_RUNS for each in history.series):
        history.doubts.append(history.unjudged)
    ended = dict(_ended(history, [each for each in everything if not each.damage]))
    history.doubts += _unusual([each for each in history.series if each not in ended])
    stops = defaultdict(list)
    for since, what in _failing(attempts[: len(attempts) - len(damaged)]):
        stops[since].append(what)
    for series, since in ended.items():
        stops[since].append(_of_series(series, since))
    for since, whats in stops.items():
        before = takewhile(
            lambda each: each.damage, reversed(everything[: everything.index(since)])
        )
        history.stops.append(Stop(since, [*before, since], list(dict.fromkeys(whats))))


def _failing(runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, str]]:
    """Each test whose own latest run failed it, with the first run of its failures in a row."""
    by_test = defaultdict(list)
    for run in runs:
        for test in run.tests:
            by_test[run.host, test].append(run)
    for (_, test), own in by_test.items():
        failures = [k for k in reversed(own) if test in k.failed]
        in_a_row = [a for a, b in zip(failures, reversed(own), strict=False) if a is b]
        if in_a_row and (len(own) >= _LEAST_IF_REGULAR or own[-1] is runs[-1]):
            yield in_a_row[-1], f"{test} fails"


def _ended(history: History, runs: Sequence[StoredRun]) -> Iterator[tuple[Series, StoredRun]]:
    """With the first run that lacks it. Machines and weekly jobs take turns in a folder, so each
    series has its own beat."""
    numbers, replaced = {run: n for n, run in enumerate(runs)}, _last_if_replaced(history)
    for series in (each for each in history.series if len(each.runs) >= _LEAST_IF_REGULAR):
        latest = series.runs[-LEAST_RUNS:]
        gaps = [numbers[later] - numbers[earlier] for earlier, later in pairwise(latest)]
        beat = median(later.seconds - earlier.seconds for earlier, later in pairwise(latest))
        is_due = runs[-1].seconds - latest[-1].seconds >= _SHARE_OF_A_BEAT * beat
        missed = len(runs) - 1 - numbers[latest[-1]]
        if is_due and (missed > 2 * max(gaps) or latest[-1] is replaced):
            yield series, runs[numbers[latest[-1]] + min(median_low(gaps), missed)]


def _last_if_replaced(history: History) -> StoredRun | None:
    """The last run that was judged, if all that the latest run measures has begun since."""
    judged = (each.runs[-1] for each in history.series if len(each.runs) >= LEAST_RUNS)
    last = max(judged, key=lambda each: each.seconds, default=None)
    firsts = (each.runs[0] for each in history.series if each.runs[-1] is history.runs[-1])
    return last if last and all(each.seconds > last.seconds for each in firsts) else None


def _unusual(current: Sequence[Series]) -> list[str]:
    """One run makes no step, however slow it is. It must not pass either."""
    found = []
    for series in (each for each in current if len(each.runs) >= LEAST_RUNS):
        *earlier, last = series.speeds[series.marks[-1] if series.marks else 0 :]
        noise = _DEVIATIONS_IF_UNUSUAL * deviation_between_runs(np.array(series.speeds))
        if earlier[1:] and (loss := median(earlier) - last) > series.drift + noise:
            found.append((math.exp(-loss), series.runs[-1].name, series.figure))
    return [
        f"{run} is unusually slow, down to {ratio:.2f} on {figure.fabric}, {figure.traffic}. "
        "It takes two or three such runs to make a step"
        for ratio, run, figure in sorted(found)[:1]
    ]


def _of_series(series: Series, since: StoredRun) -> str:
    figure = series.figure
    if since.machines and figure.machine not in since.machines:
        return f"Nothing is measured on {figure.machine}; that run is on {since.machines[0]}"
    return f"{figure.fabric}: {figure.traffic}, {wording.FORMS[figure.form]}, is not measured"
