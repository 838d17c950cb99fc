"""What a target's datapath and CPU will be, before it has started."""

from fabricbench.host.facts import cpu_model, has_kernel_datapath
from fabricbench.model.target import Datapath, Target

DATAPATH_CHOICES = ("auto", "kernel", "userspace")


def facts_of(target: Target) -> dict[str, str]:
    """Runs that differ in one of these cannot be compared."""
    if target.existing:
        return {**target.existing.facts, "clock": target.clock}
    return {"cpu": cpu_of(target), "datapath": target.datapath, "clock": target.clock}


def cpu_of(target: Target) -> str:
    """An emulated CPU is the same on any machine, as long as only its instructions count."""
    if target.clock == "instructions":
        return "emulated"
    return cpu_model() + " (emulating)" * target.emulated


def choose_datapath(wanted: str) -> Datapath:
    if wanted == "kernel" or (wanted == "auto" and has_kernel_datapath()):
        return "kernel"
    return "userspace"
