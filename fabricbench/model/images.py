"""Files that a target boots and that containers and VMs start from."""

from dataclasses import dataclass
from pathlib import Path

SCRATCH = Path("/run/fabricbench")
"""Where programs write. It is in memory, and vanishes with its sandbox, container or VM."""


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path
    """An indexed <root>/lib/modules/<release> folder in the cache."""
    release: str
    file_sharing: tuple[str, ...] = ("9p",)
    """The ways in which it can mount the machine's files."""


@dataclass(frozen=True)
class ContainerImage:
    archive: Path
    cgroup: str
    """The name of the cgroup for the engines that run it."""


@dataclass(frozen=True)
class VmImage:
    kernel: Path
    initramfs: Path
    memory_mib: int


@dataclass(frozen=True)
class VmImages:
    by_node: dict[str, VmImage]
