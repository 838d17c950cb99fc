"""A run's last lines: one screen, or with -v every row."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tabulate import tabulate

from fabricbench.model.results import Results
from fabricbench.model.text import printable
from fabricbench.report import content, coverage, tables
from fabricbench.report.summary import summarize
from fabricbench.report.tables import Table
from fabricbench.report.verdict import Verdict

WIDTH = 100
_MOST_LINES, _MOST_IF_GREEN = 24, 12  # pytest adds five, and the report's path one
_LEAST_OF_CHANGES, _LEAST_OF_FIGURES, _MOST_OF_LEGENDS = 4, 12, 2  # lines, beside notes
_LINES_EACH, _MOST_EVIDENCE, _MOST_OF_A_LOG = 2, 2, 6
_PART_OF_A_WORD = r".{1,92}$|.{1,90}::|.{92}"
NEEDS_ROOT = "Some fabrics need root. To run them, type:"


def render(results: Results) -> list[str]:
    summary = summarize(results)
    head, tail = _wrapped(summary.compared, 3), list(_verdict(summary.verdict))
    rest = _wrapped(summary.rest)
    is_green = results.is_comparison and summary.verdict.word == "PASS"
    room = (_MOST_IF_GREEN if is_green else _MOST_LINES) - len(head) - len(rest) - len(tail)
    least = _LEAST_OF_CHANGES if results.is_comparison else _LEAST_OF_FIGURES
    least = min(least, room - 1, len(summary.table.rows) + bool(summary.table.rows))
    notes = _notes(summary.notes, room - least)
    room -= len(notes)
    legends: list[str] = []
    for lines in map(_wrapped, summary.legends):
        legends += lines * (len(legends) + len(lines) <= min(_MOST_OF_LEGENDS, room - least))
    table = _fitted(summary.table, max(least, room - len(legends)))
    return list(map(printable, [*head, *table, *legends, *rest, *notes, *tail]))


def render_details(results: Results) -> list[str]:
    lines = []
    for table in [*tables.of_checks(results), *tables.of_unjudged(results)]:
        text = tabulate(table.rows, table.columns, disable_numparse=True)
        lines += [table.title, *text.splitlines(), *table.footnotes, ""]
    for each in results.diagnoses:
        lines += [f"Diagnosis of {each.fabric}", *(f"  {line}" for line in each.lines), ""]
    lines += [f"Skipped: {k.message}" for k in content.troubles(results) if k.outcome == "skipped"]
    lines += [*coverage.statements(results), *content.notes(results), ""]
    return list(map(printable, lines))


def cut(line: str) -> str:
    """In the middle: a complaint often starts with a path, and ends with its cause."""
    tail = WIDTH // 3
    return line if len(line) <= WIDTH else f"{line[: WIDTH - tail - 1]}…{line[-tail:]}"


def _verdict(verdict: Verdict) -> Iterator[str]:
    yield from _wrapped(verdict.headline, 4)
    log = [each for each in verdict.log if each.strip()]
    yield from (cut(f"    {each.strip()}".expandtabs()) for each in log[-_MOST_OF_A_LOG:])
    yield from _wrapped(verdict.cause, 3)
    for each in verdict.evidence[: 1 if log or verdict.word == "PASS" else _MOST_EVIDENCE]:
        yield from _wrapped(f"- {each}", _LINES_EACH, "  ")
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
    """As a shell reads it: a backslash joins two lines, also within a word."""
    lines: list[str] = []
    for word in words:
        first, *rest = map(shlex.quote, re.findall(_PART_OF_A_WORD, word, re.DOTALL) or [""])
        if lines and not rest and len(f"{lines[-1]} {first} \\") <= WIDTH:
            lines[-1] += f" {first}"
        else:
            lines[-1:] = [*(f"{each} \\" for each in lines[-1:]), f"{'  ' * bool(lines)}  {first}"]
        for part in rest:
            lines[-1:] = [f"{lines[-1]}\\", part]
    return lines


def _notes(notes: Sequence[str], room: int) -> list[str]:
    """The longest are cut to one line before any is left out."""

    def lines_of(note: str, most: int) -> list[str]:
        if note.startswith(NEEDS_ROOT):
            return [NEEDS_ROOT, *_command(shlex.split(note.removeprefix(NEEDS_ROOT)))]
        return _wrapped(note, most)

    whole = [lines_of(each, _LINES_EACH) for each in notes]
    for number in sorted(range(len(notes)), key=lambda n: -len(notes[n])):
        if sum(map(len, whole)) > room:
            whole[number] = lines_of(notes[number], 1)
    kept = len(whole)
    while kept and sum(map(len, whole[:kept])) + (kept < len(whole)) > room:
        kept -= 1
    more = [f"{len(whole) - kept} more notes are in the report."] * (kept < len(whole))
    return [line for each in whole[:kept] for line in each] + more


def _fitted(table: Table, room: int) -> list[str]:
    for count in range(min(len(table.rows), room), 0, -1):
        lines = _narrow(replace(table, rows=table.rows[:count]))
        if more := len(table.rows) - count:
            lines.append(f"… and {more} more; the report, or -v, shows every row.")
        if len(lines) <= room or count == 1:
            return lines
    return []


def _narrow(table: Table) -> list[str]:
    """The widest columns wrap until it fits, between words while they can."""
    columns = list(zip(table.columns, *table.rows, strict=True))
    widths = [max(map(len, each)) for each in columns]
    words = [max(map(len, " ".join(each).split())) for each in columns]
    while sum(widths) + 2 * (len(widths) - 1) > WIDTH:
        widths[max(range(len(widths)), key=lambda n: (widths[n] > words[n], widths[n]))] -= 1
    rows = [
        [
            "\n".join(textwrap.wrap(cell, width, break_on_hyphens=False))
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in (table.columns, *table.rows)
    ]
    return [
        each.rstrip()
        for each in tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()
    ]
