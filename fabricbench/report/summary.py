"""One screen about a run. The terminal, `summary.md` and the report all start from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fabricbench.formatting import capitalized, counted, number
from fabricbench.model.results import REFERENCE, SUBJECT, Check, RankedRow, Ranking, Results
from fabricbench.report import content, coverage, reachability, sides, tables, walks, wording
from fabricbench.report.rows import Row, State, rows_of
from fabricbench.report.tables import Table
from fabricbench.report.verdict import Conclusion, gist, verdict_of

_MOST_ROWS = 17  # as many as the default run has
_MOST_RANKED_COLUMNS = 4
_VERDICT_OF_STATE: dict[State, str] = {
    "failed": "fail",
    "undecided": "inconclusive",
    "worse": "allowed",
    "better": "improved",
    "unchanged": "pass",
}


@dataclass(frozen=True)
class Summary:
    """The parts of the screen, in the order in which the terminal shows them."""

    compared: str
    """What was run, and what it was compared with."""
    table: Table
    """What stands out, the gravest first. It may have no row."""
    legends: list[str]
    rest: str
    """The checks that have no row, counted."""
    notes: list[str]
    verdict: Conclusion


def summarize(results: Results) -> Summary:
    rows = rows_of(results.checks)
    verdict = verdict_of(results, rows)
    shown = [row for row in rows if row.stands_out]
    rest = ""
    if results.rankings:
        table = _standings(results.rankings)
    elif any(check.is_change or check.is_exact for check in results.checks):
        table, rest = changes(shown), _count_the_rest(rows)
    elif rows:
        shown = rows if len(rows) <= _MOST_ROWS else _without_ratios_that_hold(rows)
        table = _figures(shown, results) if len(shown) <= _MOST_ROWS else _spans(shown, results)
    else:
        unjudged = tables.of_unjudged(results)
        table = unjudged[0] if unjudged else _figures([], results)
    table = tables.without_empty_columns(table)
    legends = content.legends(results, {row.worst.fabric for row in shown[:_MOST_ROWS]})
    return Summary(
        compared=sides.compared(results),
        table=table,
        legends=[*table.footnotes, *legends],
        rest=rest,
        notes=list(_notes(results, verdict)),
        verdict=verdict,
    )


def changes(rows: Sequence[Row]) -> Table:
    """Return the table of rows that compare the new side with the old."""
    cells: list[tuple[str, ...]] = [
        (
            row.fabric,
            row.what,
            wording.value(row.worst),
            wording.limit(row.worst),
            wording.old_and_new(row.worst),
            _VERDICT_OF_STATE[row.state],
        )
        for row in rows
    ]
    columns = ("Fabric", "Check", "Change", "Allowed", "Old → new", "Verdict")
    return _table("Changes", columns, cells, rows)


def _table(
    title: str, columns: tuple[str, ...], cells: list[tuple[str, ...]], rows: Sequence[Row]
) -> Table:
    """Return a table of these rows' cells, with their footnotes and verdicts."""
    checks = [row.worst for row in rows]
    verdicts = tuple(check.verdict for check in checks)
    return Table(title, columns, cells, tables.footnotes(checks), verdicts)


def _count_the_rest(rows: Sequence[Row]) -> str:
    """Count the checks that showed no change, and those that a failure cut short."""
    counts = Counter[State]()
    for row in rows:
        counts[row.state] += len(row.checks)
    parts = []
    if counts["unchanged"]:
        checks = counted(counts["unchanged"], "check")
        fabrics = counted(len({row.fabric for row in rows if row.state == "unchanged"}), "fabric")
        parts.append(f"{checks} on {fabrics} showed no change beyond what is allowed")
    if counts["unfinished"]:
        parts.append(
            f"{counted(counts['unfinished'], 'check')} did not finish, since one had failed"
        )
    return f"{capitalized('; '.join(parts))}." if parts else ""


def _without_ratios_that_hold(rows: Sequence[Row]) -> list[Row]:
    """Keep the minimums and what stands out, unless that would leave nothing."""
    return [row for row in rows if row.stands_out or row.worst.kind == "floor"] or list(rows)


def _figures(rows: Sequence[Row], results: Results) -> Table:
    """Return the table of minimums and ratios. If all hold, CPU use replaces the verdicts."""
    all_hold = not any(row.stands_out for row in rows)
    cells: list[tuple[str, ...]] = []
    for row in rows:
        check = row.worst
        cpu = tables.cpu(check, results) if all_hold and check.kind == "floor" else ""
        verdict = "" if all_hold else check.verdict
        cells.append(
            (row.fabric, row.what, wording.value(check), wording.limit(check), cpu, verdict)
        )
    columns = ("Fabric", "Check", "Measured", "Must be", tables.CPU, "Verdict")
    return _table("Figures", columns, cells, rows)


