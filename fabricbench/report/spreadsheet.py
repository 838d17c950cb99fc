"""Measurements as CSV: one row for each, of each run."""

import csv
import io
from collections.abc import Iterable

from fabricbench.model.results import Measurement, Results
from fabricbench.report.tables import deviation

_FIELDS = (
    *("machine", "site", "test", "fabric", "metric", "form", "direction", "streams", "offered"),
    *("unit", "value"),
)
_VERSIONS = ("kernel", "ovs", "tune")


def render(runs: Iterable[Results]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(["started", *_VERSIONS, *_FIELDS, "deviation", "instances", "ip", "stage"])
    for results in runs:
        for measurement in results.measurements:
            writer.writerow(_row(measurement, results))
    return output.getvalue()


def _row(measurement: Measurement, results: Results) -> list[object]:
    environment = results.machines.get(measurement.machine, results.environment)
    facts = environment.get(measurement.site, {})
    cells = [
        results.started,
        *(facts.get(key) for key in _VERSIONS),
        *(getattr(measurement, field) for field in _FIELDS),
        deviation(measurement),
        len(measurement.samples),
        measurement.ip,
        measurement.stage,
    ]
    return [_without_formula(cell) for cell in cells]


def _without_formula(cell: object) -> object:
    """Mark text that begins like a formula as text. A spreadsheet would run it, quoted or not."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
