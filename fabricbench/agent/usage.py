"""What the daemons of this sandbox use, and whatever else a tune script has left running."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fabricbench.agent.program import Task
from fabricbench.host.compiled import GENERATOR
from fabricbench.model.evidence import Entry
from fabricbench.model.workloads import Usage

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_LONGEST_NAME = 15  # The kernel cuts a process's name to this length.
# Mapped files are left out: both sides share them.
_PRIVATE_KIB = re.compile(r"^Rss(?:Anon|Shmem):\s*(\d+)", re.MULTILINE)
# These are fields of /proc/PID/stat, counted from the one after the name.
_CHILDREN_USER_TICKS = 13
_CHILDREN_SYSTEM_TICKS = 14
_START_TICKS = 19


class _Process(NamedTuple):
    """What one process of the sandbox has used so far."""

    folder: Path
    name: str
    cpu_seconds: float
    megabytes: float
    started: float
    """The time of its start, in seconds after the boot."""


def read_usage() -> Usage:
    """Return the CPU time of all the sandbox's daemons together, and their memory by name."""
    processes = list(_processes())
    megabytes: dict[str, float] = defaultdict(float)
    for process in processes:
        megabytes[process.name] += process.megabytes
    cpu_seconds = sum(process.cpu_seconds for process in processes)
    return Usage(time.monotonic(), cpu_seconds, dict(megabytes))


def running_programs() -> list[Entry]:
    """List each program's command line, with its mean share of a core and its memory."""
    entries = []
    now = time.clock_gettime(time.CLOCK_BOOTTIME)
    for process in _processes():
        try:
            command_line = (process.folder / "cmdline").read_text(errors="replace")
        except OSError:  # It has just ended.
            continue
        program, *arguments = command_line.split("\0")
        if not program or process.folder.name == "1":  # It is a zombie, or the sandbox's own.
            continue
        age = max(now - process.started, 1 / _TICKS_A_SECOND)
        note = f"{process.cpu_seconds / age:.0%} of a core, {process.megabytes:.0f} MB"
        entries.append(Entry(" ".join([Path(program).name, *arguments]).strip(), note=note))
    return entries


def _processes() -> Iterator[_Process]:
    """Yield every process of the sandbox but the agent and the traffic generators."""
    for folder in Path("/proc").glob("[0-9]*"):
        task = Task(int(folder.name))
        name = task.name()
        if task.pid == os.getpid() or name == GENERATOR.name[:_LONGEST_NAME]:
            continue
        with suppress(OSError):  # It has just ended.
            fields = (folder / "stat").read_bytes().rpartition(b") ")[2].split()
            # The children that it has reaped count too, or a loop of short programs would hide.
            child_ticks = int(fields[_CHILDREN_USER_TICKS]) + int(fields[_CHILDREN_SYSTEM_TICKS])
            cpu_seconds = task.cpu_seconds() + child_ticks / _TICKS_A_SECOND
            # The first process only reaps, and its memory is a copy of the agent's.
            megabytes = 0.0 if task.pid == 1 else _private_megabytes(folder)
            started = int(fields[_START_TICKS]) / _TICKS_A_SECOND
            yield _Process(folder, name, cpu_seconds, megabytes, started)


def _private_megabytes(folder: Path) -> float:
    status = (folder / "status").read_text(errors="replace")
    return sum(map(int, _PRIVATE_KIB.findall(status))) * 1024 / 1e6
