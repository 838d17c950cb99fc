"""Turn the typed record of a run into the results that are stored and drawn.

This fills every field of `results.json` that holds sentences. What a fleet's worker has already
worded has no typed values left, and keeps its words.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import assert_never

from fabricbench.formatting import duration, number, percent, with_unit
from fabricbench.model import details
from fabricbench.model.details import Detail, Remedy
from fabricbench.model.notes import RootNeeded
from fabricbench.model.record import RunRecord
from fabricbench.model.results import (
    Check,
    Diagnosis,
    Gap,
    LoadMetric,
    Neighbours,
    Ranking,
    Results,
    Series,
)
from fabricbench.report import causes, coverage, notes, reachability, walks, wording

_MOST_NAMED_GAPS = 3
_DAEMON_SERIES = {"daemon_cpu": "daemons' CPU", "daemon_memory": "daemons' memory"}


def worded(record: RunRecord) -> Results:
    """Return the results so far, with their sentences. The record is left as it is."""
    results = Results(**{entry.name: getattr(record, entry.name) for entry in fields(Results)})
    results.diagnoses = [*record.diagnoses, *map(causes.diagnosis_of, record.explanations)]
    results.checks = [
        _with_diagnosis(_worded_check(check, record), results.diagnoses) for check in record.checks
    ]
    results.coverage = [coverage.worded(entry) for entry in record.coverage]
    results.rankings = [_worded_ranking(ranking) for ranking in record.rankings]
    results.soaks = [
        replace(soak, series=[_worded_series(series) for series in soak.series])
        for soak in record.soaks
    ]
    _add_notes(record, results)
    return results


def failure_message(record: RunRecord, checks: Sequence[Check], datapath: str | None) -> str:
    """Return the message of a test in which these recorded checks failed or stayed open.

    A diagnosis is not part of it, since the run's summary has that.
    """
    lines: list[str] = []
    has_trace = False
    for recorded in checks:
        check = _worded_check(recorded, record)
        sentence, *trace = wording.sentence(check).splitlines()
        if check.verdict == "inconclusive":
            sentence = wording.INCONCLUSIVE + sentence
        lines.append(f"{sentence}; {datapath} datapath" if datapath else sentence)
        if trace and not has_trace:  # one is enough
            lines += [f"    {line}" for line in trace]
            has_trace = True
        lines += [f"    {reason}" for reason in check.reasons if f"    {reason}" not in lines]
        if check.advice:
            lines.append(f"    {check.advice}")
    return "\n".join(lines)


def _add_notes(record: RunRecord, results: Results) -> None:
    objections = [
        notes.of_objection(objection, record.is_comparison) for objection in record.typed_objections
    ]
    all_notes = [*record.notes, *map(notes.of_note, record.typed_notes), *objections]
    routine = [notes.of_note(note) for note in record.typed_notes if notes.is_routine(note)]
    results.notes = list(dict.fromkeys(all_notes))
    results.objections = list(dict.fromkeys([*record.objections, *objections]))
    results.routine_notes = [*record.routine_notes, *routine]
    for note in record.typed_notes:
        if isinstance(note, RootNeeded):
            results.root_command = list(note.command)


def _with_diagnosis(check: Check, diagnoses: Sequence[Diagnosis]) -> Check:
    """Give a failed check of --against the lines of its test's diagnosis as its reasons."""
    if check.kind == "against" and check.verdict == "fail":
        for diagnosis in diagnoses:
            if (diagnosis.test, diagnosis.fabric) == (check.test, check.subject):
                return replace(check, reasons=diagnosis.lines)
    return check


def _worded_check(check: Check, record: RunRecord) -> Check:
    if check.position in record.baseline_reasons:
        reasons = record.baseline_reasons[check.position]
        check = replace(check, reasons=[causes.of_reason(why, old="baseline") for why in reasons])
    if check.agreement:
        check = replace(check, detail=wording.differing_items(check.agreement))
    if check.walked:
        check = replace(check, detail="; ".join(map(walks.sentence, check.walked.findings)))
    if check.reached and not check.reached.holds:
        check = replace(check, detail=reachability.faults(check.reached))
    if check.details:
        parts = [_of_detail(detail, check) for detail in check.details]
        check = replace(check, detail="; ".join(parts), has_caveats=len(parts) > 1)
    if check.remedy:
        check = replace(check, advice=_of_remedy(check.remedy))
    if check.pooled_ways:
        pooled = [
            wording.traffic(check.metric, check.form, way.direction, way.ip, check.stage)
            for way in check.pooled_ways
        ]
        check = replace(check, pooled=pooled)
    return check


