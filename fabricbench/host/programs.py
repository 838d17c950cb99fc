"""Find the programs that fabrics need, or say how to get them."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

from fabricbench.errors import FabricError, MissingPrerequisite, NeedsRoot

# Daemons live in sbin, which a plain user's PATH often lacks.
SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])

# Debian's package for each program that is not named after it.
_PACKAGES = {
    "busybox": "busybox-static",
    "depmod": "kmod",
    "docker": "docker.io",
    "dockerd": "docker.io",
    "dpkg-deb": "dpkg",
    "ip": "iproute2",
    "ip6tables-legacy-save": "iptables",
    "iptables-legacy-save": "iptables",
    "iptables-restore": "iptables",
    "iptables-save": "iptables",
    "ldd": "libc-bin",
    "modprobe": "kmod",
    "nft": "nftables",
    "nsenter": "util-linux",
    "ovn-controller": "ovn-host",
    "ovn-nbctl": "ovn-common",
    "ovn-northd": "ovn-central",
    "ovs-vswitchd": "openvswitch-switch",
    "ovs-ofctl": "openvswitch-common",
    "ovs-vsctl": "openvswitch-switch",
    "ovsdb-client": "openvswitch-common",
    "ovsdb-tool": "openvswitch-common",
    "perf": "linux-perf",
    "ping": "iputils-ping",
    "setpriv": "util-linux",
    "qemu-system-x86_64": "qemu-system-x86",
    "ssh": "openssh-client",
    "tc": "iproute2",
    "unshare": "util-linux",
    "xz": "xz-utils",
}
_DEADLINE_SECONDS = 300


def require(program: str) -> str:
    found = shutil.which(program, path=SEARCH_PATH)
    if not found:
        package = _PACKAGES.get(program, program)
        raise MissingPrerequisite(
            f"{program} is not installed: use ./run, or `apt-get install {package}`"
        )
    return found


def require_binding(module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise MissingPrerequisite(
            f"Python's {module} is not installed: use ./run, or `pip install fabricbench[{extra}]`"
        )


def find_perf() -> str:
    """Ubuntu's `perf` is a script that refuses every kernel but the packaged one's."""
    packaged = sorted(Path("/usr/lib/linux-tools").glob("*/perf"))
    return str(packaged[-1]) if packaged else require("perf")


def require_root(what: str) -> None:
    if os.geteuid():
        raise NeedsRoot(f"a private {what} needs root: run it with sudo")


def dying_with_us(*argv: str) -> list[str]:
    """The command, killed when the thread that starts it ends."""
    return [require("setpriv"), "--pdeathsig", "KILL", *argv]


def output_of(name: str, *arguments: str | Path) -> bytes:
    """Run a program to its end. A failure raises FabricError with its last complaint."""
    command = [require(name), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_DEADLINE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise FabricError(f"{name} did not finish in {_DEADLINE_SECONDS} s") from None
    if done.returncode != 0:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise FabricError(complaint or f"{name} ended with status {done.returncode}")
    return done.stdout
