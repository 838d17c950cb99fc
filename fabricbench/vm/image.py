"""A VM's kernel and initramfs, made from the machine's own files."""

import platform
from importlib.resources import files
from pathlib import Path

from fabricbench.cache import cache_home, cached_folder
from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.guest.initramfs import boot_files, write_archive
from fabricbench.guest.kernel import Kernel, find_kernel, installed_releases
from fabricbench.supplies import VmImage
from fabricbench.toolbox import fingerprint, tool_files

_MODULES = ("virtio_pci", "virtio_console", "virtio_net")
# Debian's 6.1 needs 128 MiB to boot, and sockperf sets a large log aside.
MEMORY_MIB = {False: 128, True: 256}


def vm_image(kernel: Kernel, has_tools: bool) -> VmImage:
    init = (files("fabricbench.vm") / "init.sh").read_bytes()
    content = boot_files(kernel, _MODULES, init) | (tool_files() if has_tools else {})

    def write(folder: Path) -> None:
        with (folder / "initramfs").open("wb") as out:
            write_archive(out, content)

    folder = cached_folder("tools", f"vm-{fingerprint(content)}", write)
    return VmImage(kernel.image, folder / "initramfs", MEMORY_MIB[has_tools])


def candidate_kernels() -> list[str]:
    """The running kernel, another installed one, or a package that `./run` has downloaded."""
    installed = sorted(installed_releases(), key=lambda each: each != platform.release())
    return [*installed, *map(str, cache_home().glob("vm-kernel/*.deb"))]


def default_kernel() -> Kernel:
    faults = []
    for candidate in candidate_kernels():
        try:
            return find_kernel(candidate)
        except BadInput as fault:
            faults.append(f" ({fault})")
    raise MissingPrerequisite(
        f"no installed kernel can boot a VM{''.join(faults[:1])}: use ./run, or "
        "`apt-get download` a linux-image package and give it as --vm-kernel"
    )
