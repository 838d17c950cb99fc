"""Measure how slow this machine is, so that deadlines can allow for it."""

import time
from functools import cache

_USUAL_SECONDS = 0.003
"""This is about twice what the work below takes on a server, so most machines count as usual."""
_TRIES = 3


@cache
def slowness() -> float:
    """Return how many times slower than a usual machine this one is, and at least 1.

    A small board or an emulated CPU takes many times as long for everything. Fixed deadlines would
    take that for a hang or for dead traffic.
    """
    return max(1, min(_cpu_seconds_of_fixed_work() for _ in range(_TRIES)) / _USUAL_SECONDS)


def _cpu_seconds_of_fixed_work() -> float:
    start = time.thread_time()
    dict.fromkeys(str(number) for number in range(7000))
    return time.thread_time() - start
