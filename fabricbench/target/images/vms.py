"""A VM's kernel and initramfs, made from the machine's own files."""

import platform
from functools import cache
from importlib.resources import files
from pathlib import Path

from fabricbench.errors import BadInput, MissingPrerequisite
from fabricbench.host.cache import cache_home, cached_folder
from fabricbench.host.programs import require, require_binding, require_root
from fabricbench.model.images import Kernel, VmImage, VmImages
from fabricbench.model.recipe import Preparer
from fabricbench.model.target import Target
from fabricbench.target.images.initramfs import boot_files, write_archive
from fabricbench.target.images.kernel import find_kernel, installed_releases
from fabricbench.target.images.modules import VM_MODULES
from fabricbench.target.images.tools import fingerprint, tool_files
from fabricbench.topology import Topology, VirtualMachine

# Debian's 6.1 needs 128 MiB to boot, and sockperf sets a large log aside.
MEMORY_MIB = {False: 128, True: 256}


class VmPreparer(Preparer):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._image = cache(self._make)

    def prepare(self, topology: Topology) -> VmImages:
        return VmImages(
            {vm.name: self._image(vm.has_tools) for vm in topology.every(VirtualMachine)}
        )

    def _make(self, has_tools: bool) -> VmImage:
        if self.target.kernel:
            raise MissingPrerequisite("VMs do not run inside a guest: leave out --kernel")
        require("qemu-system-x86_64")
        require_binding("libvirt", extra="libvirt")
        require_root("libvirt")
        return vm_image(self.target.vm_kernel or default_kernel(), has_tools)


def vm_image(kernel: Kernel, has_tools: bool) -> VmImage:
    init = (files("fabricbench.target.images") / "vm_init.sh").read_bytes()
    content = boot_files(kernel, VM_MODULES, init) | (tool_files() if has_tools else {})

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
            return find_kernel(candidate, VM_MODULES)
        except BadInput as fault:
            faults.append(f" ({fault})")
    raise MissingPrerequisite(
        f"no installed kernel can boot a VM{''.join(faults[:1])}: use ./run, or "
        "`apt-get download` a linux-image package and give it as --vm-kernel"
    )
