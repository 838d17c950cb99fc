"""This thread's CPU time, with the softirqs in which the kernel forwards what it sends."""

import os
import sys
import time
from functools import cache
from pathlib import Path

from fabricbench.host import linux

_TIME_IN_INTERRUPTS = 6


def seconds_on_a_core() -> float:
    """With CONFIG_IRQ_TIME_ACCOUNTING, as on Fedora and RHEL, a thread's clock lacks those, and
    perf's does not. System time alone would not do: it is sampled at the timer's ticks."""
    if (clock := _task_clock(os.getpid())) is None:
        return time.thread_time()
    return int.from_bytes(os.read(clock, 8), sys.byteorder) / 1e9


@cache
def _task_clock(pid: int) -> int | None:
    """Each sandbox is a fork, and needs its own."""
    if Path("/proc/stat").read_text().split()[_TIME_IN_INTERRUPTS] == "0":  # it is not kept apart
        return None
    try:
        return linux.open_task_clock()
    except (OSError, KeyError):  # a container forbids it
        return None
