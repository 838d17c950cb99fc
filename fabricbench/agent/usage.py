"""What the daemons of this sandbox use, and whatever else a tune script has left running."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from fabricbench.agent.program import Task
from fabricbench.host.generator import GENERATOR
from fabricbench.model.workloads import Usage

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_LONGEST_NAME = 15
# Mapped files are left out: both sides share them.
_OWN_KIB = re.compile(r"^Rss(?:Anon|Shmem):\s*(\d+)", re.MULTILINE)


def read_usage() -> Usage:
    cpu_seconds = kibibytes = 0.0
    for folder in Path("/proc").glob("[0-9]*"):
        task = Task(int(folder.name))
        if task.pid == os.getpid() or task.name() == GENERATOR.name[:_LONGEST_NAME]:
            continue
        with suppress(OSError):  # it has just ended
            fields = (folder / "stat").read_bytes().rpartition(b") ")[2].split()
            # Those of the children that it has reaped, or a loop of short programs would hide.
            cpu_seconds += task.cpu_seconds() + sum(map(int, fields[13:15])) / _TICKS_A_SECOND
            if task.pid != 1:  # which only reaps, and is a copy of the agent
                status = (folder / "status").read_text(errors="replace")
                kibibytes += sum(map(int, _OWN_KIB.findall(status)))
    return Usage(time.monotonic(), cpu_seconds, kibibytes * 1024 / 1e6)
