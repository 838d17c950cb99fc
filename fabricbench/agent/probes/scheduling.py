"""Where a quiet flow runs, and in what order.

Left to the fair scheduler, sender, switch and receiver settle into one of several rhythms, and
flows of one fabric differ by 5%. With the switch and the receiver at real-time priority on the
sender's core, each packet is carried to its end before the next is sent. The rate is then the
inverse of what a packet costs, and a UDP sender cannot outrun its receiver.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from fabricbench.agent.program import CountsCores, Task

IN_ORDER = "one core, in order"
_ALL_CORES = os.sched_getaffinity(0)
_ONE_CORE = {max(_ALL_CORES)}  # the first core tends to take the machine's interrupts
_TWO_CORES = max(_ALL_CORES), max(_ALL_CORES - _ONE_CORE or _ONE_CORE)
_IDLE, _FAIR, _BEHIND, _SENDER, _DOWNSTREAM, _RECEIVER, _SLOW_PATH, _AGENT = range(-1, 7)


def share_one_core(senders: Iterable[Task], downstream: Iterable[Task]) -> str:
    """Returns what was achieved, for the record: a container may forbid real-time priority."""
    _place(senders, _ONE_CORE, _FAIR)
    in_order = _place(downstream, _ONE_CORE, _DOWNSTREAM)
    return IN_ORDER if in_order else "one core, fair"


def send_first(senders: Iterable[Task], downstream: Iterable[Task]) -> None:
    """For a sender that waits after each batch. The switch then always takes a whole one."""
    _place(senders, _ONE_CORE, _SENDER)
    _place(downstream, _ONE_CORE, _BEHIND)


def keep_apart(ends: Iterable[Task], switches: Iterable[Task]) -> None:
    """A switch gets a core of its own. Which end it shared one with would move a flow by 20%."""
    _place(ends, _ALL_CORES - _ONE_CORE or _ALL_CORES, _FAIR)
    _place(switches, _ONE_CORE, _FAIR)


def take_the_lead(senders: Collection[Task], downstream: Collection[Task]) -> list[int]:
    """With both cores in use, other work would cut into a fair sender. Returns what to `move`."""
    _place(senders, _ONE_CORE, _SENDER)
    return movable([*senders, *downstream])


def movable(processes: Iterable[Task]) -> list[int]:
    return [t for each in processes for t in each.threads() if _is_movable(each, t)]


def move(threads: Iterable[int], core: int | None) -> None:
    """To one of two cores, or with None, back to all."""
    for thread in threads:
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, _ALL_CORES if core is None else {_TWO_CORES[core]})


def put_off_housekeeping(switches: Iterable[Task], slow_paths: Iterable[Task]) -> None:
    """Beside a kernel datapath, only a switch's slow path forwards. The rest can wait."""
    _place((each for each in switches if isinstance(each, CountsCores)), _ONE_CORE, _IDLE)
    _place(slow_paths, _ONE_CORE, _DOWNSTREAM)


def keep_core(
    senders: Iterable[Task], receivers: Iterable[Task], slow_paths: Iterable[Task]
) -> str:
    """The receivers go before the senders, and housekeeping runs only while the flow waits.

    A slow path goes before both. Starved, it would hold packets back until TCP sent them again.
    """
    _place(senders, _ONE_CORE, _DOWNSTREAM)
    _place(slow_paths, _ONE_CORE, _SLOW_PATH)
    return IN_ORDER if _place(receivers, _ONE_CORE, _RECEIVER) else "one core, fair"


def hurry(processes: Iterable[Task]) -> None:
    """Ahead of busy programs, on any core."""
    _place(processes, _ALL_CORES, _DOWNSTREAM)


def release(processes: Iterable[Task]) -> None:
    _place(processes, _ALL_CORES, _FAIR)


@contextmanager
def undisturbed(priority: int = _AGENT) -> Iterator[None]:
    """Nothing may come between the agent's reading of a counter and of the clock."""
    _prioritize(0, priority)
    try:
        yield
    finally:
        _prioritize(0, _FAIR)


def order_a_switch(workers: Iterable[Task], slow_paths: Iterable[Task]) -> None:
    """On one CPU, the fair scheduler would decide how many changes one revalidation covers."""
    _place(workers, _ONE_CORE, _IDLE)
    _place(slow_paths, _ONE_CORE, _SLOW_PATH)


def ahead_of_daemons() -> AbstractContextManager[None]:
    """The agent, and the tools that it starts. The fair scheduler would also decide how many of a
    client's requests a daemon takes in one pass, and so double its cost on some kernels."""
    return undisturbed(_SENDER)


@contextmanager
def on_the_quiet_core() -> Iterator[None]:
    os.sched_setaffinity(0, _ONE_CORE)
    try:
        yield
    finally:
        os.sched_setaffinity(0, _ALL_CORES)


def _place(processes: Iterable[Task], cores: set[int], priority: int) -> bool:
    granted = True
    for process, thread in ((k, thread) for k in processes for thread in k.threads()):
        with suppress(ProcessLookupError):  # threads come and go
            if _is_movable(process, thread):
                os.sched_setaffinity(thread, cores)
            granted &= _prioritize(thread, priority)
    return granted


def _is_movable(process: Task, thread: int) -> bool:
    return not (isinstance(process, CountsCores) and thread == process.pid)


def _prioritize(thread: int, priority: int) -> bool:
    policy = {_IDLE: os.SCHED_IDLE, _FAIR: os.SCHED_OTHER}.get(priority, os.SCHED_FIFO)
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(max(0, priority)))
    except PermissionError:
        return False
    return True
