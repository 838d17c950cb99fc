"""Text as a terminal's log has it: with escapes, prompts, and the output of other programs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fabricbench.model.text import COLOUR_OR_MOVE, printable

_PROMPT = re.compile(r"(?:\S*|\[.*\]|\(.*\) ?\S*)[$#%](?: |$)|PS .*>")
_END_OF_A_SESSION = re.compile(r"Script done|exit$|logout$|(Shared c|C)onnection to \S+ closed\.$")
_FENCES = ("```", "~~~")
_COMMAND = re.compile(r"(?<![\w-])(ov[sn]-(?:\w+ctl|trace))\s.*")
_LOGGED = re.compile(r"\d{4}-\d\d-\d\dT\S*\|")
# A window's title, for xterm and for screen, and the short escapes that choose a mode.
_ESCAPE = re.compile(r"\x1b[\]k][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b(?:[()][0-9A-Z]|[=>78])")
_ERASED = re.compile(r"[^\x08\n]\x08")


class Line(NamedTuple):
    number: int
    text: str
    command: str
    """The call of an OVS or OVN tool that stands on it, if any."""


def as_shown(saved: str) -> str:
    """Return the text that the terminal showed, with one newline at the end of each line."""
    text = COLOUR_OR_MOVE.sub("", _ESCAPE.sub("", saved))
    erased = "\b" in text
    while erased:
        text, count = _ERASED.subn("", text)
        erased = count > 0
    return printable(re.sub(r"\r*\n\r*|\r+", "\n", text)).replace("\xa0", " ")


def lines_of(text: str) -> Iterator[Line]:
    """Yield each line that is not blank, a daemon's log, or the output of another of the tools."""
    is_foreign = False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if found := "ov" in line and _command_on(line):
            is_foreign = found[1] not in ("ovs-vsctl", "ovs-ofctl")
            yield Line(number, line, found[0])
        elif is_foreign:
            is_foreign = not returns_to_the_shell(line)
        elif line and not _LOGGED.match(line):
            yield Line(number, line, "")


def returns_to_the_shell(line: str) -> bool:
    """Tell whether the line shows that the last command has ended."""
    return bool(_PROMPT.match(line) or _END_OF_A_SESSION.match(line))


def is_a_fence(line: str) -> bool:
    """Tell whether the line opens or closes a block of Markdown."""
    return line.startswith(_FENCES)


def _command_on(line: str) -> re.Match[str] | None:
    """A command in quotes is prose, unless it follows a prompt, as in `ssh hv1 "ovs-ofctl …"`."""
    found = _COMMAND.search(line)
    if found and line[: found.start()].endswith('"') and not _PROMPT.match(line):
        return None
    return found
