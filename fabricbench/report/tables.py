"""Every check and measurement of a run, as tables of plain text."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fabricbench.formatting import number, percent, with_unit
from fabricbench.model.results import Check, Measurement, RankedRow, Ranking, Results
from fabricbench.model.workloads import SENDER_BOUND
from fabricbench.registry.catalog import WORKLOAD_OF_METRIC
from fabricbench.report import sides, wording
from fabricbench.stats.sequential import Verdict

CPU = "CPU: sender, receiver, switch"
SINGLE_CORE = "Most checks run on a single core, so their rates are below the fabric's full speed."
_CORRECTED = "A change from stored runs is corrected for the CPU's own speed, where that is known."
_RANKING = "Each figure is beside the first candidate's: + is faster, and `same` is a tie."
_CHANGE_COLUMNS = ("Change", "Interval", "Allowed")
_FIGURE_COLUMNS = ("Measured", "Interval", "Must be")


@dataclass(frozen=True)
class Table:
    """Text in rows and columns, for the terminal, Markdown or the page."""

    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footnotes: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    """The verdicts of the first rows, by which the page colours them."""


def of_checks(results: Results) -> list[Table]:
    """Return a table for each kind of check that the run has, and one for each ranking."""

    def table(
        title: str, value_columns: tuple[str, ...], details: str, checks: Sequence[Check]
    ) -> Table:
        columns = ("Fabric", "Check", *value_columns, "Verdict", "Method", CPU, "Published")
        rows = [_row_of_check(check, results) for check in checks]
        verdicts = tuple(check.verdict for check in checks)
        return Table(title, (*columns, details, "Machine"), rows, footnotes(checks), verdicts)

    changes = [check for check in results.checks if check.is_change]
    changes.sort(key=lambda check: (check.verdict, check.value))
    exact = [check for check in results.checks if check.is_exact]
    floors = [check for check in results.checks if check.kind == "floor"]
    ratios = [check for check in results.checks if check.kind == "ratio"]
    return _with_rows(
        table("Every change", _CHANGE_COLUMNS, "New against old", changes),
        table("Every exact check", _CHANGE_COLUMNS, "New against old", exact),
        table("Every figure", _FIGURE_COLUMNS, "Details", floors),
        table("Every ratio", _FIGURE_COLUMNS, "Details", ratios),
        *map(_ranking, results.rankings),
    )


def of_measurements(results: Results) -> list[Table]:
    """Return the tables of what was measured, and of what each fabric was seen to hold."""
    return [*of_unjudged(results), *_with_rows(_inventories(results))]


def of_unjudged(results: Results) -> list[Table]:
    """Return the tables of sweeps and of means, which show no verdict."""
    return _with_rows(_sweeps(results), _means(results))


def footnotes(figures: Sequence[Check | Measurement | RankedRow]) -> tuple[str, ...]:
    """Return what a reader must know to read a table of these figures."""
    notes = []
    if any(figure.form == "quiet" for figure in figures):
        notes.append(SINGLE_CORE)
    if any(isinstance(figure, Check) and figure.kind == "baseline" for figure in figures):
        notes.append(_CORRECTED)
    return tuple(notes)


def without_empty_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.columns)) if any(row[index] for row in table.rows)]
    columns = tuple(table.columns[index] for index in kept)
    rows = [tuple(row[index] for index in kept) for row in table.rows]
    return replace(table, columns=columns, rows=rows)


def cpu(check: Check, results: Results) -> str:
    """Return the CPU use of the sender, the receiver and the switch during a check's traffic."""
    measurements = measurements_behind(check, results)
    counts = measurements[0].counts if measurements else {}
    keys = ("cpu_sender", "cpu_receiver", "cpu_switch")
    return ", ".join(f"{counts[key]:.0%}" for key in keys if key in counts)


def gap(row: RankedRow, candidate: str) -> str:
    """Word a candidate's cell in a ranking: the first one's figure, or the gap to that."""
    if candidate == row.base:
        return with_unit(row.value, row.unit)
    if candidate not in row.gaps:
        return "dead"
    to_base = row.gaps[candidate]
    if to_base.difference in ("faster", "slower"):
        return f"{percent(abs(to_base.ratio - 1))} {to_base.difference}"
    return f"{to_base.difference} ({to_base.ratio - 1:+.1%})"


def measurements_behind(check: Check, results: Results) -> list[Measurement]:
    """Return what was measured in the same way as a check, with its own metric first."""
    wanted = check.test, check.form, check.direction
    measurements = [
        measurement
        for measurement in results.measurements
        if (measurement.test, measurement.form, measurement.direction) == wanted
        and check.fabric in ("", measurement.fabric)
    ]
    return sorted(measurements, key=lambda measurement: measurement.metric != check.metric)


