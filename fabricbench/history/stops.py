"""What a history no longer measures. No fall can show there, so it is not green."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from statistics import median_low

from fabricbench.model.history import History, Series, Stop, StoredRun
from fabricbench.report import wording
from fabricbench.stats.steps import LEAST_RUNS

_LEAST_IF_REGULAR = 3  # runs; what was measured once or twice was only tried


def find_stops(history: History) -> None:
    everything = sorted([*history.runs, *history.unfit], key=lambda each: each.seconds)
    damaged = list(takewhile(lambda each: each.damage, reversed(everything)))
    if damaged:
        what = f"{wording.counted(len(damaged), 'run')} in a row, such as {damaged[0].damage}"
        history.stops.append(Stop(damaged[-1], [], [f"Nothing is measured: {what}"]))
    if len(history.runs) < LEAST_RUNS:
        if any(each.damage for each in everything):
            history.doubts.append(f"{history.unjudged}, and some are damaged")
        return
    if all(len(each.runs) < LEAST_RUNS for each in history.series):
        history.doubts.append(history.unjudged)
    runs = [each for each in everything if not each.damage]
    stopped = defaultdict(list)
    for since, what in (*_failing(history.runs), *_unmeasured(history, runs)):
        stopped[since].append(what)
    for since, whats in stopped.items():
        # The first run without it may be one that is damaged.
        number = runs.index(since)
        first, last = runs[max(0, number - 1)], runs[min(number + 1, len(runs) - 1)]
        nearby = everything[everything.index(first) : everything.index(last) + 1]
        history.stops.append(Stop(since, nearby, list(dict.fromkeys(whats))))


def _failing(runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, str]]:
    """The tests that the latest run failed, each with the first run of its failures in a row."""
    alike = [each for each in reversed(runs) if each.machines == runs[-1].machines]
    for test in runs[-1].failed:
        passed = next((n for n, each in enumerate(alike) if test not in each.failed), len(alike))
        yield alike[passed - 1], f"{test} fails"


def _unmeasured(history: History, runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, str]]:
    """Machines and weekly jobs take turns in a folder, so each series has its own beat."""
    numbers, replaced = {run: n for n, run in enumerate(runs)}, _last_if_replaced(history)
    for series in (each for each in history.series if len(each.runs) >= _LEAST_IF_REGULAR):
        own = [numbers[each] for each in series.runs[-LEAST_RUNS:]]
        gaps = [later - earlier for earlier, later in pairwise(own)]
        if len(runs) - 1 - own[-1] > 2 * max(gaps) or series.runs[-1] is replaced:
            since = runs[min(own[-1] + median_low(gaps), len(runs) - 1)]
            yield since, _of_series(series, since)


def _last_if_replaced(history: History) -> StoredRun | None:
    """The last run that was judged, if all that the latest run measures has begun since."""
    judged = (each.runs[-1] for each in history.series if len(each.runs) >= LEAST_RUNS)
    last = max(judged, key=lambda each: each.seconds, default=None)
    firsts = (each.runs[0] for each in history.series if each.runs[-1] is history.runs[-1])
    return last if last and all(each.seconds > last.seconds for each in firsts) else None


def _of_series(series: Series, since: StoredRun) -> str:
    figure = series.figure
    if since.machines and figure.machine not in since.machines:
        return f"Nothing is measured on {figure.machine}; that run is on {since.machines[0]}"
    return f"{figure.fabric}: {figure.traffic}, {figure.form}, is not measured"
