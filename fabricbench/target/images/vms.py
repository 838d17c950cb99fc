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

BARE_VM_MIB = 128  # Debian's Linux 6.1 needs this much to boot.
_VM_WITH_TOOLS_MIB = 256  # sockperf sets a large log aside.


class VmPreparer(Preparer):
    """Checks that VMs can run, and makes one image with the traffic tools and one without."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._image = cache(self._make_image)

    def prepare(self, topology: Topology) -> VmImages:
        return VmImages(
            {vm.name: self._image(vm.has_tools) for vm in topology.every(VirtualMachine)}
        )

    def _make_image(self, has_tools: bool) -> VmImage:
        if self.target.kernel:
            raise MissingPrerequisite("VMs do not run inside a guest: leave out --kernel")
        require("qemu-system-x86_64")
        require_binding("libvirt", extra="libvirt")
        require_root("libvirt")
        return vm_image(self.target.vm_kernel or default_kernel(), has_tools)


def vm_image(kernel: Kernel, has_tools: bool) -> VmImage:
    """Return what a VM boots from. Its initramfs is written once, and then found in the cache."""
    init = (files("fabricbench.target.images") / "vm_init.sh").read_bytes()
    content = boot_files(kernel, VM_MODULES, init)
    if has_tools:
        content |= tool_files()

    def write(folder: Path) -> None:
        with (folder / "initramfs").open("wb") as out:
            write_archive(out, content)

    folder = cached_folder("tools", f"vm-{fingerprint(content)}", write)
    memory_mib = _VM_WITH_TOOLS_MIB if has_tools else BARE_VM_MIB
    return VmImage(kernel.image, folder / "initramfs", memory_mib)


def candidate_kernels() -> list[str]:
    """List the kernels to try for a VM: the running one, other installed ones, then downloads.

    `./run` puts a kernel package in the cache if none is installed.
    """
    installed = sorted(installed_releases(), key=lambda release: release != platform.release())
    downloaded = [str(package) for package in cache_home().glob("vm-kernel/*.deb")]
    return installed + downloaded


def default_kernel() -> Kernel:
    """Return the first candidate that can boot a VM, or raise with the first one's fault."""
    faults = []
    for candidate in candidate_kernels():
        try:
            return find_kernel(candidate, VM_MODULES)
        except BadInput as fault:
            faults.append(fault)
    reason = f" ({faults[0]})" if faults else ""
    raise MissingPrerequisite(
        f"no installed kernel can boot a VM{reason}: use ./run, or "
        "`apt-get download` a linux-image package and give it as --vm-kernel"
    )
