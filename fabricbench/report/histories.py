"""A history in words: its verdict, findings, stops and notes."""

import json
import math
import shlex

from fabricbench.formatting import counted
from fabricbench.model.history import (
    Doubt,
    EnvironmentChange,
    FailingTest,
    FallTooDeep,
    Finding,
    FolderBaseline,
    History,
    Machine,
    MachineReplaced,
    NoFallToAccept,
    NoLongerMeasured,
    Note,
    NothingMeasured,
    Shift,
    ShortSeries,
    Stop,
    Stoppage,
    Traffic,
    UnknownMetric,
    UnusuallySlow,
)
from fabricbench.report import wording
from fabricbench.stats.steps import LEAST_RUNS

_MOST_LISTED = 5  # series of one finding, or stoppages of one stop


def word(history: History) -> str:
    """Return the word of the verdict. A young history exits 0, but is not said to pass."""
    if history.verdict == "fail":
        return "FAIL"
    return "INCONCLUSIVE" if history.doubts or history.unjudged else "PASS"


def headline(history: History) -> str:
    """Return the verdict with its chief reason."""
    return f"{word(history)}: {_chief_reason(history)}"


def terminal(history: History) -> list[str]:
    """Return all the lines that `fabricbench history` prints. The last is the verdict."""
    printed = []
    for finding in history.findings:
        details = [*lines(finding), f"Confirm: {shlex.join(finding.command)}"]
        if finding.is_in_effect:
            details += ["Accept:", *acceptance(finding).splitlines()]
        printed += _paragraph(title(finding), details)
    for stop in history.stops:
        printed += _paragraph(stop_title(stop), stop_lines(stop))
    printed += [f"Left out: {error}" for error in history.left_out]
    printed += [of_note(note) for note in history.notes]
    return [*printed, headline(history)]


def title(finding: Finding) -> str:
    """Return a line such as `Fall of 40% at night-16, started ...; in effect`."""
    worst, run = finding.worst, finding.run
    if worst.is_slide:
        kind = "Slide" if worst.is_fall else "Slow rise"
        when = f"from {run.name} to {worst.last.name}"
    else:
        kind = "Fall" if worst.is_fall else "Rise"
        when = f"at {run.name}"
    line = f"{kind} of {abs(worst.ratio - 1):.0%} {when}, started {run.started}"
    if finding.accepted_because:
        return f"{line}; accepted: {finding.accepted_because}"
    if finding.is_in_effect:
        return f"{line}; in effect"
    return f"{line}; over" if worst.is_fall else line


def lines(finding: Finding) -> list[str]:
    """Return a finding's worst series, its machine, and what changed at the time."""
    details = [_of_shift(shift) for shift in finding.shifts[:_MOST_LISTED]]
    if len(finding.shifts) > _MOST_LISTED:
        details.append(f"and {len(finding.shifts) - _MOST_LISTED} more series")
    details.append(f"On: {of_machine(finding.worst.series.figure.machine)}")
    changed = "; ".join(_of_change(change) for change in finding.changed)
    details.append(f"Changed: {changed or 'nothing that the runs record'}")
    return details


def acceptance(finding: Finding) -> str:
    """Return an entry for the file of --accepted. It is refused until someone gives a reason."""
    down_to = math.floor(100 * finding.worst.interval[0]) / 100
    return f'[[step]]\nrun = {json.dumps(finding.run.started)}\ndown_to = {down_to}\nreason = ""'


def stop_title(stop: Stop) -> str:
    state = f"accepted: {stop.accepted_because}" if stop.accepted_because else "in effect"
    return f"Stop at {stop.run.name}, started {stop.run.started}; {state}"


def stop_lines(stop: Stop) -> list[str]:
    """Return the first few things that stopped, and how many more did."""
    details = [_of_stoppage(stoppage) for stoppage in stop.stoppages[:_MOST_LISTED]]
    if len(stop.stoppages) > _MOST_LISTED:
        details.append(f"and {len(stop.stoppages) - _MOST_LISTED} more")
    return details


def of_note(note: Note) -> str:
    """Return one of a history's notes as a sentence."""
    match note:
        case ShortSeries():
            return (
                f"Not judged, with fewer than {LEAST_RUNS} runs: "
                f"{note.short} of {note.total} series."
            )
        case UnknownMetric():
            return f"No run says which way {note.name} is better, so it is left out."
        case NoFallToAccept():
            return f"No fall is at {note.run}, where one is accepted."
        case FallTooDeep():
            return f"The fall at {note.run} is accepted only down to {note.down_to:g}."


