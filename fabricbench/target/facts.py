"""Which datapath a target will have, before it has started."""

from fabricbench.host.facts import has_kernel_datapath
from fabricbench.model.target import Datapath

DATAPATH_CHOICES = ("auto", "kernel", "userspace")


def choose_datapath(wanted: str) -> Datapath:
    """Resolve --datapath. `auto` means the kernel's if this kernel has one."""
    if wanted == "kernel" or (wanted == "auto" and has_kernel_datapath()):
        return "kernel"
    return "userspace"
