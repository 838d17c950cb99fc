"""A folder of runs as a baseline. A fall that nobody has accepted never becomes one."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from fabricbench.errors import BadInput
from fabricbench.history.accepting import Accepted, accept
from fabricbench.history.finding import find
from fabricbench.history.reading import files_below, read_history
from fabricbench.model.history import History, Series, StoredRun
from fabricbench.model.limits import Limits
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.report import wording

_MOST_RUNS = 10  # of each series
_DRIFTS_IF_SLOW = 4


def since_the_last_step(
    folder: Path, limits: Limits, refusal: Callable[[Results], str], accepted: list[Accepted]
) -> tuple[dict[Path, Results], str]:
    """Some runs, each with just the figures that count, and a sentence that says which."""
    history = read_history(files_below([folder]), limits, refusal)
    if not history.runs:
        first = f" {history.left_out[0]}" if history.left_out else ""
        raise BadInput(f"--baseline: {folder} holds no comparable run.{first}")
    find(history)
    accept(history, accepted)
    figures = defaultdict(set)
    for series in history.series:
        for run in _sound_level(series, history, accepted)[-_MOST_RUNS:]:
            figures[run].add((series.figure.fabric, series.figure.traffic, series.figure.form))
    if not figures:
        raise BadInput(f"--baseline: every comparable run in {folder} has failed")
    runs, baselines = [each for each in history.runs if each in figures], {}
    for run in runs:
        baselines[run.path] = results = load_results(run.path)
        results.measurements = [
            each
            for each in results.measurements
            if (wording.of_fabric(each), wording.of_measurement(each), each.form) in figures[run]
        ]
    said = f"The baseline is {len(runs)} of the runs in {folder}: {runs[0].name} to {runs[-1].name}"
    if later := history.runs[history.runs.index(runs[-1]) + 1 :]:
        said += f". The {len(later)} from {later[0].name} on failed or fell, and are no baseline"
    if history.left_out:
        said += f". Left out: {len(history.left_out)}, as {history.left_out[0]}"
    return baselines, f"{said}."


def _sound_level(series: Series, history: History, accepted: Sequence[Accepted]) -> list[StoredRun]:
    """From the last rise or accepted fall, up to any fall that is in effect."""
    runs, start, end = series.runs, 0, len(series.runs)
    shifts = [(k, each) for each in history.findings for k in each.shifts if k.series is series]
    for shift, finding in sorted(shifts, key=lambda each: each[0].first.seconds):
        if shift.ratio < 1 and shift.lasts and not finding.accepted_because:
            end = runs.index(shift.first)
            break
        start = runs.index(shift.last)
    # A run fails, or is plainly slower, before there are enough like it to show a step.
    kept: list[int] = []
    may_be_red = start > 0 and any(k.accepted_because for s, k in shifts if s.last is runs[start])
    for number in range(start, end):
        run, speed = runs[number], series.speeds[number]
        change = speed - median(series.speeds[n] for n in kept[-_MOST_RUNS:]) if kept else 0
        is_slow = change < -_DRIFTS_IF_SLOW * series.drift
        if not is_slow and (may_be_red or not run.is_red):
            kept.append(number)
            may_be_red &= run.is_red
        elif any(each.names(run) and math.exp(change) >= each.down_to for each in accepted):
            kept, may_be_red = [number], run.is_red
    return [runs[number] for number in kept]
