"""Shorthand for a script's steps. Each takes a command as a shell would split it."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fabricbench.model.scripts import Command, Gauge, Start, Step

Operation = Mapping[str, object]
"""One operation of an OVSDB transaction, as in RFC 7047."""


def tool(line: str, output_file: str = "") -> Command:
    return Command(tuple(shlex.split(line)), output_file=output_file)


def start(line: str, name: str = "") -> Start:
    """Start a daemon. Unless it gets a name, it has its program's."""
    argv = tuple(shlex.split(line))
    return Start(name or argv[0], argv)


def appctl(line: str, gauge: Gauge | None = None, until: str = "", times: int = 1) -> Command:
    return Command(("ovs-appctl", *shlex.split(line)), times, until, gauge)


def vsctl(*commands: str, times: int = 1) -> Command:
    """Change the configuration by these commands, in one transaction."""
    words = (word for command in commands for word in ("--", *shlex.split(command)))
    return Command(("ovs-vsctl", *words), times)


def ofctl(line: str, gauge: Gauge | None = None, version: int = 15) -> Command:
    # To look up the names of tables would take longer than most commands do.
    argv = ("ovs-ofctl", "--no-names", f"-OOpenFlow{version}", *shlex.split(line))
    return Command(argv, gauge=gauge)


def rule(text: str, bridge: str = "br0", times: int = 1, options: str = "") -> Command:
    return Command((*ofctl(f"{options} add-flow").argv, bridge, text), times)


def transact(socket: str, database: str, *operations: object, times: int = 1) -> Command:
    """Send one transaction. A string such as "#$n" or "#$n5" in it becomes a number."""
    text = json.dumps([database, *operations], separators=(",", ":"))
    text = re.sub(r'"#(\$n\d*)"', r"\1", text)
    return Command(("ovsdb-client", "--no-leader-only", "transact", f"unix:{socket}", text), times)


def in_part(part: str, steps: Iterable[Step]) -> list[Step]:
    return [replace(step, part=part) for step in steps]


def in_quarters(part: str, command: Command) -> list[Step]:
    """Make a part of a command that fills or empties a table, so that its `scaling` is judged."""
    times = command.times // 4
    starts = range(0, command.times, times)
    return [replace(command, part=part, times=times, times_before=start) for start in starts]
