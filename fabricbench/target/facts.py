"""What a target's datapath and CPU will be, before it has started."""

from fabricbench.host.facts import cpu_model, has_kernel_datapath
from fabricbench.host.qemu import programs_need_v3
from fabricbench.model.target import Datapath, Target

DATAPATH_CHOICES = ("auto", "kernel", "userspace")


def facts_of(target: Target) -> dict[str, str]:
    """Return the facts in which two runs must agree before they can be compared."""
    if target.existing:
        return {**target.existing.facts, "clock": target.clock}
    return {"cpu": cpu_of(target), "datapath": target.datapath, "clock": target.clock}


def cpu_of(target: Target) -> str:
    """Name a target's CPU.

    On the instruction clock, emulated CPUs of one level are the same on any machine.
    """
    if target.clock == "instructions":
        return "emulated x86-64-v3" if programs_need_v3() else "emulated"
    if target.emulated:
        return f"{cpu_model()} (emulating)"
    return cpu_model()


def choose_datapath(wanted: str) -> Datapath:
    """Resolve --datapath. `auto` means the kernel's if this kernel has one."""
    if wanted == "kernel" or (wanted == "auto" and has_kernel_datapath()):
        return "kernel"
    return "userspace"
