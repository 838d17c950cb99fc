"""These classes name the files that a target boots, and that containers and VMs start from."""

from dataclasses import dataclass
from pathlib import Path

SCRATCH = Path("/run/fabricbench")
"""Programs write here. It is in memory, and vanishes with its sandbox, container or VM."""


@dataclass(frozen=True)
class Kernel:
    """This is a kernel that a guest or a VM can boot."""

    image: Path
    modules: Path
    """This is an indexed <root>/lib/modules/<release> folder in the cache."""
    release: str
    file_sharing: tuple[str, ...] = ("9p",)
    """The kernel can mount the machine's files in these ways."""


@dataclass(frozen=True)
class ContainerImage:
    """This is the archive from which containers start."""

    archive: Path
    cgroup: str
    """The Docker engines that run it are put below the cgroup of this name."""


@dataclass(frozen=True)
class VmImage:
    """This is what one VM boots, and how much memory it gets."""

    kernel: Path
    initramfs: Path
    memory_mib: int


@dataclass(frozen=True)
class VmImages:
    """This holds the image of each VM in a fabric."""

    by_node: dict[str, VmImage]
