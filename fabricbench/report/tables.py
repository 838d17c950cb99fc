"""The report's tables, as plain text."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fabricbench.model.results import SUBJECT, Check, Measurement, RankedRow, Ranking, Results
from fabricbench.model.workloads import SENDER_BOUND
from fabricbench.report import content, footnotes, wording

_JUDGED = ("Interval", "Limit", "Verdict", "Form, samples, spread")


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footnotes: tuple[str, ...] = ()


def of_checks(results: Results) -> list[Table]:
    def table(
        title: str, columns: tuple[str, ...], rows: list[tuple[Check, tuple[str, ...]]]
    ) -> Table:
        whole = [(*_row(check), *more, check.machine) for check, more in rows]
        notes = footnotes.of_checks([check for check, _ in rows], results)
        return _without_empty_columns(Table(title, (*columns, "Machine"), whole, notes))

    floors, ratios = ([c for c in results.checks if c.kind == kind] for kind in ("floor", "ratio"))
    found = [
        table(
            "Changes (below 1 is worse)",
            ("Fabric", "Traffic", "Ratio", *_JUDGED, "Figures"),
            [(k, (_figures(k),)) for k in content.changes(results.checks)],
        ),
        table(
            "Peak rates" if all(each.form == "peak" for each in floors) else "Floors",
            ("Fabric", "Traffic", "Value", *_JUDGED, "Cores: send, receive, switch", "Also"),
            [(check, _peak_cells(check, results)) for check in floors],
        ),
        table(
            "Paired ratios",
            ("Fabrics", "Traffic", "Ratio", *_JUDGED, "Published", "Figures"),
            [(c, (wording.number(c.published) if c.published else "", c.detail)) for c in ratios],
        ),
    ]
    return [each for each in (*found, *map(_ranking, results.rankings)) if each.rows]


def of_measurements(results: Results) -> list[Table]:
    return _filled(_aged(results), _sweeps(results), _spreads(results), _inventories(results))


def of_unjudged(results: Results) -> list[Table]:
    """Figures that are a run's point, though no check holds them."""
    is_survey = "between" in results.environment.get(SUBJECT, {}) and not content.changes(
        results.checks
    )
    return _filled(_sweeps(results), *([_spreads(results)] if is_survey else []))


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


def _row(check: Check) -> tuple[str, ...]:
    return (
        check.subject,
        wording.of_check(check),
        wording.with_unit(check.value, check.unit),
        wording.interval(check),
        wording.limit(check),
        wording.verdict(check),
        wording.basis(check),
    )


def _ranking(ranking: Ranking) -> Table:
    ranked = [each for each in ranking.standings if each.place]
    rows = [
        (
            row.traffic,
            *(_gap(row, each.candidate) for each in ranked),
            f"{row.form}, {wording.counted(row.instances, 'build')}",
        )
        for row in ranking.rows
    ]
    where = ", on ".join(filter(None, (ranking.fabric, ranking.machine)))
    return Table(
        f"Ranking on {where} (below 1 is worse)",
        ("Traffic", *(f"{each.place}. {each.candidate}" for each in ranked), "Form, samples"),
        rows,
        footnotes.of_ranking(ranking),
    )


def _gap(row: RankedRow, candidate: str) -> str:
    if candidate == row.base:
        return wording.with_unit(row.value, row.unit)
    gap = row.gaps.get(candidate)
    return f"{gap.ratio:.2f} {gap.difference}".removesuffix(" same") if gap else "dead"


def _figures(check: Check) -> str:
    return "dead on the subject" if check.is_dead else check.detail


def _aged(results: Results) -> Table:
    checks = [each for each in results.checks if each.stage == "aged"]
    return Table(
        "After sustained traffic",
        ("Fabric", "Traffic", "Ratio", *_JUDGED, "Figures"),
        [(*_row(each), _figures(each)) for each in checks],
        footnotes.of_checks(checks, results),
    )


def _peak_cells(check: Check, results: Results) -> tuple[str, str]:
    behind = measurements_behind(check, results)
    counts = behind[0].counts if behind else {}
    roles = [f"cpu_{role}" for role in ("sender", "receiver", "switch")]
    cores = " ".join(f"{counts[role]:.2f}" for role in roles if role in counts)
    # A test of one metric has only that workload's figures behind it.
    is_alone = sum(each.test == check.test for each in results.checks) == 1
    beside = behind[1:] if is_alone else ()
    also = [f"{each.metric} {wording.with_unit(each.value, each.unit)}" for each in beside]
    if "loss" in counts:
        also.append(f"{counts['loss']:.1%} lost")
    if check.metric in ("tcp", "nuttcp") and "retransmits" in counts:
        also.append(f"{counts['retransmits']:.0f} retransmits")
    if "rtt_us" in counts:
        also.append(f"round trip {counts['rtt_us']:.0f} µs")
    return cores, ", ".join(filter(None, [*also, check.detail]))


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


def _spreads(results: Results) -> Table:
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
            each.form,
            f"{_with_deviation(each)} {each.unit}",
            str(len(each.samples)),
            each.site if len(results.environment) > 1 else "",
            each.machine,
        )
        for each in results.measurements
        if not each.offered
    }
    columns = ("Fabric", "Traffic", "Form", "Mean (s.d.)", "Builds", "Target", "Machine")
    notes = footnotes.of_measurements(results)
    return Table("Measurements", columns, list(rows.values()), notes)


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
    return [_without_empty_columns(each) for each in tables if each.rows]


def _without_empty_columns(table: Table) -> Table:
    kept = [n for n in range(len(table.columns)) if any(row[n] for row in table.rows)]
    columns, *rows = (tuple(row[n] for n in kept) for row in (table.columns, *table.rows))
    return replace(table, columns=columns, rows=rows)
