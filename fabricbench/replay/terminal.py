"""Read a terminal's log, which has escapes, prompts, and the output of other programs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fabricbench.model.text import COLOUR_OR_MOVE, printable

_PROMPT = re.compile(r"(?:\S*|\[.*\]|\(.*\) ?\S*)[$#%](?: |$)|PS .*>")
_END_OF_A_SESSION = re.compile(r"Script done|exit$|logout$|(Shared c|C)onnection to \S+ closed\.$")
_FENCES = ("```", "~~~")
_COMMAND = re.compile(r"(?<![\w-])(ov[sn]-(?:\w+ctl|trace))\s.*")
_LOGGED = re.compile(r"\d{4}-\d\d-\d\dT\S*\|")
# These escapes set a window's title, in xterm and in screen, or choose a mode.
_ESCAPE = re.compile(r"\x1b[\]k][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b(?:[()][0-9A-Z]|[=>78])")
_ERASED = re.compile(r"[^\x08\n]\x08")


class Line(NamedTuple):
    """This is one line of a log, without the space around it."""

    number: int
    text: str
    command: str
    """This is the call of an OVS or OVN tool that stands on the line, if any."""


def as_shown(saved: str) -> str:
    """Return the text that the terminal showed, with one newline at the end of each line."""
    text = COLOUR_OR_MOVE.sub("", _ESCAPE.sub("", saved))
    erased = "\b" in text
    while erased:
        text, count = _ERASED.subn("", text)
        erased = count > 0
    return printable(re.sub(r"\r*\n\r*|\r+", "\n", text)).replace("\xa0", " ")


def lines_of(text: str) -> Iterator[Line]:
    """Yield the lines of a log, without blanks, daemons' logs and other OVS tools' output."""
    is_from_another_tool = False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        command = _command_on(line) if "ov" in line else None  # the first test is far quicker
        if command:
            is_from_another_tool = command[1] not in ("ovs-vsctl", "ovs-ofctl")
            yield Line(number, line, command[0])
        elif is_from_another_tool:
            is_from_another_tool = not returns_to_the_shell(line)
        elif line and not _LOGGED.match(line):
            yield Line(number, line, "")


def returns_to_the_shell(line: str) -> bool:
    """Tell whether the line shows that the last command has ended."""
    return bool(_PROMPT.match(line) or _END_OF_A_SESSION.match(line))


def is_a_fence(line: str) -> bool:
    """Tell whether the line opens or closes a block of Markdown."""
    return line.startswith(_FENCES)


def _command_on(line: str) -> re.Match[str] | None:
    """Find a call of an OVS or OVN tool on the line.

    A command in quotes is prose, unless it follows a prompt, as in `ssh hv1 "ovs-ofctl …"`.
    """
    command = _COMMAND.search(line)
    if command and line[: command.start()].endswith('"') and not _PROMPT.match(line):
        return None
    return command
