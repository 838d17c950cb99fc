"""A history's findings, as plain text."""

import json
import math

from fabricbench.model.history import Finding, History, Shift
from fabricbench.report import wording

_MOST_SHIFTS = 5


def headline(history: History) -> str:
    if falls := history.falls:
        return f"FAIL: {wording.counted(len(falls), 'fall')} in effect at the latest run"
    if history.unjudged:
        return f"INCONCLUSIVE: {history.unjudged}"
    accepted = sum(bool(each.accepted_because) for each in history.findings)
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


def terminal(history: History) -> list[str]:
    found = []
    for each in history.findings:
        told = [*lines(each), f"Confirm: {each.command}"]
        told += ["Accept:", *acceptance(each).splitlines()] if each.is_in_effect else []
        found += [title(each), *(f"  {line}" for line in told), ""]
    left_out = [f"Left out: {each}" for each in history.left_out]
    return [*found, *left_out, *history.notes, headline(history)]


def _state(finding: Finding) -> str:
    if finding.accepted_because:
        return f"; accepted: {finding.accepted_because}"
    return "; in effect" if finding.is_in_effect else "; over" * (finding.worst.ratio < 1)


def _of_shift(shift: Shift) -> str:
    figure, (low, high) = shift.series.figure, shift.interval
    return (
        f"{figure.fabric}: {figure.traffic}, {figure.form}, has {shift.ratio:.2f} "
        f"({low:.2f} to {high:.2f}) of its speed"
    )
