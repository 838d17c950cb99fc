"""Make the system calls that Python's `os` may lack."""

import ctypes
import os
import platform
import struct
from pathlib import Path

# Flags of unshare(2)
NEW_MOUNT = 0x20000
NEW_CGROUP = 0x2000000
NEW_UTS = 0x4000000
NEW_IPC = 0x8000000
NEW_PID = 0x20000000
NEW_NET = 0x40000000

# Flags of mount(2) and umount2(2)
_READ_ONLY = 0x1
_NO_SUID_DEV_EXEC = 0x2 | 0x4 | 0x8
_REMOUNT = 0x20
_BIND = 0x1000
_RECURSIVE = 0x4000
_PRIVATE = 0x40000
_DETACH = 2

# Numbers of system calls
_PIDFD_OPEN = 434
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}

# Arguments of memfd_create(2) and perf_event_open(2)
_CLOSE_ON_EXEC = 1
_SOFTWARE_EVENT = 1
_TASK_CLOCK = 1
_EXCLUDE_KERNEL = 1 << 5
_PERF_CLOSE_ON_EXEC = 8

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, call: str) -> None:
    """Raise OSError from errno if the result of that call is not 0."""
    if result:
        code = ctypes.get_errno()
        raise OSError(code, f"{call}: {os.strerror(code)}")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def setns(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0), "setns")


# Pythons from conda and uv are built for old C libraries, and so lack these two.
def pidfd_open(pid: int) -> int:
    return _descriptor(_libc.syscall(_PIDFD_OPEN, pid, 0), "pidfd_open")


def memfd_create(name: str) -> int:
    return _descriptor(_libc.memfd_create(name.encode(), _CLOSE_ON_EXEC), "memfd_create")


def open_task_clock() -> int:
    """Open a perf counter of the nanoseconds for which this thread has run on a core."""
    # A container may allow only counters that exclude the kernel. This event counts the same.
    attributes = struct.pack("IIQ24xQ16x", _SOFTWARE_EVENT, 64, _TASK_CLOCK, _EXCLUDE_KERNEL)
    call = _PERF_EVENT_OPEN[platform.machine()]
    opened = _libc.syscall(call, attributes, 0, -1, -1, ctypes.c_ulong(_PERF_CLOSE_ON_EXEC))
    return _descriptor(opened, "perf_event_open")


def _descriptor(result: int, call: str) -> int:
    _check(result < 0, call)
    return result


def _mount(
    source: str | Path, target: str | Path, kind: str, flags: int, options: str = ""
) -> None:
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode())
    _check(_libc.mount(*arguments, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def keep_mounts_private() -> None:
    """Keep later mounts in this namespace from spreading to the machine's own."""
    _mount("none", "/", "", _RECURSIVE | _PRIVATE)


def mount_new(kind: str, target: str | Path, options: str = "") -> None:
    """Mount a new file system of that kind, such as `tmpfs` or `sysfs`."""
    flags = 0 if kind in ("tmpfs", "overlay") else _NO_SUID_DEV_EXEC
    _mount(kind, target, kind, flags, options)


def unmount(target: str | Path) -> None:
    _check(_libc.umount2(os.fsencode(target), _DETACH), f"umount {target}")


def bind(source: str | Path, target: str | Path) -> None:
    _mount(source, target, "", _BIND | _RECURSIVE)


def make_read_only(path: str | Path) -> None:
    """Make a folder read-only. Bind mounts that were made below it beforehand stay writable."""
    bind(path, path)
    _mount("none", path, "", _REMOUNT | _BIND | _READ_ONLY | _NO_SUID_DEV_EXEC)