def _spans(rows: Sequence[Row], results: Results) -> Table:
    """Return a table of what did not pass, and then of each experiment's range of figures."""
    experiments = {ending.test: ending.experiment for ending in results.tests}
    groups: dict[tuple[str, str, str], list[Check]] = defaultdict(list)
    for row in rows:
        if not row.stands_out:
            for check in row.checks:
                experiment = experiments.get(check.test, "")
                groups[experiment, check.metric, check.unit or "times"].append(check)

    table = _figures([row for row in rows if row.stands_out], results)
    for (experiment, metric, unit), checks in groups.items():
        values = [check.value for check in checks]
        least, most = number(min(values)), number(max(values))
        span = f"{least} {unit}" if least == most else f"{least} to {most} {unit}"
        fabrics = f"{len({check.subject for check in checks})} of {experiment}"
        verdict = "pass" if all(check.verdict == "pass" for check in checks) else "open"
        table.rows.append((fabrics, metric, span, "", "", verdict))
    return table


def _standings(rankings: Sequence[Ranking]) -> Table:
    """Return a table of the candidates in their order, with their figures on the main workloads."""
    all_rows = [row for ranking in rankings for row in ranking.rows]
    forward_rows = sorted((row for row in all_rows if row.direction == "forward"), key=_is_variant)
    columns = list(dict.fromkeys(row.traffic for row in forward_rows))[:_MOST_RANKED_COLUMNS]
    cells: list[tuple[str, ...]] = []
    for ranking in rankings:
        fabric = ranking.fabric if len(rankings) > 1 else ""
        rows = {row.traffic: row for row in ranking.rows}
        for standing in ranking.standings:
            candidate = standing.candidate
            gaps = [tables.gap(rows[name], candidate) if name in rows else "" for name in columns]
            cells.append((fabric, str(standing.place or "broke"), candidate, *gaps))
    footnotes = tables.footnotes(all_rows)
    return Table("Ranking", ("Fabric", "Place", "Candidate", *columns), cells, footnotes)


def _is_variant(row: RankedRow) -> bool:
    """Tell whether a row is a variant of a main workload, as `udp_gso` and IPv6 are of `udp`."""
    return "_" in row.metric or row.ip == 6 or row.form == "unconstrained"


def _notes(results: Results, verdict: Conclusion) -> Iterator[str]:
    """Yield what the table and the verdict do not say, the most needed first."""
    for trouble in content.troubles(results):
        if trouble.message != verdict.message and not _is_in_the_table(trouble, results):
            first_line, rest = gist(trouble.message)
            last_line = rest[-1] if rest else ""
            text = " ".join(f"{trouble.where}{first_line} {last_line}".split())
            yield f"{trouble.outcome.capitalize()}, {counted(len(trouble.tests), 'test')}: {text}"
    for check in results.checks:
        for listed in reachability.allowed_changes(check.reached) if check.reached else ():
            yield f"On {check.subject}, {listed}."
    if verdict.kind == "pass":
        yield from _cost_of_a_firewall(results)
    if verdict.kind != "fail":
        yield from filter(None, [coverage.untested(results), walks.untested(results)])
    for note in content.notes(results):
        # An objection may be the verdict's own sentence.
        if note not in verdict.sentence and note not in results.routine_notes:
            yield note


def _cost_of_a_firewall(results: Results) -> Iterator[str]:
    """Say what a firewall that passes costs, in the checks that have the tightest limit."""
    changes = [check for check in results.checks if check.is_change]
    new, old = (results.environment.get(side, {}) for side in (SUBJECT, REFERENCE))
    if not changes or all(new.get(kind) == old.get(kind) for kind in ("nftables", "iptables")):
        return
    tightest = max(check.limit for check in changes)
    worst_by_metric: dict[str, Check] = {}
    for check in sorted(changes, key=lambda check: check.value):
        if check.limit == tightest:
            worst_by_metric.setdefault(check.metric, check)
    costs = (f"{metric} {wording.value(check)}" for metric, check in worst_by_metric.items())
    yield f"The firewall's cost on its worst path: {', '.join(costs)}."


def _is_in_the_table(trouble: content.Trouble, results: Results) -> bool:
    """Tell whether each of these tests has a check that shows why it did not pass."""
    if trouble.outcome == "error":
        return False
    verdict = "inconclusive" if trouble.outcome == "inconclusive" else "fail"
    tests = {check.test for check in results.checks if check.verdict == verdict}
    return tests.issuperset(trouble.tests)
