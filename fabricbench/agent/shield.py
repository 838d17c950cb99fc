"""Keep a program that we start from changing the machine.

These functions change the mounts of the caller's mount namespace, which must be a private one.
"""

import tempfile
from pathlib import Path

from fabricbench.host import linux
from fabricbench.model.images import SCRATCH

_PER_NAMESPACE = ("/proc/sys/net", "/sys/devices/virtual/net")
MACHINE_WIDE = (
    # Some kernels let any namespace write these, though there is one of each on the machine.
    "/proc/sys/net/ipv4/tcp_allowed_congestion_control",
    "/proc/sys/net/netfilter/nf_conntrack_buckets",
    "/proc/sys/net/netfilter/nf_conntrack_expect_max",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/proc/sys/net/netfilter/nf_hooks_lwtunnel",
    "/proc/sys",
    "/proc/irq",
    "/proc/bus",
    "/proc/sysrq-trigger",
    "/sys",
)


def freeze_machine_settings() -> None:
    """Make machine-wide settings read-only, and leave those of a network namespace writable."""
    for path in _PER_NAMESPACE:
        linux.bind(path, path)  # A mount of its own stays writable below a read-only one.
    for path in MACHINE_WIDE:
        if Path(path).exists():
            linux.make_read_only(path)


def catch_writes(folder: str) -> None:
    """Put an overlay on a folder, so that what is written there vanishes with the sandbox."""
    upper = tempfile.mkdtemp(dir=SCRATCH, prefix="overlay-")
    work = tempfile.mkdtemp(dir=SCRATCH, prefix="overlay-")
    Path(upper).chmod(0o755)
    linux.mount_new("overlay", folder, f"lowerdir={folder},upperdir={upper},workdir={work}")
