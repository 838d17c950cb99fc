"""Two sides do an operation at once, each on one core, and swap cores many times a second.

A virtual CPU's speed moves by a third for seconds on end, and waking another core costs more
than most steps do. In lockstep, both sides feel the first alike and are spared the second.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fabricbench.agent.probes import scheduling
from fabricbench.agent.program import Task

_SECONDS_ON_A_CORE = 0.01


@contextmanager
def forked(work: Callable[[], None]) -> Iterator[int]:
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    try:
        yield child
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


@contextmanager
def in_lockstep(core: int, switches: Sequence[Task], slowness: float) -> Iterator[None]:
    """The whole sandbox, with the tools that it starts meanwhile. The other side has the other
    `core`, and reads the same clock."""
    # A swap has real-time priority, so on a slow machine the usual pace would starve the work.
    seconds_on_a_core = _SECONDS_ON_A_CORE * slowness

    def swap(filler: int) -> None:
        with scheduling.undisturbed():
            while True:
                beat, past = divmod(time.monotonic(), seconds_on_a_core)
                scheduling.move(_threads(switches, filler), (core + int(beat)) % 2)
                time.sleep(seconds_on_a_core - past)

    try:
        with forked(lambda: _fill(core)) as filler, forked(lambda: swap(filler)):
            yield
    finally:
        scheduling.move(_threads(()), None)


def _fill(core: int) -> None:
    """The cores may be two halves of one, and the slower side must not gain by the other's end."""
    os.setsid()
    while not _yields_as_a_group():
        time.sleep(0.1)
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    scheduling.move([0], core)
    while True:
        pass


def _yields_as_a_group() -> bool:
    """Without root, the machine may set one group's priority in a tenth of a second."""
    try:
        with suppress(FileNotFoundError):  # a kernel without autogroups
            Path("/proc/self/autogroup").write_text("19")
    except OSError:
        return False
    return True


def _threads(switches: Sequence[Task], but: int = 0) -> list[int]:
    known = {each.pid: each for each in switches}
    pids = (int(each.name) for each in Path("/proc").iterdir() if each.name.isdigit())
    return scheduling.movable(known.get(pid, Task(pid)) for pid in pids if pid != but)
