"""Find the steps and slides of every series, and join those that have one cause."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fabricbench.history import confirming
from fabricbench.model.history import Finding, History, Series, Shift, StoredRun
from fabricbench.report import wording
from fabricbench.stats.steps import LEAST_RUNS, changes


def find(history: History) -> None:
    judged = [each for each in history.series if len(each.runs) >= LEAST_RUNS]
    groups = defaultdict(list)
    for series in judged:
        for shift in _shifts(series, len(judged)):
            groups[series.figure.machine, shift.is_slide].append(shift)
    history.findings = [each for shifts in groups.values() for each in _joined(shifts)]
    history.findings = _with_slides_absorbed(history.findings)
    rank(history)
    _say_what_is_too_short(history, judged)


def rank(history: History) -> None:
    history.findings.sort(key=lambda each: (not each.is_in_effect, each.worst.ratio))


def _shifts(series: Series, how_many: int) -> Iterator[Shift]:
    for each in changes(np.array(series.speeds), series.drift, how_many):
        series.marks.append(each.first)
        before, first, last = (
            series.runs[number] for number in (each.first - 1, each.first, each.last)
        )
        low, high = map(math.exp, each.interval)
        yield Shift(series, before, first, last, math.exp(each.size), (low, high), each.lasts)


def _joined(shifts: list[Shift]) -> Iterator[Finding]:
    """Noise can place one series' step a run off. Slides that overlap are one."""
    while shifts:
        votes = Counter[StoredRun]()
        for each in shifts:
            votes[each.first] += round(abs(math.log(each.ratio)) / each.series.drift * 10)
        ((run, _),) = votes.most_common(1)
        lead = next(each for each in shifts if each.first is run)
        own = [each for each in shifts if _is_near(each, lead)]
        shifts = [each for each in shifts if each not in own]
        is_fall = any(each.ratio < 1 for each in own)
        own.sort(key=lambda each: each.ratio, reverse=not is_fall)
        changed, command = confirming.advise(lead, own[0])
        yield Finding(own, run, _around(lead), changed, command)


def _around(shift: Shift) -> list[StoredRun]:
    runs = shift.series.runs
    first, last = runs.index(shift.first), runs.index(shift.last)
    return runs[max(0, first - 1 - (last - first) // 2) : last + 2]


def _is_near(shift: Shift, lead: Shift) -> bool:
    span = _around(shift)
    return span[0].seconds <= lead.last.seconds and lead.first.seconds <= span[-1].seconds


def _with_slides_absorbed(findings: list[Finding]) -> list[Finding]:
    """In a noisy series, a slide can look like a step, and a step like a slide."""

    def are_one(slide: Finding, step: Finding) -> bool:
        a, b = slide.worst, step.worst
        is_alike = a.series.figure.machine == b.series.figure.machine and (a.ratio < 1) == (
            b.ratio < 1
        )
        is_elsewhere = {k.series for k in slide.shifts}.isdisjoint(k.series for k in step.shifts)
        return is_alike and is_elsewhere and a.first.seconds <= step.run.seconds <= a.last.seconds

    kept = list(findings)
    for slide in (each for each in findings if each.worst.is_slide):
        steps = [k for k in kept if not k.worst.is_slide and are_one(slide, k)]
        largest = max(steps, key=lambda each: len(each.shifts), default=None)
        if largest and len(largest.shifts) >= len(slide.shifts):
            largest.shifts += slide.shifts
            kept.remove(slide)
        else:
            slide.shifts += [shift for each in steps for shift in each.shifts]
            kept = [each for each in kept if each not in steps]
    return kept


def _say_what_is_too_short(history: History, judged: Sequence[Series]) -> None:
    latest = history.runs[-1:]
    if not any(each.runs[-1] in latest for each in judged):
        most = max((len(k.runs) for k in history.series if k.runs[-1] in latest), default=0)
        history.unjudged = (
            f"too few runs to judge: it takes {LEAST_RUNS} like the latest, and there "
            f"{'is' if most == 1 else 'are'} {most}"
        )
    elif short := len(history.series) - len(judged):
        history.notes.append(
            f"Not judged, with fewer than {wording.counted(LEAST_RUNS, 'run')}: {short} of "
            f"{len(history.series)} series."
        )
