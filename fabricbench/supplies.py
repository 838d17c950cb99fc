"""Files that containers and VMs start from. They are made outside the sandbox, and cached."""

from dataclasses import dataclass, field
from pathlib import Path

BOOT_SECONDS = 120
"""A VM that takes longer than this has not booted."""


@dataclass(frozen=True)
class VmImage:
    kernel: Path
    initramfs: Path
    memory_mib: int


@dataclass(frozen=True)
class Supplies:
    container_image: Path | None = None
    cgroup: str = "fabricbench"
    """The name of the cgroup for Docker engines."""
    vm_images: dict[bool, VmImage] = field(default_factory=dict)
    """By whether they hold the traffic tools."""
