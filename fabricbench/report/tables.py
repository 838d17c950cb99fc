"""Every check and measurement of a run, as tables of plain text."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fabricbench.model.results import Check, Measurement, RankedRow, Ranking, Results
from fabricbench.model.workloads import SENDER_BOUND
from fabricbench.report import sides, wording

CPU = "CPU: sender, receiver, switch"
SINGLE_CORE = "Most checks run on a single core, so their rates are below the fabric's full speed."
_CORRECTED = "A change from stored runs is corrected for the CPU's own speed, where that is known."
_RANKING = "Each figure is beside the first candidate's: + is faster, and `same` is a tie."


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footnotes: tuple[str, ...] = ()


def of_checks(results: Results) -> list[Table]:
    def table(title: str, head: tuple[str, ...], checks: Sequence[Check]) -> Table:
        details = "New against old" if "Change" in head else "Details"
        columns = ("Fabric", "Check", *head, "Verdict", "Method", CPU, "Published", details)
        rows = [(*_row(each, results), each.machine) for each in checks]
        return Table(title, (*columns, "Machine"), rows, footnotes(checks))

    changes = [each for each in results.checks if each.is_change]
    changes.sort(key=lambda each: (each.verdict, each.value))
    floors, ratios = ([k for k in results.checks if k.kind == kind] for kind in ("floor", "ratio"))
    return _filled(
        table("Every change", ("Change", "Interval", "Allowed"), changes),
        table("Every figure", ("Measured", "Interval", "Must be"), floors),
        table("Every ratio", ("Measured", "Interval", "Must be"), ratios),
        *map(_ranking, results.rankings),
    )


def of_measurements(results: Results) -> list[Table]:
    return [*of_unjudged(results), *_filled(_inventories(results))]


def of_unjudged(results: Results) -> list[Table]:
    return _filled(_sweeps(results), _means(results))


def footnotes(figures: Sequence[Check | Measurement | RankedRow]) -> tuple[str, ...]:
    is_single = any(each.form == "quiet" for each in figures)
    is_stored = any(isinstance(each, Check) and each.kind == "baseline" for each in figures)
    return (*[SINGLE_CORE] * is_single, *[_CORRECTED] * is_stored)


def cpu(check: Check, results: Results) -> str:
    counts = next((each.counts for each in measurements_behind(check, results)), {})
    roles = (f"cpu_{role}" for role in ("sender", "receiver", "switch"))
    return ", ".join(f"{counts[role]:.0%}" for role in roles if role in counts)


def gap(row: RankedRow, candidate: str) -> str:
    if candidate == row.base:
        return wording.with_unit(row.value, row.unit)
    if not (own := row.gaps.get(candidate)):
        return "dead"
    if own.difference in ("faster", "slower"):
        return f"{wording.percent(abs(own.ratio - 1))} {own.difference}"
    return f"{own.difference} ({own.ratio - 1:+.1%})"


def measurements_behind(check: Check, results: Results) -> list[Measurement]:
    """The check's own metric comes first."""
    found = [
        each
        for each in results.measurements
        if (each.test, each.form, each.direction) == (check.test, check.form, check.direction)
        and check.fabric in ("", each.fabric)
    ]
    return sorted(found, key=lambda each: each.metric != check.metric)


def sweep_points(results: Results) -> Iterator[tuple[Measurement, Measurement]]:
    """What was sent and what was received, for each offered rate that no check judged."""
    judged = {check.test for check in results.checks}
    offered = [each for each in results.measurements if each.offered and each.test not in judged]
    sent = {(each.test, each.offered): each for each in offered if each.metric == "udp_sent"}
    for each in offered:
        if each.metric == "udp_received" and (each.test, each.offered) in sent:
            yield sent[each.test, each.offered], each


def is_sender_bound(measurement: Measurement) -> bool:
    return measurement.counts.get(SENDER_BOUND, 0) >= 0.5


def deviation(measurement: Measurement) -> float | None:
    return statistics.stdev(measurement.samples) if len(measurement.samples) > 1 else None