def _of_detail(detail: Detail, check: Check) -> str:
    match detail:
        case details.BothFigures(top, bottom, unit):
            return f"{number(top)} against {number(bottom)} {unit}"
        case details.StoredFigures(new, stored, unit, core_speed_change):
            text = f"{number(new)} against {', '.join(map(number, stored))} {unit}"
            if core_speed_change is None:
                return text
            return f"{text}, corrected for a core speed of {core_speed_change:+.0%}"
        case details.AsSpeed():
            return "as a speed"
        case details.Silence(seconds=seconds):
            return f"after {duration(seconds)} of silence"
        case details.ConnectionsHeld(count):
            return f"{count:,.0f} connections held"
        case details.HeldBackByMaxRate(side):
            return f"--max-rate held back {side}"
        case details.SenderAtItsLimit(fabric):
            return f"on {fabric} the sender could go no faster"
        case details.ScaledMinimum():
            return _of_scaled_minimum(detail, check.metric)
        case details.Death(symptom):
            return symptom
        case _:
            assert_never(detail)


def _of_scaled_minimum(minimum: details.ScaledMinimum, metric: str) -> str:
    rate = with_unit(minimum.veth_rate, minimum.unit)
    if metric != "tcp":
        rate += " of tcp"
    if minimum.share is None:
        return f"the minimum is the least for any machine, as a bare veth pair gave only {rate}"
    return f"the minimum is {number(minimum.share)} times a bare veth pair's {rate}"


def _of_remedy(remedy: Remedy) -> str:
    if remedy.kind == "more_baselines":
        return "more time would not help: store more baselines, or compare with --against"
    if remedy.kind == "none":
        return "its value is so close to the limit that more time may never decide it"
    if remedy.budget_minutes:
        option = f"--budget={remedy.budget_minutes}m"
    else:
        option = f"--precision={remedy.precision_percent:g}%"
    time = duration(remedy.further_seconds)
    return f"about {time} more would probably {remedy.likely_verdict} it ({option})"


def _worded_series(series: Series) -> Series:
    if series.figure is None:
        return series
    if isinstance(series.figure, LoadMetric):
        return replace(series, name=wording.of_load(series.figure.load, series.figure.metric))
    return replace(series, name=_DAEMON_SERIES[series.figure])


def _worded_ranking(ranking: Ranking) -> Ranking:
    rows = [
        replace(row, traffic=wording.traffic(row.metric, row.form, row.direction, row.ip))
        for row in ranking.rows
    ]
    return replace(ranking, rows=rows, findings=ranking.findings or _findings(ranking))


def _findings(ranking: Ranking) -> list[str]:
    findings = [_of_neighbours(neighbours) for neighbours in ranking.neighbours]
    for standing in ranking.standings:
        if standing.place is None:
            findings.append(f"{standing.candidate} broke, and is not ranked.")
    if ranking.uncarried:
        names = (wording.of_load(load, load.workload) for load in ranking.uncarried)
        findings.append(f"No candidate carries {'; '.join(names)}.")
    return findings


def _of_neighbours(neighbours: Neighbours) -> str:
    """Say on how many figures the lower candidate is slower and faster, and on which the most."""
    gaps = sorted(neighbours.gaps.items(), key=lambda entry: entry[1].ratio)
    parts = []
    for difference, largest_first in (("slower", gaps), ("faster", gaps[::-1])):
        named = [
            f"{wording.of_load(figure.load, figure.metric)} ({_size_of(gap)})"
            for figure, gap in largest_first
            if gap.difference == difference
        ]
        if named:
            largest = "; ".join(named[:_MOST_NAMED_GAPS])
            parts.append(f"{difference} on {len(named)} of {len(gaps)}, most on {largest}")
    if parts:
        text = f"Beside {neighbours.upper}, {neighbours.lower} is {'. It is '.join(parts)}."
    else:
        text = f"{neighbours.upper} and {neighbours.lower} tie: no difference is real."
    undecided = sum(gap.difference == "undecided" for _, gap in gaps)
    return f"{text} {undecided} of {len(gaps)} are undecided." if undecided else text


def _size_of(gap: Gap) -> str:
    if gap.ratio == 0:
        return "dead"
    if gap.ratio == math.inf:
        return "dead on the other"
    return f"by {percent(abs(gap.ratio - 1))}"
