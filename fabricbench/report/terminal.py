"""The closing table."""

from tabulate import tabulate

from fabricbench.model.results import Results
from fabricbench.report import content, tables


def render(results: Results) -> list[str]:
    lines = []
    for table in [*tables.of_checks(results), *tables.of_unjudged(results)]:
        text = tabulate(table.rows, table.columns, disable_numparse=True)
        lines += [table.title, *text.splitlines(), *table.footnotes, ""]
    for title, diagnosis in content.diagnoses(results):
        lines += [title, *(f"  {each}" for each in diagnosis.lines), ""]
    for outcome, message, _ in content.troubles(results):
        if outcome not in ("failed", "error"):  # pytest has shown those
            lines.append(f"Skipped: {message}" if outcome == "skipped" else message)
    return [
        *lines,
        *content.remarks(results),
        *content.target_lines(results),
        *content.notes(results),
        content.headline(results),
    ]