def of_folder_baseline(note: FolderBaseline) -> str:
    """Return the note that says which runs of a folder serve as the baseline."""
    chosen, later = note.chosen, note.later
    sentences = [
        f"The baseline is {len(chosen)} of the runs in {note.folder}: {chosen[0]} to {chosen[-1]}."
    ]
    if later:
        sentences.append(
            f"The {len(later)} from {later[0]} on failed or fell, and are no baseline."
        )
    if note.left_out:
        sentences.append(f"Left out: {len(note.left_out)}, as {note.left_out[0]}.")
    return " ".join(sentences)


def of_machine(machine: Machine) -> str:
    """Return words such as `Xeon, cores 2, datapath kernel, clock wall, traffic generator`."""
    parts = [name for name in (machine.label, machine.host, machine.cpu) if name]
    parts += [f"{key} {value}" for key, value in machine.facts]
    if machine.profile != "quick":
        parts.append(f"profile {machine.profile}")
    return ", ".join(parts)


def of_fabric(traffic: Traffic) -> str:
    """Return the fabric's name, with the streams and the offered rate if they are not the usual."""
    parts = [traffic.fabric]
    if traffic.streams > 1:
        parts.append(f"{traffic.streams} streams")
    if traffic.offered:
        parts.append(f"offered {traffic.offered:g}")
    return ", ".join(parts)


def of_traffic(traffic: Traffic) -> str:
    """Return words such as `tcp, reverse, single core`, which leave out the fabric."""
    flow = wording.traffic(traffic.metric, "", traffic.direction, traffic.ip)
    return f"{flow}, {wording.FORMS[traffic.form]}"


def _chief_reason(history: History) -> str:
    if history.falls:
        return f"{counted(len(history.falls), 'fall')} in effect at the latest run"
    if history.open_stops:
        stop = history.open_stops[0]
        return f"since {stop.run.name}: {_of_stoppage(stop.stoppages[0])}"
    if history.doubts:
        return _of_doubt(history.doubts[0])
    if history.unjudged:
        return _of_doubt(history.unjudged)
    reason = f"no fall in effect after {counted(len(history.runs), 'run')}"
    accepted = sum(1 for finding in history.findings if finding.accepted_because)
    accepted += sum(1 for stop in history.stops if stop.accepted_because)
    return f"{reason}, but for {accepted} accepted" if accepted else reason


def _paragraph(heading: str, details: list[str]) -> list[str]:
    return [heading, *(f"  {line}" for line in details), ""]


def _of_shift(shift: Shift) -> str:
    traffic = shift.series.figure.traffic
    low, high = shift.interval
    return (
        f"{of_fabric(traffic)}: {of_traffic(traffic)}, has {shift.ratio:.2f} "
        f"({low:.2f} to {high:.2f}) of its speed"
    )


def _of_change(change: EnvironmentChange) -> str:
    name = f"label {change.key}" if change.is_label else change.key
    return f"{name}: {change.before}, then {change.after}"


def _of_stoppage(stoppage: Stoppage) -> str:
    match stoppage:
        case NothingMeasured():
            runs = counted(stoppage.runs, "run")
            return f"Nothing is measured: {runs} in a row, such as {stoppage.latest_damage}"
        case FailingTest():
            return f"{stoppage.test} fails"
        case MachineReplaced():
            machine, replacement = of_machine(stoppage.machine), of_machine(stoppage.replacement)
            return f"Nothing is measured on {machine}; that run is on {replacement}"
        case NoLongerMeasured():
            return f"{of_fabric(stoppage.traffic)}: {of_traffic(stoppage.traffic)}, is not measured"


def _of_doubt(doubt: Doubt) -> str:
    if isinstance(doubt, UnusuallySlow):
        where = f"{of_fabric(doubt.traffic)}, {of_traffic(doubt.traffic)}"
        return (
            f"{doubt.run.name} is unusually slow, down to {doubt.ratio:.2f} on {where}. "
            "It takes two or three such runs to make a step"
        )
    there_are = "there is 1" if doubt.longest == 1 else f"there are {doubt.longest}"
    reason = f"too few runs to judge: it takes {LEAST_RUNS} like the latest, and {there_are}"
    return f"{reason}; {doubt.damage}" if doubt.damage else reason
