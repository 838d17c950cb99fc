"""Find the programs that fabrics need, or say how to get them."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

from fabricbench.errors import FabricError, MissingPrerequisite, NeedsRoot
from fabricbench.host.disk import lack_of_room_in

# Daemons live in sbin, which a plain user's PATH often lacks.
SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])

# Each row has some programs, their package in Debian, and their package in Fedora or RHEL.
_PACKAGES = {
    program: packages
    for programs, *packages in (
        ("busybox", "busybox-static", "busybox"),
        ("depmod modprobe", "kmod", "kmod"),
        ("docker dockerd", "docker.io", "moby-engine"),
        ("dpkg-deb", "dpkg", "dpkg"),
        ("ip", "iproute2", "iproute"),
        ("tc", "iproute2", "iproute-tc"),
        ("ip6tables-legacy-save iptables-legacy-save", "iptables", "iptables-legacy"),
        ("iptables iptables-restore iptables-save", "iptables", "iptables-nft"),
        ("ldd", "libc-bin", "glibc-common"),
        ("libarchive", "libarchive13", "libarchive"),
        ("liblsan", "liblsan0", "liblsan"),
        ("nft", "nftables", "nftables"),
        ("nsenter setpriv unshare", "util-linux", "util-linux"),
        ("ovn-controller", "ovn-host", "ovn-host"),
        ("ovn-nbctl", "ovn-common", "ovn"),
        ("ovn-northd", "ovn-central", "ovn-central"),
        ("ovs-vswitchd ovs-vsctl", "openvswitch-switch", "openvswitch"),
        ("ovs-ofctl ovsdb-client ovsdb-tool", "openvswitch-common", "openvswitch"),
        ("perf", "linux-perf", "perf"),
        ("ping", "iputils-ping", "iputils"),
        ("qemu-system-x86_64", "qemu-system-x86", "qemu-kvm"),
        ("ssh", "openssh-client", "openssh-clients"),
        ("xz", "xz-utils", "xz"),
    )
    for program in programs.split()
}
_NOT_IN_RHEL = {
    **dict.fromkeys(("busybox", "dpkg", "iperf", "iptables-legacy", "nuttcp", "sockperf"), "EPEL"),
    **dict.fromkeys(("openvswitch", "ovn", "ovn-host", "ovn-central"), "Fast Datapath, by version"),
    "moby-engine": "Docker's own repository, as docker-ce",
}
_OFF_THE_PATH = {
    "qemu-system-x86_64": ("/usr/libexec/qemu-kvm",),
    "virtiofsd": ("/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd", "/usr/lib/virtiofsd"),
}
_DEADLINE_SECONDS = 300


def require(program: str) -> str:
    """Return a program's path, or raise an error that says how to install it."""
    for name in (program, *_OFF_THE_PATH.get(program, ())):
        if path := shutil.which(name, path=SEARCH_PATH):
            return path
    raise MissingPrerequisite(f"{program} is not installed: {how_to_install(program)}")


def how_to_install(program: str) -> str:
    debian, fedora = _PACKAGES.get(program, (program, program))  # most packages have its name
    if shutil.which("apt-get") or not shutil.which("dnf"):
        return f"use ./run, or `apt-get install {debian}`"
    if fedora in _NOT_IN_RHEL:
        return f"use `dnf install {fedora}` (on RHEL, look in {_NOT_IN_RHEL[fedora]})"
    return f"use `dnf install {fedora}`"


def require_binding(module: str, extra: str) -> None:
    """Raise unless a Python module is there, and name the extra of our package that brings it."""
    if not importlib.util.find_spec(module):
        raise MissingPrerequisite(
            f"Python's {module} is not installed: use ./run, or `pip install fabricbench[{extra}]`"
        )


def find_perf() -> str:
    """Find a real `perf`. Ubuntu's is a script that refuses every kernel but the packaged one."""
    packaged = sorted(Path("/usr/lib/linux-tools").glob("*/perf"))
    return str(packaged[-1]) if packaged else require("perf")


def require_root(what: str) -> None:
    if os.geteuid() != 0:
        raise NeedsRoot(f"a private {what} needs root: run it with sudo")


def killed_with_parent(*argv: str) -> list[str]:
    """Wrap a command so that the kernel kills it when the thread that starts it ends."""
    return [require("setpriv"), "--pdeathsig", "KILL", *argv]


def output_of(name: str, *arguments: str | Path) -> bytes:
    """Run a program to its end. A failure raises FabricError with its last complaint."""
    command = [require(name), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_DEADLINE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise FabricError(f"{name} did not finish in {_DEADLINE_SECONDS} s") from None
    if done.returncode != 0:
        errors = done.stderr.decode(errors="replace").strip()
        complaint = lack_of_room_in(errors) or errors.rpartition("\n")[2]
        raise FabricError(complaint or f"{name} ended with status {done.returncode}")
    return done.stdout
