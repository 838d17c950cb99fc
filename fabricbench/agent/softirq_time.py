"""This thread's CPU time, with the softirqs in which the kernel forwards what it sends."""

import os
import sys
import time
from functools import cache
from pathlib import Path

from fabricbench.host import linux

_IRQ_COLUMN = 6  # This word of /proc/stat is the time that all CPUs have spent in interrupts.


def seconds_on_a_core() -> float:
    """Return how long this thread has been on a core, including the softirqs that ran there.

    With CONFIG_IRQ_TIME_ACCOUNTING, as on Fedora and RHEL, a thread's own clock leaves softirqs
    out, so perf's task clock is read instead. System time would not do: it is only sampled at the
    timer's ticks.
    """
    clock = _task_clock(os.getpid())
    if clock is None:
        return time.thread_time()
    return int.from_bytes(os.read(clock, 8), sys.byteorder) / 1e9


@cache
def _task_clock(pid: int) -> int | None:
    """Open perf's task clock, or return None if it is not needed or not available.

    `pid` is only the key of the cache: each sandbox is a fork, and needs a clock of its own.
    """
    counts_interrupts_apart = Path("/proc/stat").read_text().split()[_IRQ_COLUMN] != "0"
    if not counts_interrupts_apart:
        return None
    try:
        return linux.open_task_clock()
    except (OSError, KeyError):  # A container may forbid it.
        return None
