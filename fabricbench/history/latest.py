"""A folder of runs as a baseline. A fall that nobody has accepted never becomes one."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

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
    # A run fails before there are enough like it to show a step.
    for number in (n for n in range(start + 1, end) if runs[n].is_red):
        ratio = math.exp(fmean(series.speeds[number:end]) - fmean(series.speeds[start:number]))
        if any(each.names(runs[number]) and ratio >= each.down_to for each in accepted):
            start = number
    return [each for each in runs[start:end] if not each.is_red] or runs[start:end]
