"""One screen about a run. The terminal, `summary.md` and the report all start from it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fabricbench.model.results import Ranking, Results
from fabricbench.report import content, coverage, sides, tables, wording
from fabricbench.report.rows import Row, rows_of
from fabricbench.report.tables import Table
from fabricbench.report.verdict import Verdict, gist, verdict_of

_MOST_ROWS = 17  # the main job's
_MOST_RANKED = 4  # columns of figures
_OUTCOMES = {
    "failed": "fail",
    "undecided": "inconclusive",
    "worse": "allowed",
    "better": "improved",
    "unchanged": "pass",
}
_ROUTINE = re.compile(r"Deselected .*: (.* )?--?\w|Kernel modules loaded")  # as the options have it


@dataclass(frozen=True)
class Summary:
    compared: str
    table: Table
    """What stands out, the gravest first. It may have no row."""
    rest: str
    """The checks that have no row, counted."""
    notes: list[str]
    legends: list[str]
    verdict: Verdict


def summarize(results: Results) -> Summary:
    rows = rows_of(results.checks)
    verdict = verdict_of(results, rows)
    shown, rest = [each for each in rows if each.stands_out], ""
    if results.rankings:
        table = _standings(results.rankings)
    elif any(each.is_change for each in results.checks):
        table, rest = _changes(shown), _counted(rows)
    else:
        shown = rows if len(rows) <= _MOST_ROWS else _without_ratios_that_hold(rows)
        table = _figures(shown, results) if len(shown) <= _MOST_ROWS else _spans(shown, results)
    legends = content.legends(results, {each.worst.fabric for each in shown[:_MOST_ROWS]})
    if not (rows or results.rankings):
        table = next(iter(tables.of_unjudged(results)), table)
    notes = list(_notes(results, verdict))
    table = tables.without_empty_columns(table)
    return Summary(
        sides.compared(results), table, rest, notes, [*table.footnotes, *legends], verdict
    )


def _changes(rows: Sequence[Row]) -> Table:
    cells: list[tuple[str, ...]] = [
        (
            each.fabric,
            each.what,
            wording.value(each.worst),
            wording.limit(each.worst),
            wording.old_and_new(each.worst),
            _OUTCOMES[each.state],
        )
        for each in rows
    ]
    columns = ("Fabric", "Check", "Change", "Allowed", "Old → new", "Verdict")
    return Table("Changes", columns, cells, tables.footnotes([each.worst for each in rows]))


def _counted(rows: Sequence[Row]) -> str:
    counts = Counter(each.state for each in rows for _ in each.checks)
    same, cut = (wording.counted(counts[k], "check") for k in ("unchanged", "unfinished"))
    fabrics = wording.counted(len({k.fabric for k in rows if k.state == "unchanged"}), "fabric")
    texts = {
        "unchanged": f"{same} on {fabrics} showed no change beyond what is allowed",
        "unfinished": f"the failure cut {cut} short",
    }
    text = "; ".join(text for state, text in texts.items() if state in counts)
    return f"{wording.capitalized(text)}." * bool(text)


def _without_ratios_that_hold(rows: Sequence[Row]) -> list[Row]:
    return [each for each in rows if each.stands_out or each.worst.kind == "floor"] or list(rows)


def _figures(rows: Sequence[Row], results: Results) -> Table:
    is_plain = not any(each.stands_out for each in rows)
    cells: list[tuple[str, ...]] = [
        (
            each.fabric,
            each.what,
            wording.value(each.worst),
            wording.limit(each.worst),
            tables.cpu(each.worst, results) * (is_plain and each.worst.kind == "floor"),
            "" if is_plain else each.worst.verdict,
        )
        for each in rows
    ]
    columns = ("Fabric", "Check", "Measured", "Must be", tables.CPU, "Verdict")
    return Table("Figures", columns, cells, tables.footnotes([each.worst for each in rows]))


def _spans(rows: Sequence[Row], results: Results) -> Table:
    """What did not pass, and then each experiment's range."""
    experiments, alike = {k.test: k.experiment for k in results.tests}, defaultdict(list)
    for check in (k for each in rows if not each.stands_out for k in each.checks):
        alike[experiments.get(check.test, ""), check.metric, check.unit or "times"].append(check)
    table = _figures([each for each in rows if each.stands_out], results)
    for (experiment, metric, unit), own in alike.items():
        ends = (wording.number(end(each.value for each in own)) for end in (min, max))
        span = f"{' to '.join(dict.fromkeys(ends))} {unit}"
        fabrics = f"{len({each.subject for each in own})} of {experiment}"
        verdict = "pass" if all(each.verdict == "pass" for each in own) else "open"
        table.rows.append((fabrics, metric, span, "", "", verdict))
    return table


def _standings(rankings: Sequence[Ranking]) -> Table:
    """The main workloads come first."""
    names = dict.fromkeys(k.traffic for each in rankings for k in each.rows if "," not in k.traffic)
    main = sorted(names, key=lambda each: " " in each or "_" in each)[:_MOST_RANKED]
    cells = [
        (
            each.fabric * (len(rankings) > 1),
            str(standing.place or "broke"),
            standing.candidate,
            *(tables.gap(own[k], standing.candidate) if k in own else "" for k in main),
        )
        for each in rankings
        for own in [{row.traffic: row for row in each.rows}]
        for standing in each.standings
    ]
    footnotes = tables.footnotes([row for each in rankings for row in each.rows])
    return Table("Ranking", ("Fabric", "Place", "Candidate", *main), cells, footnotes)


def _notes(results: Results, verdict: Verdict) -> Iterator[str]:
    """The most needed first."""
    for each in content.troubles(results):
        told = "inconclusive" if each.outcome == "inconclusive" else "fail"
        with_rows = {k.test for k in results.checks if k.verdict == told}
        has_rows = each.outcome != "error" and with_rows.issuperset(each.tests)
        if each.message != verdict.message and not has_rows:
            first, rest = gist(each.message)
            text = " ".join(f"{each.where}{first} {' '.join(rest[-1:])}".split())
            yield f"{each.outcome.capitalize()}, {wording.counted(len(each.tests), 'test')}: {text}"
    if verdict.word != "FAIL" and (untested := coverage.untested(results)):
        yield untested
    for note in content.notes(results):
        if note not in verdict.sentence and not _ROUTINE.match(note):
            yield note
