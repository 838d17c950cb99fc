"""Give private Docker engines a cgroup, and remove it afterwards.

A cgroup is the one thing that the kernel does not take away with a sandbox. A janitor outside the
sandbox therefore removes it once the run has ended in any way.
"""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from fabricbench.host import linux
from fabricbench.host.suite_folder import PACKAGE_PARENT

_ROOT = Path("/sys/fs/cgroup")
_TIMEOUT_SECONDS = 60


class Janitor:
    """A janitor is a process that removes the run's cgroup when its standard input is closed."""

    def __init__(self) -> None:
        self.cgroup = f"fabricbench-{uuid.uuid4().hex[:12]}"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self.cgroup],
            env=os.environ | {"PYTHONPATH": str(PACKAGE_PARENT)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # so that it outlives a signal to pytest's whole group
        )

    def close(self) -> None:
        self._process.communicate(timeout=2 * _TIMEOUT_SECONDS)


def enter(name: str) -> None:
    """Move this process into a new cgroup below `name`, and hide all cgroups above it.

    The caller must be in a mount namespace of its own, since this replaces /sys.
    """
    while os.path.ismount("/sys"):  # runc would go by the machine's cgroup mounts, hidden or not
        linux.unmount("/sys")
    linux.mount_new("sysfs", "/sys")
    cgroup = _mount_own_cgroup() / name / uuid.uuid4().hex[:12]
    cgroup.mkdir(parents=True)
    (cgroup / "cgroup.procs").write_text("0")
    linux.unmount(_ROOT)
    _mount_own_cgroup()


def _mount_own_cgroup() -> Path:
    """Mount this process's cgroup as the root of all cgroups, and return its folder.

    Under cgroup version 1, only the devices controller is mounted, since Docker needs no other.
    """
    # From the first cgroup namespace, a mount would set the options of the machine's own.
    linux.unshare(linux.NEW_CGROUP)
    linux.mount_new("tmpfs", _ROOT)
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        controllers = line.split(":")[1]
        if "devices" in controllers.split(","):
            (_ROOT / "devices").mkdir()
            linux.mount_new("cgroup", _ROOT / "devices", controllers)
            return _ROOT / "devices"
    linux.mount_new("cgroup2", _ROOT)
    return _ROOT


def _remove_when_orphaned(name: str) -> None:
    """Wait until the run closes our standard input or dies, and then remove its cgroups."""
    sys.stdin.buffer.read()
    linux.unshare(linux.NEW_MOUNT)
    linux.keep_mounts_private()
    top = _mount_own_cgroup() / name
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while top.exists() and time.monotonic() < deadline:
        for folder, _, _ in os.walk(top, topdown=False):
            with suppress(OSError):  # its processes are still dying
                Path(folder).rmdir()
        time.sleep(0.02)


if __name__ == "__main__":
    _remove_when_orphaned(sys.argv[1])
