"""A run's last lines: one screen, or with -v every row."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tabulate import tabulate

from fabricbench.model.notes import RootNeeded
from fabricbench.model.results import Results
from fabricbench.model.text import printable
from fabricbench.report import content, coverage, tables
from fabricbench.report.notes import NEEDS_ROOT, of_note
from fabricbench.report.summary import summarize
from fabricbench.report.tables import Table
from fabricbench.report.verdict import Conclusion

WIDTH = 100
# pytest adds five lines to these, and the report's path one.
_MOST_LINES = 24
_MOST_LINES_IF_GREEN = 12
# The table keeps so many lines, however many notes there are.
_LEAST_LINES_OF_CHANGES = 4
_LEAST_LINES_OF_FIGURES = 12
_MOST_LINES_OF_LEGENDS = 2
_MOST_LINES_OF_A_LOG = 6
_KERNEL_CRASH = re.compile(r"\] (BUG: |kernel BUG |Oops: |general protection fault|Kernel panic)")
_MOST_LINES_OF_AN_ITEM = 2  # a note, or a piece of evidence
_MOST_EVIDENCE = 2
# A word too long for a line is split, after the `::` of a test's id if that fits.
_PART_OF_A_WORD = re.compile(r".{1,92}$|.{1,90}::|.{92}", re.DOTALL)


class Screen(NamedTuple):
    """A run's last lines, and which of them starts its verdict."""

    lines: list[str]
    headline_index: int


def render(results: Results) -> list[str]:
    return screen(results).lines


def screen(results: Results) -> Screen:
    """Return one screen. The verdict gets its lines first, then the notes, then the table."""
    summary = summarize(results)
    head = _wrapped(summary.compared, most_lines=3)
    rest = _wrapped(summary.rest)
    tail = list(_verdict(summary.verdict))
    is_green_gate = results.is_comparison and summary.verdict.kind == "pass"
    room = _MOST_LINES_IF_GREEN if is_green_gate else _MOST_LINES
    room -= len(head) + len(rest) + len(tail)

    whole_table = len(summary.table.rows) + 1 if summary.table.rows else 0
    least_for_table = _LEAST_LINES_OF_CHANGES if results.is_comparison else _LEAST_LINES_OF_FIGURES
    least_for_table = min(least_for_table, room - 1, whole_table)
    notes = _notes(summary.notes, results.root_command, room - least_for_table)
    room -= len(notes)
    legends = _legends(summary.legends, min(_MOST_LINES_OF_LEGENDS, room - least_for_table))
    table = _fitted(summary.table, max(least_for_table, room - len(legends)))
    lines = [printable(line) for line in (*head, *table, *legends, *rest, *notes, *tail)]
    return Screen(lines, len(lines) - len(tail))


def render_details(results: Results) -> list[str]:
    """Return every table, diagnosis and note in full, for -v."""
    lines = []
    for table in [*tables.of_checks(results), *tables.of_unjudged(results)]:
        text = tabulate(table.rows, table.columns, disable_numparse=True)
        lines += [table.title, *text.splitlines(), *table.footnotes, ""]
    for diagnosis in results.diagnoses:
        lines.append(f"Diagnosis of {diagnosis.fabric}")
        lines += [f"  {line}" for line in diagnosis.lines]
        lines.append("")
    for trouble in content.troubles(results):
        if trouble.outcome == "skipped":
            lines.append(f"Skipped: {trouble.message}")
    lines += [*coverage.statements(results), *content.notes(results), ""]
    return [printable(line) for line in lines]


def cut(line: str) -> str:
    """Cut a long line in the middle: a complaint often starts with a path and ends in its cause."""
    if len(line) <= WIDTH:
        return line
    tail = WIDTH // 3
    return f"{line[: WIDTH - tail - 1]}…{line[-tail:]}"


def _telling_lines(log: list[str]) -> list[str]:
    """Return the end of a log, or the start of a kernel's crash, which ends in mere registers."""
    for number, line in enumerate(log):
        if _KERNEL_CRASH.search(line):
            return log[number:][:_MOST_LINES_OF_A_LOG]
    return log[-_MOST_LINES_OF_A_LOG:]


