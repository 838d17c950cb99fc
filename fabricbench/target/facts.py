"""Which datapath a target will have, before it has started."""

from fabricbench.environments import environment_of
from fabricbench.host.facts import has_kernel_datapath
from fabricbench.model.target import Datapath, Target

DATAPATH_CHOICES = ("auto", "kernel", "userspace")


def cpu_of(target: Target) -> str:
    return environment_of(target).cpu_name()


def choose_datapath(wanted: str) -> Datapath:
    """Resolve --datapath. `auto` means the kernel's if this kernel has one."""
    if wanted == "kernel" or (wanted == "auto" and has_kernel_datapath()):
        return "kernel"
    return "userspace"
