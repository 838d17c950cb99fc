"""Choose a baseline from a folder of runs. A fall that nobody has accepted never becomes one."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from fabricbench.errors import BadInput
from fabricbench.history.accepting import Accepted, accept
from fabricbench.history.finding import find_shifts
from fabricbench.history.reading import files_below, read_history
from fabricbench.model.history import Finding, FolderBaseline, Series, StoredRun, Traffic
from fabricbench.model.limits import Limits
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results

_MOST_RUNS = 10  # of each series
_DRIFTS_IF_SLOW = 4  # by so many drifts, a single run is plainly slower


def choose_baseline(
    folder: Path, limits: Limits, refusal: Callable[[Results], str], accepted: list[Accepted]
) -> tuple[dict[Path, Results], FolderBaseline]:
    """Return the runs that serve as the baseline, and a note on which those are.

    Each run keeps only the measurements that count. `refusal` returns why a run cannot be
    compared, or nothing if it can.
    """
    history = read_history(files_below([folder]), limits, refusal)
    if not history.runs:
        example = f" {history.left_out[0]}" if history.left_out else ""
        raise BadInput(f"--baseline: {folder} holds no comparable run.{example}")
    find_shifts(history)
    accept(history, accepted)

    wanted = defaultdict[StoredRun, set[Traffic]](set)
    for series in history.series:
        for run in _runs_at_the_good_level(series, history.findings, accepted)[-_MOST_RUNS:]:
            wanted[run].add(series.figure.traffic)
    chosen = [run for run in history.runs if run in wanted]
    if not chosen:
        raise BadInput(f"--baseline: every comparable run in {folder} has failed")

    later = history.runs[history.runs.index(chosen[-1]) + 1 :]
    note = FolderBaseline(
        str(folder),
        chosen=tuple(run.name for run in chosen),
        later=tuple(run.name for run in later),
        left_out=tuple(history.left_out),
    )
    return {run.path: _load_only(run, wanted[run]) for run in chosen}, note


def _load_only(run: StoredRun, wanted: set[Traffic]) -> Results:
    """Load a run with only its measurements of that traffic on new fabrics."""
    results = load_results(run.path)
    results.measurements = [
        measurement
        for measurement in results.measurements
        if measurement.stage == "fresh" and Traffic.of(measurement) in wanted
    ]
    return results


def _runs_at_the_good_level(
    series: Series, findings: Sequence[Finding], accepted: Sequence[Accepted]
) -> list[StoredRun]:
    """Return the runs of a series' latest good level, without those that are red or plainly slow.

    A run fails, or is plainly slower, before there are enough like it to show a step. An entry of
    --accepted that names such a run begins a new level with it.
    """
    level, follows_accepted_fall = _latest_good_level(series, findings)
    # After an accepted fall, runs are red until their own baseline has moved.
    may_be_red = follows_accepted_fall
    kept: list[int] = []
    for position in level:
        run = series.runs[position]
        change = 0.0
        if kept:
            usual_speed = median(series.speeds[earlier] for earlier in kept[-_MOST_RUNS:])
            change = series.speeds[position] - usual_speed
        is_slow = change < -_DRIFTS_IF_SLOW * series.drift
        if not is_slow and (may_be_red or not run.is_red):
            kept.append(position)
            may_be_red = may_be_red and run.is_red
        elif any(entry.names(run) and math.exp(change) >= entry.down_to for entry in accepted):
            kept = [position]
            may_be_red = run.is_red
    return [series.runs[position] for position in kept]


def _latest_good_level(series: Series, findings: Sequence[Finding]) -> tuple[range, bool]:
    """Return the positions of a series' latest good level, and whether an accepted fall began it.

    The level runs from the last rise or accepted fall up to any fall that is in effect.
    """
    finding_of = {}
    for finding in findings:
        for shift in finding.shifts:
            if shift.series is series:
                finding_of[shift] = finding
    start, end = 0, len(series.runs)
    follows_accepted_fall = False
    for shift in sorted(finding_of, key=lambda shift: shift.first.seconds):
        is_accepted = bool(finding_of[shift].accepted_because)
        if shift.is_fall and shift.lasts and not is_accepted:
            end = series.runs.index(shift.first)
            break
        start = series.runs.index(shift.last)
        follows_accepted_fall = is_accepted
    return range(start, end), follows_accepted_fall
