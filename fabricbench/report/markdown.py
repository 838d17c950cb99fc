"""A summary for a CI job's page or a pull request."""

import re
import shlex
import textwrap

from tabulate import tabulate

from fabricbench.model.results import Results
from fabricbench.model.text import printable
from fabricbench.report import content
from fabricbench.report.summary import summarize
from fabricbench.report.tables import Table

_MOST_ROWS = 20
_MOST_NOTES = 10
_MOST_EVIDENCE = 3


def render(results: Results) -> str:
    summary = summarize(results)
    verdict = summary.verdict
    notes = [*summary.notes, *content.label_lines(results.labels)]
    blocks = [
        f"## fabricbench {verdict.word}",
        f"**{_text(verdict.headline)}**",
        _code("\n".join(verdict.log)),
        _text(verdict.cause),
        _list(verdict.evidence[:_MOST_EVIDENCE]),
        _text(verdict.next_step),
        _code(shlex.join(verdict.command)),
        _text(summary.compared),
        _table(summary.table),
        _more(len(summary.table.rows) - _MOST_ROWS, "rows"),
        _text(" ".join(summary.legends)),
        _text(summary.rest),
        _list(notes[:_MOST_NOTES]),
        _more(len(notes) - _MOST_NOTES, "notes"),
    ]
    return printable("\n\n".join(block for block in blocks if block)) + "\n"


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    columns = [_text(column) for column in table.columns]
    rows = [[_text(cell) for cell in row] for row in table.rows[:_MOST_ROWS]]
    return tabulate(rows, columns, "github", disable_numparse=True)


def _more(count: int, things: str) -> str:
    """Say how many things were cut off, if any were."""
    return f"{count} more {things} are in the report." if count > 0 else ""


def _list(lines: list[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _code(text: str) -> str:
    """Return an indented block, which nothing in the text can end, as backticks would a fence."""
    return textwrap.indent(text, "    ")


def _text(plain: str) -> str:
    """Escape text on one line. CommonMark reads any punctuation after a backslash as itself."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#!]", r"\\\g<0>", " ".join(plain.split()))
