"""Prepare a site's supplies when a fabric first needs them."""

from dataclasses import replace

from fabricbench.cgroups import Janitor
from fabricbench.errors import MissingPrerequisite
from fabricbench.programs import require, require_binding, require_root
from fabricbench.site import Site
from fabricbench.supplies import Supplies
from fabricbench.toolbox import container_image
from fabricbench.topology import Container, Topology, VirtualMachine
from fabricbench.vm.image import default_kernel, vm_image


class Stores:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._supplies = Supplies()
        self._janitor: Janitor | None = None

    def supplies_for(self, topology: Topology) -> Supplies:
        if topology.every(Container):
            self._stock_for_containers()
        for has_tools in {machine.has_tools for machine in topology.every(VirtualMachine)}:
            self._stock_for_vms(has_tools)
        return self._supplies

    def close(self) -> None:
        janitor, self._janitor = self._janitor, None
        if janitor:
            janitor.close()

    def _stock_for_containers(self) -> None:
        if not self._supplies.container_image:
            require("dockerd")
            require_binding("docker", extra="docker")
            if not self._site.kernel:
                require_root("Docker")
            self._supplies = replace(self._supplies, container_image=container_image())
        if not (self._janitor or self._site.kernel):  # a guest's cgroups end with it
            self._janitor = Janitor()
            self._supplies = replace(self._supplies, cgroup=self._janitor.cgroup)

    def _stock_for_vms(self, has_tools: bool) -> None:
        if has_tools in self._supplies.vm_images:
            return
        if self._site.kernel:
            raise MissingPrerequisite("VMs do not run inside a guest: leave out --kernel")
        require("qemu-system-x86_64")
        require_binding("libvirt", extra="libvirt")
        require_root("libvirt")
        kernel = self._site.vm_kernel or default_kernel()
        self._supplies.vm_images[has_tools] = vm_image(kernel, has_tools)
