"""The outside programs that preparing and booting a guest needs."""

import os
import shutil
import subprocess
from pathlib import Path

from fabricbench.errors import FabricError, MissingPrerequisite

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DEADLINE_SECONDS = 300
DEBIAN_PACKAGES = {
    "busybox": "busybox-static",
    "depmod": "kmod",
    "dpkg-deb": "dpkg",
    "gzip": "gzip",
    "modprobe": "kmod",
    "qemu-system-x86_64": "qemu-system-x86",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "xz": "xz-utils",
    "zstd": "zstd",
}


def search_path() -> str:
    """The caller's PATH, then the system's: an ordinary user's lacks sbin."""
    return os.pathsep.join([*os.get_exec_path(), SYSTEM_PATH])


def find_program(name: str) -> str:
    found = shutil.which(name, path=search_path())
    if found is None:
        raise MissingPrerequisite(
            f"a guest kernel needs {name}: apt-get install {DEBIAN_PACKAGES[name]}"
        )
    return found


def output_of(name: str, *arguments: str | Path) -> bytes:
    """Run a program to its end. A failure raises FabricError with its last complaint."""
    command = [find_program(name), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=DEADLINE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise FabricError(f"{name} did not finish in {DEADLINE_SECONDS} s") from None
    if done.returncode != 0:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise FabricError(complaint or f"{name} ended with status {done.returncode}")
    return done.stdout
