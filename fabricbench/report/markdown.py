"""A summary for a CI job's page or a pull request."""

import re
import textwrap

from tabulate import tabulate

from fabricbench.model.results import Results
from fabricbench.model.text import printable
from fabricbench.report import content, tables

_MOST_TROUBLES = 10


def render(results: Results) -> str:
    blocks = [f"## fabricbench {_text(content.headline(results))}"]
    facts = [content.compared(results), *content.target_lines(results), *content.notes(results)]
    facts += [*content.label_lines(results.labels), *content.remarks(results)]
    blocks.append("\n".join(f"- {_text(line)}" for line in facts))
    for title, diagnosis in content.diagnoses(results):
        blocks += [f"### {_text(title)}", "\n".join(f"- {_text(k)}" for k in diagnosis.lines)]
    for table in tables.of_checks(results):
        rows = [list(map(_text, row)) for row in table.rows]
        blocks += [
            f"### {_text(table.title)}",
            tabulate(rows, list(map(_text, table.columns)), "github", disable_numparse=True),
            *map(_text, table.footnotes),
        ]
    troubles = content.troubles(results)
    for outcome, message, (first, *others) in troubles[:_MOST_TROUBLES]:
        more = f" and {len(others)} more" if others else ""
        # Nothing in a message can end an indented code block, as backticks would end a fence.
        blocks += [f"**{outcome}** {_text(first)}{more}", textwrap.indent(message, "    ")]
    if len(troubles) > _MOST_TROUBLES:
        blocks.append(f"{len(troubles) - _MOST_TROUBLES} more are in the report.")
    return printable("\n\n".join(blocks)) + "\n"


def _text(plain: str) -> str:
    """CommonMark reads any punctuation after a backslash as itself."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#!]", r"\\\g<0>", " ".join(plain.split()))