def _verdict(verdict: Conclusion) -> Iterator[str]:
    yield from _wrapped(verdict.headline, most_lines=4)
    log = [line.strip() for line in verdict.log if line.strip()]
    for line in _telling_lines(log):
        yield cut(f"    {line}".expandtabs())
    yield from _wrapped(verdict.cause, most_lines=3)
    most_evidence = 1 if log or verdict.kind == "pass" else _MOST_EVIDENCE
    for evidence in verdict.evidence[:most_evidence]:
        yield from _wrapped(f"- {evidence}", _MOST_LINES_OF_AN_ITEM, indent="  ")
    yield from _wrapped(verdict.next_step)
    yield from _command(verdict.command)


def _wrapped(text: str, most_lines: int | None = None, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        max_lines=most_lines,
        placeholder=" …",
        break_on_hyphens=False,
    )


def _command(words: Sequence[str]) -> list[str]:
    """Wrap a command so that it can be pasted: a backslash joins two lines, also within a word."""
    lines: list[str] = []
    for word in words:
        first_part, *further_parts = map(shlex.quote, _PART_OF_A_WORD.findall(word) or [""])
        if not lines:
            lines.append(f"  {first_part}")
        elif not further_parts and len(f"{lines[-1]} {first_part} \\") <= WIDTH:
            lines[-1] += f" {first_part}"
        else:
            lines[-1] += " \\"
            lines.append(f"    {first_part}")
        for part in further_parts:
            lines[-1] += "\\"
            lines.append(part)
    return lines


def _notes(notes: Sequence[str], root_command: Sequence[str], room: int) -> list[str]:
    """Fit notes into so many lines. The longest are cut to one line before any is left out."""
    root_note = of_note(RootNeeded(tuple(root_command)))

    def lines_of(note: str, most_lines: int) -> list[str]:
        if note == root_note:  # a command that is cut cannot be pasted
            return [NEEDS_ROOT, *_command(root_command)]
        return _wrapped(note, most_lines)

    blocks = [lines_of(note, _MOST_LINES_OF_AN_ITEM) for note in notes]
    longest_first = sorted(range(len(notes)), key=lambda index: -len(notes[index]))
    for index in longest_first:
        if sum(map(len, blocks)) > room:
            blocks[index] = lines_of(notes[index], 1)

    lines: list[str] = []
    for kept in range(len(blocks), -1, -1):
        lines = [line for block in blocks[:kept] for line in block]
        if kept < len(blocks):
            lines.append(f"{len(blocks) - kept} more notes are in the report.")
        if len(lines) <= room:
            break
    return lines


def _legends(legends: Sequence[str], room: int) -> list[str]:
    """Return those legends that fit whole into so many lines."""
    lines: list[str] = []
    for legend in legends:
        wrapped = _wrapped(legend)
        if len(lines) + len(wrapped) <= room:
            lines += wrapped
    return lines


def _fitted(table: Table, room: int) -> list[str]:
    """Return as many of a table's first rows as fit into so many lines, and at least one."""
    for count in range(min(len(table.rows), room), 0, -1):
        lines = _narrowed(replace(table, rows=table.rows[:count]))
        if count < len(table.rows):
            more = len(table.rows) - count
            lines.append(f"… and {more} more; the report, or -v, shows every row.")
        if len(lines) <= room or count == 1:
            return lines
    return []


def _narrowed(table: Table) -> list[str]:
    """Wrap the widest columns until the table fits the width, between words while they can."""
    columns = list(zip(table.columns, *table.rows, strict=True))
    widths = [max(map(len, cells)) for cells in columns]
    longest_words = [max(map(len, " ".join(cells).split())) for cells in columns]

    def readiness_to_shrink(index: int) -> tuple[bool, int]:
        return widths[index] > longest_words[index], widths[index]

    while sum(widths) + 2 * (len(widths) - 1) > WIDTH:
        widths[max(range(len(widths)), key=readiness_to_shrink)] -= 1
    rows = []
    for row in (table.columns, *table.rows):
        cells = zip(row, widths, strict=True)
        rows.append([textwrap.fill(cell, width, break_on_hyphens=False) for cell, width in cells])
    text = tabulate(rows, tablefmt="plain", disable_numparse=True)
    return [line.rstrip() for line in text.splitlines()]
