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
_LOWEST_NICE = "19"


@contextmanager
def forked(work: Callable[[], None]) -> Iterator[int]:
    """Do that work in a child process until the `with` ends. Yield the child's PID."""
    child = os.fork()
    if child == 0:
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
    """Hold the whole sandbox, and the tools that it starts, to one core at a time.

    `core` is 0 for one side and 1 for the other. Both read the same clock to know when to swap.
    """
    # A swap has real-time priority, so on a slow machine the usual pace would starve the work.
    seconds_on_a_core = _SECONDS_ON_A_CORE * slowness

    def keep_swapping(filler_pid: int) -> None:
        with scheduling.undisturbed():
            while True:
                beat, seconds_into_beat = divmod(time.monotonic(), seconds_on_a_core)
                threads = _threads_of_sandbox(switches, except_pid=filler_pid)
                scheduling.move(threads, (core + int(beat)) % 2)
                time.sleep(seconds_on_a_core - seconds_into_beat)

    try:
        with forked(lambda: _keep_busy(core)) as filler, forked(lambda: keep_swapping(filler)):
            yield
    finally:
        scheduling.move(_threads_of_sandbox(()), None)


def _keep_busy(core: int) -> None:
    """Spin on that core for ever, at the lowest priority.

    The two cores may be halves of one. The slower side must not gain when the other has finished.
    """
    os.setsid()
    # Without root, the machine may set only one session's priority in each tenth of a second.
    while not _lower_priority_of_session():
        time.sleep(0.1)
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    scheduling.move([0], core)
    while True:
        pass


def _lower_priority_of_session() -> bool:
    """Rank this process's session below all others, and return whether the kernel allowed it."""
    try:
        with suppress(FileNotFoundError):  # a kernel without autogroups
            Path("/proc/self/autogroup").write_text(_LOWEST_NICE)
    except OSError:
        return False
    return True


def _threads_of_sandbox(switches: Sequence[Task], except_pid: int = 0) -> list[int]:
    """Return every thread that may be moved. `switches` know which of their own may not."""
    switches_by_pid = {switch.pid: switch for switch in switches}
    pids = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    processes = [switches_by_pid.get(pid, Task(pid)) for pid in pids if pid != except_pid]
    return scheduling.movable_threads(processes)
