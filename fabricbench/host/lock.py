"""Two runs on one machine never measure at once."""

import fcntl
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
_RANGE = struct.Struct("hhqqi4x")  # struct flock
WAITING = "waiting for another fabricbench run"


@contextmanager
def machine_lock(say: Callable[[str], None]) -> Iterator[None]:
    descriptor = os.open(_LOCKED_NODE, os.O_RDONLY)
    try:
        # Those who wait each lock the byte at their time of arrival, and go in that order.
        arrival = time.time_ns()
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _RANGE.pack(fcntl.F_RDLCK, 0, arrival, 1, 0))
        if not _take(descriptor, arrival):
            say(
                f"{WAITING}{_holder()} to end: "
                "two runs that measure at once would slow each other down"
            )
            deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
            while not _take(descriptor, arrival):
                if time.monotonic() > deadline:
                    raise FabricError(f"another run{_holder()} has held the machine for two hours")
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def is_taken() -> bool:
    return bool(_holder())


def _take(descriptor: int, arrival: int) -> bool:
    earlier = fcntl.fcntl(
        descriptor, fcntl.F_OFD_GETLK, _RANGE.pack(fcntl.F_WRLCK, 0, 0, arrival, 0)
    )
    if _RANGE.unpack(earlier)[0] != fcntl.F_UNLCK:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _holder() -> str:
    node = _LOCKED_NODE.stat()
    identity = f"{os.major(node.st_dev):02x}:{os.minor(node.st_dev):02x}:{node.st_ino}"
    rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    return next(
        (f" (process {row[4]})" for row in rows if (row[1], row[5]) == ("FLOCK", identity)), ""
    )
