"""A summary for a CI job's page or a pull request."""

import re
import shlex
import textwrap

from tabulate import tabulate

from fabricbench.model.results import Results
from fabricbench.model.text import printable
from fabricbench.report import content
from fabricbench.report.summary import summarize

_MOST_ROWS, _MOST_NOTES, _MOST_EVIDENCE = 20, 10, 3


def render(results: Results) -> str:
    summary = summarize(results)
    verdict, table = summary.verdict, summary.table
    blocks = [f"## fabricbench {verdict.word}", f"**{_text(verdict.headline)}**"]
    blocks += [_code("\n".join(verdict.log)), _text(verdict.cause)]
    blocks += [_list(verdict.evidence[:_MOST_EVIDENCE]), _text(verdict.next_step)]
    blocks += [_code(shlex.join(verdict.command)), _text(summary.compared)]
    if rows := [list(map(_text, row)) for row in table.rows[:_MOST_ROWS]]:
        columns = list(map(_text, table.columns))
        blocks.append(tabulate(rows, columns, "github", disable_numparse=True))
    blocks += [_more(len(table.rows) - _MOST_ROWS, "rows"), _text(" ".join(summary.legends))]
    notes = [*summary.notes, *content.label_lines(results.labels)]
    blocks += [_text(summary.rest), _list(notes[:_MOST_NOTES])]
    blocks.append(_more(len(notes) - _MOST_NOTES, "notes"))
    return printable("\n\n".join(filter(None, blocks))) + "\n"


def _more(count: int, things: str) -> str:
    return f"{count} more {things} are in the report." * (count > 0)


def _list(lines: list[str]) -> str:
    return "\n".join(f"- {_text(each)}" for each in lines)


def _code(text: str) -> str:
    """Nothing in it can end an indented block, as backticks would end a fence."""
    return textwrap.indent(text, "    ")


def _text(plain: str) -> str:
    """CommonMark reads any punctuation after a backslash as itself."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#!]", r"\\\g<0>", " ".join(plain.split()))
