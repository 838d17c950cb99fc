"""The time that the kernel has worked for this thread, with the softirqs in which it forwards."""

import os
import resource
import sys
from functools import cache
from pathlib import Path

from fabricbench.host import linux

_TIME_IN_INTERRUPTS = 6


def seconds_in_the_kernel() -> float:
    """With CONFIG_IRQ_TIME_ACCOUNTING, as on Fedora and RHEL, a task's system time lacks those.
    Its time on a core does not."""
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    if (clock := _task_clock(os.getpid())) is None:
        return usage.ru_stime
    return int.from_bytes(os.read(clock, 8), sys.byteorder) / 1e9 - usage.ru_utime


@cache
def _task_clock(pid: int) -> int | None:
    """Each sandbox is a fork, and needs its own."""
    if Path("/proc/stat").read_text().split()[_TIME_IN_INTERRUPTS] == "0":  # it is not kept apart
        return None
    try:
        return linux.open_task_clock()
    except (OSError, KeyError):  # a container forbids it
        return None
