"""This lock keeps two runs on one machine from measuring at once."""

import fcntl
import logging
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fabricbench.errors import FabricError

# Every user can open this node and nothing else locks it. Unlike a lock file, it leaves nothing
# behind after kill -9.
_LOCKED_NODE = Path("/dev/full")
_LONGEST_WAIT_SECONDS = 2 * 3600
_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid


@contextmanager
def machine_lock(say: Callable[[str], None]) -> Iterator[None]:
    """Hold the machine during this block. If another run has it, tell the user and wait in line."""
    descriptor = os.open(_LOCKED_NODE, os.O_RDONLY)
    try:
        # Each run locks the byte whose offset is its time of arrival, and they go in that order.
        arrival = time.time_ns()
        place_in_line = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, arrival, 1, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, place_in_line)
        if not _try_to_lock(descriptor, arrival):
            notice = (
                f"waiting for another fabricbench run{_describe_holder()} to end: "
                "two runs that measure at once would slow each other down"
            )
            say(notice)
            # A command that runs us in a child process passes this record on to its user.
            logging.getLogger(__name__).info(notice)
            deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
            while not _try_to_lock(descriptor, arrival):
                if time.monotonic() > deadline:
                    holder = _describe_holder()
                    raise FabricError(f"another run{holder} has held the machine for two hours")
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def is_taken() -> bool:
    """Tell whether a run holds the machine now."""
    return bool(_describe_holder())


def _try_to_lock(descriptor: int, arrival: int) -> bool:
    """Take the lock and return True, unless it is held or an earlier run still waits for it."""
    earlier_places = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, arrival, 0)
    conflict, *_ = _FLOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, earlier_places))
    if conflict != fcntl.F_UNLCK:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _describe_holder() -> str:
    """Return ` (process PID)` for the run that holds the lock, or an empty string if none does."""
    node = _LOCKED_NODE.stat()
    identity = f"{os.major(node.st_dev):02x}:{os.minor(node.st_dev):02x}:{node.st_ino}"
    for line in Path("/proc/locks").read_text().splitlines():
        _, kind, _, _, pid, locked_file, *_ = line.split()
        if kind == "FLOCK" and locked_file == identity:
            return f" (process {pid})"
    return ""
