"""Keep a program that we start from changing the machine. Each call is for a mount namespace."""

import tempfile
from pathlib import Path

from fabricbench.host import linux
from fabricbench.model.images import SCRATCH

_PER_NAMESPACE = ("/proc/sys/net", "/sys/devices/virtual/net")
_MACHINE_WIDE = (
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
    for path in _PER_NAMESPACE:
        linux.bind(path, path)
    for path in _MACHINE_WIDE:
        if Path(path).exists():
            linux.make_read_only(path)


def catch_writes(folder: str) -> None:
    """The folder reads as before, and what is written there vanishes with the sandbox."""
    upper, work = (tempfile.mkdtemp(dir=SCRATCH, prefix="overlay-") for _ in range(2))
    Path(upper).chmod(0o755)
    linux.mount_new("overlay", folder, f"lowerdir={folder},upperdir={upper},workdir={work}")
