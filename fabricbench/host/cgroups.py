"""A cgroup for private Docker engines. It is the one thing that the kernel does not take away
with a sandbox, so a janitor outside the sandbox removes it once the run has ended in any way.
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
    """Move into a new cgroup below `name`, and see nothing above it. For a mount namespace."""
    while os.path.ismount("/sys"):  # runc would go by the machine's cgroup mounts, hidden or not
        linux.unmount("/sys")
    linux.mount_new("sysfs", "/sys")
    own = _mount() / name / uuid.uuid4().hex[:12]
    own.mkdir(parents=True)
    (own / "cgroup.procs").write_text("0")
    linux.unmount(_ROOT)
    _mount()


def _mount() -> Path:
    """Returns our own cgroup. Of version 1, Docker needs only the devices controller."""
    # From the first cgroup namespace, a mount would set the options of the machine's own.
    linux.unshare(linux.NEW_CGROUP)
    linux.mount_new("tmpfs", _ROOT)
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        if "devices" in (controllers := line.split(":")[1]).split(","):
            (_ROOT / "devices").mkdir()
            linux.mount_new("cgroup", _ROOT / "devices", controllers)
            return _ROOT / "devices"
    linux.mount_new("cgroup2", _ROOT)
    return _ROOT


def _remove_when_orphaned(name: str) -> None:
    sys.stdin.buffer.read()
    linux.unshare(linux.NEW_MOUNT)
    linux.keep_mounts_private()
    top, deadline = _mount() / name, time.monotonic() + _TIMEOUT_SECONDS
    while top.exists() and time.monotonic() < deadline:
        for folder, _, _ in os.walk(top, topdown=False):
            with suppress(OSError):  # its processes are still dying
                Path(folder).rmdir()
        time.sleep(0.02)


if __name__ == "__main__":
    _remove_when_orphaned(sys.argv[1])
