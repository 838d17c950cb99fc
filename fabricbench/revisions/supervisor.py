"""A program that runs a build, and ends all that the build has started.

The first line of its input holds the arguments of `subprocess.Popen`, as JSON. The input ends when
fabricbench does, even by SIGKILL. A process group would not hold `timeout`, `setsid` or a daemon,
and a PID namespace needs a privilege that CI containers lack, so this adopts the build's orphans.

It is run by its path, and imports only the standard library.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_RUN = 127  # as a shell has it


def main() -> int:
    arguments = json.loads(sys.stdin.readline())
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        raise OSError(ctypes.get_errno(), "prctl")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        # In a session of its own, a script's `kill 0` does not reach this process.
        build = subprocess.Popen(**arguments, stdin=subprocess.DEVNULL, start_new_session=True)
        threading.Thread(target=_stop_when_input_ends, daemon=True).start()
        return _status_of(build.pid)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr)
        return _CANNOT_RUN
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()


def _stop_when_input_ends() -> None:
    """Wait until fabricbench has ended, and then stop the main thread."""
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _status_of(build: int) -> int:
    """Wait for the build, and reap the orphans that end before it."""
    while True:
        ended, wait_status = os.wait()
        if ended == build:
            status = os.waitstatus_to_exitcode(wait_status)
            return status if status >= 0 else 128 - status


def _end_descendants() -> None:
    """Kill one generation at a time, since a killed child leaves its own children to us."""
    while killed := [child for child in _children() if _kill(child)]:
        for child in killed:
            os.waitpid(child, 0)


def _children() -> list[int]:
    children = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            _state, parent, *_ = (process / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                children.append(int(process.name))
    return children


def _kill(child: int) -> bool:
    """Kill a child, and return whether we were allowed to."""
    try:
        os.kill(child, signal.SIGKILL)
    except PermissionError:  # the build has started it through sudo
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