def _row(check: Check, results: Results) -> tuple[str, ...]:
    is_floor = check.kind == "floor"
    details = [*_beside(check, results), check.detail] if is_floor else [check.detail]
    return (
        check.subject,
        wording.of_check(check),
        wording.value(check),
        wording.interval(check),
        wording.limit(check),
        wording.verdict(check),
        wording.basis(check),
        cpu(check, results) if is_floor else "",
        wording.number(check.published) if check.published else "",
        "; ".join(filter(None, details)),
    )


def _ranking(ranking: Ranking) -> Table:
    ranked = [each for each in ranking.standings if each.place]
    rows = [
        (row.traffic, *(gap(row, each.candidate) for each in ranked), str(row.instances))
        for row in ranking.rows
    ]
    where = ", on ".join(filter(None, (ranking.fabric, ranking.machine)))
    columns = ("Check", *(f"{each.place}. {each.candidate}" for each in ranked), "Repeats")
    return Table(f"Ranking on {where}", columns, rows, (_RANKING, *footnotes(ranking.rows)))


def _beside(check: Check, results: Results) -> Iterator[str]:
    behind = measurements_behind(check, results)
    counts = behind[0].counts if behind else {}
    # A test of one metric has only that workload's figures behind it.
    if sum(each.test == check.test for each in results.checks) == 1:
        yield from (f"{k.metric} {wording.with_unit(k.value, k.unit)}" for k in behind[1:])
    if "loss" in counts:
        yield f"{counts['loss']:.1%} lost"
    if check.metric in ("tcp", "nuttcp") and "retransmits" in counts:
        yield f"{counts['retransmits']:.0f} retransmits"
    if "rtt_us" in counts:
        yield f"round trip {counts['rtt_us']:.0f} µs"


def _sweeps(results: Results) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            sent.fabric,
            wording.with_unit(sent.offered or 0, sent.unit),
            _with_deviation(sent),
            _with_deviation(received),
            f"{sent.counts.get('loss', 0):.1%}",
            "the sender fell short" if is_sender_bound(sent) else "",
            sent.machine,
        )
        for sent, received in sweep_points(results)
    ]
    columns = ("Fabric", "Offered", "Sent (s.d.)", "Received (s.d.)", "Lost", "Note", "Machine")
    return Table("Offered rates", columns, rows)


def _means(results: Results) -> Table:
    names = sides.names(results)
    # Tests share samples, so the same figure may have been stored several times.
    rows = {
        (
            each.fabric,
            each.metric,
            each.form,
            each.direction,
            each.streams,
            each.ip,
            each.stage,
            each.site,
            each.machine,
        ): (
            each.fabric + (f", {each.streams} streams" if each.streams > 1 else ""),
            wording.of_measurement(each),
            wording.FORMS.get(each.form, ""),
            f"{_with_deviation(each)} {each.unit}",
            str(len(each.samples)),
            names.get(each.site, each.site),
            each.machine,
        )
        for each in results.measurements
        if not each.offered
    }
    columns = ("Fabric", "Traffic", "Method", "Mean (s.d.)", "Repeats", "Side", "Machine")
    return Table("Measurements", columns, list(rows.values()), footnotes(results.measurements))


def _inventories(results: Results) -> Table:
    counted = {each.fabric: each.inventory for each in results.measurements if each.inventory}
    columns = list(dict.fromkeys(name for each in counted.values() for name in each))
    rows = [(name, *(str(own.get(k, "")) for k in columns)) for name, own in counted.items()]
    return Table("What was really there", ("Fabric", *columns), rows)


def _with_deviation(measurement: Measurement) -> str:
    spread = deviation(measurement)
    mean = wording.number(measurement.value)
    return mean if spread is None else f"{mean} ({wording.number(spread)})"


def _filled(*tables: Table) -> list[Table]:
    return [without_empty_columns(each) for each in tables if each.rows]


def without_empty_columns(table: Table) -> Table:
    kept = [n for n in range(len(table.columns)) if any(row[n] for row in table.rows)]
    columns, *rows = (tuple(row[n] for n in kept) for row in (table.columns, *table.rows))
    return replace(table, columns=columns, rows=rows)
