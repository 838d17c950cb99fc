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
from fabricbench.host.generator import GENERATOR
from fabricbench.model.evidence import Entry
from fabricbench.model.workloads import Usage

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_LONGEST_NAME = 15
# Mapped files are left out: both sides share them.
_OWN_KIB = re.compile(r"^Rss(?:Anon|Shmem):\s*(\d+)", re.MULTILINE)


class _Process(NamedTuple):
    folder: Path
    name: str
    cpu_seconds: float
    megabytes: float
    started: float
    """In seconds after the boot."""


def read_usage() -> Usage:
    found = list(_processes())
    megabytes: dict[str, float] = defaultdict(float)
    for each in found:
        megabytes[each.name] += each.megabytes
    return Usage(time.monotonic(), sum(k.cpu_seconds for k in found), dict(megabytes))


def running_programs() -> list[Entry]:
    found, now = [], time.clock_gettime(time.CLOCK_BOOTTIME)
    for each in _processes():
        with suppress(OSError):  # it has just ended
            program, *arguments = (each.folder / "cmdline").read_text(errors="replace").split("\0")
            if program and each.folder.name != "1":
                cores = each.cpu_seconds / max(now - each.started, 1 / _TICKS_A_SECOND)
                note = f"{cores:.0%} of a core, {each.megabytes:.0f} MB"
                found.append(Entry(" ".join([Path(program).name, *arguments]).strip(), note=note))
    return found


def _processes() -> Iterator[_Process]:
    for folder in Path("/proc").glob("[0-9]*"):
        task = Task(int(folder.name))
        if task.pid == os.getpid() or (name := task.name()) == GENERATOR.name[:_LONGEST_NAME]:
            continue
        with suppress(OSError):  # it has just ended
            fields = (folder / "stat").read_bytes().rpartition(b") ")[2].split()
            # Those of the children that it has reaped, or a loop of short programs would hide.
            cpu_seconds = task.cpu_seconds() + sum(map(int, fields[13:15])) / _TICKS_A_SECOND
            # The first process only reaps, and is a copy of the agent.
            status = "" if task.pid == 1 else (folder / "status").read_text(errors="replace")
            megabytes = sum(map(int, _OWN_KIB.findall(status))) * 1024 / 1e6
            yield _Process(folder, name, cpu_seconds, megabytes, int(fields[19]) / _TICKS_A_SECOND)
