"""Find the steps and slides of every series, and join those that have one cause."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fabricbench.history import confirming
from fabricbench.model.history import (
    Finding,
    History,
    Series,
    Shift,
    ShortSeries,
    StoredRun,
    TooFewRuns,
)
from fabricbench.stats.steps import LEAST_RUNS, changes


def find_shifts(history: History) -> None:
    """Fill in the history's findings, and say which series are too short to have any."""
    judged = [series for series in history.series if len(series.runs) >= LEAST_RUNS]
    joinable = defaultdict(list)
    for series in judged:
        shifts = _shifts_of(series, len(judged))
        series.shift_starts = [series.runs.index(shift.first) for shift in shifts]
        for shift in shifts:
            joinable[series.figure.machine, shift.is_slide].append(shift)
    findings: list[Finding] = []
    for shifts in joinable.values():
        findings += _join_by_time(shifts)
    history.findings = _join_slides_with_steps(findings)
    sort_findings(history)
    _note_short_series(history, judged)


def sort_findings(history: History) -> None:
    """Put the falls that are in effect first, and otherwise the worst first."""
    history.findings.sort(key=lambda finding: (not finding.is_in_effect, finding.worst.ratio))


def _shifts_of(series: Series, judged_series: int) -> list[Shift]:
    """Return a series' steps and slides. All the judged series share one false-alarm rate."""
    shifts = []
    for change in changes(np.array(series.speeds), series.drift, judged_series):
        low, high = change.interval
        shift = Shift(
            series,
            before=series.runs[change.first - 1],
            first=series.runs[change.first],
            last=series.runs[change.last],
            ratio=math.exp(change.size),
            interval=(math.exp(low), math.exp(high)),
            lasts=change.lasts,
        )
        shifts.append(shift)
    return shifts


def _join_by_time(shifts: list[Shift]) -> Iterator[Finding]:
    """Make one finding of shifts that overlap or nearly do, as noise can place a step a run off."""
    while shifts:
        leading = _leading_shift(shifts)
        together = [shift for shift in shifts if _is_near(shift, leading)]
        shifts = [shift for shift in shifts if shift not in together]
        has_fall = any(shift.is_fall for shift in together)
        together.sort(key=lambda shift: shift.ratio, reverse=not has_fall)
        yield Finding(
            together,
            run=leading.first,
            nearby=_runs_around(leading),
            changed=confirming.changes_during(leading),
            command=confirming.confirming_command(leading, together[0].series),
        )


def _leading_shift(shifts: Sequence[Shift]) -> Shift:
    """Return a shift at the run where the series moved most, each measured against its drift."""
    votes = Counter[StoredRun]()
    for shift in shifts:
        votes[shift.first] += round(10 * abs(math.log(shift.ratio)) / shift.series.drift)
    run = max(votes, key=votes.__getitem__)
    return next(shift for shift in shifts if shift.first is run)


def _runs_around(shift: Shift) -> list[StoredRun]:
    """Return a shift's runs, with one more at each end.

    A slide's start is vague, so it also gets half its length of earlier runs.
    """
    runs = shift.series.runs
    first, last = runs.index(shift.first), runs.index(shift.last)
    earliest = first - 1 - (last - first) // 2
    return runs[max(0, earliest) : last + 2]


def _is_near(shift: Shift, other: Shift) -> bool:
    """Tell whether the runs around one shift overlap in time with the other shift."""
    around = _runs_around(shift)
    return around[0].seconds <= other.last.seconds and other.first.seconds <= around[-1].seconds


def _join_slides_with_steps(findings: list[Finding]) -> list[Finding]:
    """Join each slide with the steps that are the same event. The one with more series stays.

    In a noisy series, a slide can look like a step, and a step like a slide.
    """
    kept = list(findings)
    slides = [finding for finding in findings if finding.worst.is_slide]
    for slide in slides:
        steps = [finding for finding in kept if _is_step_within(finding, slide)]
        largest = max(steps, key=lambda step: len(step.shifts), default=None)
        if largest and len(largest.shifts) >= len(slide.shifts):
            largest.shifts += slide.shifts
            kept.remove(slide)
            continue
        for step in steps:
            slide.shifts += step.shifts
            kept.remove(step)
    return kept


def _is_step_within(finding: Finding, slide: Finding) -> bool:
    """Tell whether a finding is a step during a slide, the same way, but in other series."""
    step, slope = finding.worst, slide.worst
    if step.is_slide or step.is_fall != slope.is_fall:
        return False
    if step.series.figure.machine != slope.series.figure.machine:
        return False
    sliding_series = {shift.series for shift in slide.shifts}
    if any(shift.series in sliding_series for shift in finding.shifts):
        return False
    return slope.first.seconds <= finding.run.seconds <= slope.last.seconds


def _note_short_series(history: History, judged: Sequence[Series]) -> None:
    """Record that the latest run cannot be judged, or else how many series were not."""
    lengths = [len(series.runs) for series in history.series if series.runs[-1] is history.runs[-1]]
    longest = max(lengths, default=0)
    if longest < LEAST_RUNS:
        history.unjudged = TooFewRuns(longest)
    elif len(judged) < len(history.series):
        history.notes.append(ShortSeries(len(history.series) - len(judged), len(history.series)))
