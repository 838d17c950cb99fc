"""The cores on which a flow's processes run, and their priorities.

Left to the fair scheduler, sender, switch and receiver settle into one of several rhythms, and
flows of one fabric differ by 5%. With the switch and the receiver at real-time priority on the
sender's core, each packet is carried to its end before the next is sent. The rate is then the
inverse of what a packet costs, and a UDP sender cannot outrun its receiver.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from fabricbench.agent.program import Task, UnpinnableMainThread

# The results record which of these was achieved, since a container may forbid real-time priority.
UNPLACED = "all cores"
IN_ORDER = "one core, in order"
_UNORDERED = "one core, fair"

_ALL_CORES = os.sched_getaffinity(0)
_ONE_CORE = {max(_ALL_CORES)}  # the first core tends to take the machine's interrupts
_OTHER_CORES = _ALL_CORES - _ONE_CORE or _ONE_CORE
_TWO_CORES = max(_ONE_CORE), max(_OTHER_CORES)

_THIS_THREAD = 0

# The priorities, from the lowest. Those above 0 are real-time priorities, with these numbers.
_IDLE = -1
_FAIR = 0
_BEHIND_SENDER = 1
_SENDER = 2
_DOWNSTREAM = 3
_RECEIVER = 4
_SLOW_PATH = 5
_AGENT = 6


def share_one_core(senders: Iterable[Task], downstream: Iterable[Task]) -> str:
    """Put a flow on one core, with the senders last in line. Return what was achieved."""
    _place(senders, _ONE_CORE, _FAIR)
    is_in_order = _place(downstream, _ONE_CORE, _DOWNSTREAM)
    return IN_ORDER if is_in_order else _UNORDERED


def send_first(senders: Iterable[Task], downstream: Iterable[Task]) -> None:
    """Put a sender that waits after each batch first in line, so the switch gets whole batches."""
    _place(senders, _ONE_CORE, _SENDER)
    _place(downstream, _ONE_CORE, _BEHIND_SENDER)


def keep_apart(ends: Iterable[Task], switches: Iterable[Task]) -> None:
    """Give the switch a core of its own. Which end it shared one with would move a flow by 20%."""
    _place(ends, _OTHER_CORES, _FAIR)
    _place(switches, _ONE_CORE, _FAIR)


def take_the_lead(senders: Collection[Task], downstream: Collection[Task]) -> list[int]:
    """Give the senders real-time priority too, and return the flow's threads for `move`.

    When the two sides take both cores, any other work would cut into a fair sender's turn.
    """
    _place(senders, _ONE_CORE, _SENDER)
    return movable_threads([*senders, *downstream])


def movable_threads(processes: Iterable[Task]) -> list[int]:
    """Return the threads of those processes that may be held to a core."""
    threads = []
    for process in processes:
        threads += [thread for thread in process.threads() if _is_movable(process, thread)]
    return threads


def move(threads: Iterable[int], core: int | None) -> None:
    """Hold those threads to core 0 or 1 of the two in use. With None, give them all cores again."""
    cores = _ALL_CORES if core is None else {_TWO_CORES[core]}
    for thread in threads:
        with suppress(ProcessLookupError):  # threads come and go
            os.sched_setaffinity(thread, cores)


def put_off_housekeeping(switches: Iterable[Task], slow_paths: Iterable[Task]) -> None:
    """Let a kernel datapath's switch run only when all else waits, except for its slow path."""
    daemons = [switch for switch in switches if isinstance(switch, UnpinnableMainThread)]
    _place(daemons, _ONE_CORE, _IDLE)
    _place(slow_paths, _ONE_CORE, _DOWNSTREAM)


def keep_core(
    senders: Iterable[Task], receivers: Iterable[Task], slow_paths: Iterable[Task]
) -> str:
    """Let nothing else run on the core unless the flow waits. Return what was achieved.

    The receivers go before the senders, and a slow path before both. If it were starved, it would
    hold packets back until TCP sent them again.
    """
    _place(senders, _ONE_CORE, _DOWNSTREAM)
    _place(slow_paths, _ONE_CORE, _SLOW_PATH)
    is_in_order = _place(receivers, _ONE_CORE, _RECEIVER)
    return IN_ORDER if is_in_order else _UNORDERED


def hurry(processes: Iterable[Task]) -> None:
    """Put those processes ahead of busy programs, on any core."""
    _place(processes, _ALL_CORES, _DOWNSTREAM)


def order_a_switch(workers: Iterable[Task], slow_paths: Iterable[Task]) -> None:
    """Let a switch's revalidators run only when all else waits, and its slow path at once.

    On one CPU, the fair scheduler would decide how many changes one revalidation covers.
    """
    _place(workers, _ONE_CORE, _IDLE)
    _place(slow_paths, _ONE_CORE, _SLOW_PATH)


def release(processes: Iterable[Task]) -> None:
    """Give those processes back to the fair scheduler, on all cores."""
    _place(processes, _ALL_CORES, _FAIR)


@contextmanager
def undisturbed(priority: int = _AGENT) -> Iterator[None]:
    """Run this thread ahead of all others, so that nothing comes between a count and its time."""
    _prioritize(_THIS_THREAD, priority)
    try:
        yield
    finally:
        _prioritize(_THIS_THREAD, _FAIR)


def ahead_of_daemons() -> AbstractContextManager[None]:
    """Run this thread, and the tools that it starts, ahead of the daemons.

    The fair scheduler would decide how many of a client's requests a daemon takes in one pass, and
    so double the daemon's cost on some kernels.
    """
    return undisturbed(_SENDER)


@contextmanager
def on_the_single_core() -> Iterator[None]:
    """Hold this thread, and the programs that it starts, to the core of single-core flows."""
    os.sched_setaffinity(_THIS_THREAD, _ONE_CORE)
    try:
        yield
    finally:
        os.sched_setaffinity(_THIS_THREAD, _ALL_CORES)


@contextmanager
def sending_from(core: int | None) -> Iterator[None]:
    """Treat this thread, and the programs that it starts, as the sender of a single-core flow.

    `core` is 0 or 1 if the two sides run side by side, and None if they take turns.
    """
    if core is None:
        with on_the_single_core():
            yield
        return
    move([_THIS_THREAD], core)
    try:
        with undisturbed(_SENDER):
            yield
    finally:
        move([_THIS_THREAD], None)


def _place(processes: Iterable[Task], cores: set[int], priority: int) -> bool:
    """Set the cores and the priority of each thread. Return whether the priority was granted."""
    is_granted = True
    for process in processes:
        for thread in process.threads():
            with suppress(ProcessLookupError):  # threads come and go
                if _is_movable(process, thread):
                    os.sched_setaffinity(thread, cores)
                is_granted &= _prioritize(thread, priority)
    return is_granted


def _is_movable(process: Task, thread: int) -> bool:
    """Return False for the first thread of a daemon that restarts the others if that one moves."""
    return not (isinstance(process, UnpinnableMainThread) and thread == process.pid)


def _prioritize(thread: int, priority: int) -> bool:
    """Set a thread's priority, and return whether that was permitted."""
    if priority == _IDLE:
        policy = os.SCHED_IDLE
    elif priority == _FAIR:
        policy = os.SCHED_OTHER
    else:
        policy = os.SCHED_FIFO
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(max(0, priority)))
    except PermissionError:
        return False
    return True
