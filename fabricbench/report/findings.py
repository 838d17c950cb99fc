"""A history's findings, as plain text."""

import json
import math

from fabricbench.model.history import Finding, History, Shift, Stop
from fabricbench.report import wording

_MOST_SHIFTS = 5


def headline(history: History) -> str:
    if falls := history.falls:
        return f"FAIL: {wording.counted(len(falls), 'fall')} in effect at the latest run"
    for stop in history.open_stops:
        return f"FAIL: since {stop.run.name}: {stop.what[0]}"
    for doubt in filter(None, (*history.doubts, history.unjudged)):
        return f"INCONCLUSIVE: {doubt}"
    accepted = sum(
        bool(k.accepted_because) for each in (history.findings, history.stops) for k in each
    )
    rest = f", but for {accepted} accepted" if accepted else ""
    return f"PASS: no fall in effect after {wording.counted(len(history.runs), 'run')}{rest}"


def title(finding: Finding) -> str:
    worst, run = finding.worst, finding.run
    what = (
        ("Slide" if worst.ratio < 1 else "Slow rise")
        if worst.is_slide
        else ("Fall" if worst.ratio < 1 else "Rise")
    )
    when = f"from {run.name} to {worst.last.name}" if worst.is_slide else f"at {run.name}"
    return f"{what} of {abs(worst.ratio - 1):.0%} {when}, started {run.started}{_state(finding)}"


def lines(finding: Finding) -> list[str]:
    found = [_of_shift(each) for each in finding.shifts[:_MOST_SHIFTS]]
    found += [f"and {more} more series"] if (more := len(finding.shifts[_MOST_SHIFTS:])) else []
    return [
        *found,
        f"On: {finding.worst.series.figure.machine}",
        f"Changed: {'; '.join(finding.changed) or 'nothing that the runs record'}",
    ]


def acceptance(finding: Finding) -> str:
    """For the file of --accepted. Its empty reason is refused, until someone writes one."""
    least = math.floor(100 * finding.worst.interval[0]) / 100
    return f'[[step]]\nrun = {json.dumps(finding.run.started)}\ndown_to = {least}\nreason = ""'


def stop_title(stop: Stop) -> str:
    state = f"accepted: {stop.accepted_because}" if stop.accepted_because else "in effect"
    return f"Stop at {stop.run.name}, started {stop.run.started}; {state}"


def stop_lines(stop: Stop) -> list[str]:
    more = len(stop.what[_MOST_SHIFTS:])
    return [*stop.what[:_MOST_SHIFTS], *[f"and {more} more"] * bool(more)]


def terminal(history: History) -> list[str]:
    found = []
    for each in history.findings:
        told = [*lines(each), f"Confirm: {each.command}"]
        told += ["Accept:", *acceptance(each).splitlines()] if each.is_in_effect else []
        found += [title(each), *(f"  {line}" for line in told), ""]
    for stop in history.stops:
        found += [stop_title(stop), *(f"  {line}" for line in stop_lines(stop)), ""]
    left_out = [f"Left out: {each}" for each in history.left_out]
    return [*found, *left_out, *history.notes, headline(history)]


def _state(finding: Finding) -> str:
    if finding.accepted_because:
        return f"; accepted: {finding.accepted_because}"
    return "; in effect" if finding.is_in_effect else "; over" * (finding.worst.ratio < 1)


def _of_shift(shift: Shift) -> str:
    figure, (low, high) = shift.series.figure, shift.interval
    form = wording.FORMS[figure.form]
    return (
        f"{figure.fabric}: {figure.traffic}, {form}, has {shift.ratio:.2f} "
        f"({low:.2f} to {high:.2f}) of its speed"
    )
