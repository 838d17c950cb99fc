"""Measurements as CSV: one row for each, of each run."""

import csv
import io
from collections.abc import Iterable

from fabricbench.model.results import Results
from fabricbench.report.tables import deviation

_FIELDS = (
    *("machine", "site", "test", "fabric", "metric", "form", "direction", "streams", "offered"),
    *("unit", "value"),
)
_VERSIONS = ("kernel", "ovs", "tune")


def render(runs: Iterable[Results]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["started", *_VERSIONS, *_FIELDS, "deviation", "instances", "ip", "stage"])
    for results in runs:
        for each in results.measurements:
            site = results.machines.get(each.machine, results.environment).get(each.site, {})
            row = [results.started, *map(site.get, _VERSIONS), *(getattr(each, k) for k in _FIELDS)]
            writer.writerow(
                [*map(_as_text, row), deviation(each), len(each.samples), each.ip, each.stage]
            )
    return out.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, quoted or not."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