def sweep_points(results: Results) -> Iterator[tuple[Measurement, Measurement]]:
    """Yield what was sent and what was received, for each offered rate that no check judged."""
    judged = {check.test for check in results.checks}
    points = [point for point in results.measurements if point.offered and point.test not in judged]
    sent = {(point.test, point.offered): point for point in points if point.metric == "udp_sent"}
    for point in points:
        if point.metric == "udp_received" and (point.test, point.offered) in sent:
            yield sent[point.test, point.offered], point


def is_sender_bound(measurement: Measurement) -> bool:
    """Tell whether the sender, and not the fabric, set the rate in most repeats."""
    return measurement.counts.get(SENDER_BOUND, 0) >= 0.5


def deviation(measurement: Measurement) -> float | None:
    """Return the samples' standard deviation, or None if there is only one."""
    return statistics.stdev(measurement.samples) if len(measurement.samples) > 1 else None


def _row_of_check(check: Check, results: Results) -> tuple[str, ...]:
    is_floor = check.kind == "floor"
    details = list(_other_figures(check, results)) if is_floor else []
    if check.detail:
        details.append(check.detail)
    return (
        check.subject,
        wording.of_check(check),
        wording.value(check),
        wording.interval(check),
        wording.limit(check),
        wording.verdict(check),
        wording.basis(check),
        cpu(check, results) if is_floor else "",
        number(check.published) if check.published else "",
        "; ".join(details),
        check.machine,
    )


def _other_figures(check: Check, results: Results) -> Iterator[str]:
    """Yield what else the traffic of a minimum showed, such as its loss."""
    measurements = measurements_behind(check, results)
    counts = measurements[0].counts if measurements else {}
    # Only in a test of one check do all of those measurements come from its workload.
    if sum(other.test == check.test for other in results.checks) == 1:
        for measurement in measurements[1:]:
            yield f"{measurement.metric} {with_unit(measurement.value, measurement.unit)}"
    if "loss" in counts:
        yield f"{counts['loss']:.1%} lost"
    if _is_bulk_at_full_speed(check.metric) and "retransmits" in counts:
        yield f"{counts['retransmits']:.0f} retransmits"
    if "rtt_us" in counts:
        yield f"round trip {counts['rtt_us']:.0f} µs"


def _is_bulk_at_full_speed(metric: str) -> bool:
    """Tell whether a metric is the rate of bulk TCP that a standard tool can measure."""
    workload = WORKLOAD_OF_METRIC.get(metric)
    if not workload or not workload.traffic:
        return False
    return workload.traffic.kind == "bulk" and "peak" in workload.forms


def _ranking(ranking: Ranking) -> Table:
    ranked = [standing for standing in ranking.standings if standing.place]
    rows = []
    for row in ranking.rows:
        gaps = [gap(row, standing.candidate) for standing in ranked]
        rows.append((row.traffic, *gaps, str(row.instances)))
    where = f"{ranking.fabric}, on {ranking.machine}" if ranking.machine else ranking.fabric
    candidates = [f"{standing.place}. {standing.candidate}" for standing in ranked]
    columns = ("Check", *candidates, "Repeats")
    return Table(f"Ranking on {where}", columns, rows, (_RANKING, *footnotes(ranking.rows)))


def _sweeps(results: Results) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            sent.fabric,
            with_unit(sent.offered or 0, sent.unit),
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
    side_names = sides.names(results)
    # Tests share samples, so the same figure may have been stored several times.
    latest = {
        (measurement.site, measurement.fabric, measurement.key): measurement
        for measurement in results.measurements
        if not measurement.offered
    }
    rows: list[tuple[str, ...]] = [
        (
            wording.of_fabric(measurement),
            wording.of_measurement(measurement),
            wording.FORMS.get(measurement.form, ""),
            f"{_with_deviation(measurement)} {measurement.unit}",
            str(len(measurement.samples)),
            side_names.get(measurement.site, measurement.site),
            measurement.machine,
        )
        for measurement in latest.values()
    ]
    columns = ("Fabric", "Traffic", "Method", "Mean (s.d.)", "Repeats", "Side", "Machine")
    return Table("Measurements", columns, rows, footnotes(results.measurements))


def _inventories(results: Results) -> Table:
    inventories = {
        measurement.fabric: measurement.inventory
        for measurement in results.measurements
        if measurement.inventory
    }
    things = list(dict.fromkeys(thing for counts in inventories.values() for thing in counts))
    rows = []
    for fabric, counts in inventories.items():
        rows.append((fabric, *(str(counts.get(thing, "")) for thing in things)))
    return Table("What was really there", ("Fabric", *things), rows)


def _with_deviation(measurement: Measurement) -> str:
    spread = deviation(measurement)
    mean = number(measurement.value)
    return mean if spread is None else f"{mean} ({number(spread)})"


def _with_rows(*tables: Table) -> list[Table]:
    """Drop the tables that have no row, and the empty columns of the others."""
    return [without_empty_columns(table) for table in tables if table.rows]
