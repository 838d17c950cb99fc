"""The closing table."""

from tabulate import tabulate

from fabricbench.report import content, tables
from fabricbench.results import Results


def render(results: Results) -> list[str]:
    lines = []
    for table in [*tables.of_checks(results), *tables.of_sweeps(results)]:
        text = tabulate(table.rows, table.columns, disable_numparse=True)
        lines += [table.title, *text.splitlines(), ""]
    not_failures = (
        each for each in content.troubles(results) if each.outcome not in ("failed", "error")
    )
    for outcome, message in dict.fromkeys((each.outcome, each.message) for each in not_failures):
        lines.append(f"Skipped: {message}" if outcome == "skipped" else message)
    return [
        *lines,
        *content.remarks(results),
        *content.site_lines(results),
        *content.notes(results),
        content.headline(results),
    ]
