"""Will a large fabric fit on the target? It is asked before anything is built."""

import re
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.plan import Plan
from fabricbench.target.guest.machine import MEMORY_MIB as GUEST_MIB
from fabricbench.target.images.vms import MEMORY_MIB as VM_MIB

MEMINFO = Path("/proc/meminfo")
ARP_TABLE_SIZE = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")
# That key exists only in the machine's first network namespace.
_USUAL_ARP_TABLE_SIZE = 1024
# Generous estimates. benchmarks/growth.py measures them.
_MIB_A_SWITCH, _MIB_A_NAMESPACE, _MIB_A_RULE, _MIB_A_QEMU = 40, 1.5, 0.002, 40


@dataclass(frozen=True)
class Demand:
    switches: int
    namespaces: int
    bare_vms: int
    rules: int
    arp_entries: int
    """Those that are learned. The kernel does not count permanent ones against its limit."""

    @property
    def memory_mib(self) -> float:
        return (
            self.switches * _MIB_A_SWITCH
            + self.namespaces * _MIB_A_NAMESPACE
            + self.rules * _MIB_A_RULE
            + self.bare_vms * (VM_MIB[False] + _MIB_A_QEMU)
        )


def require_room(name: str, demand: Demand, plan: Plan) -> None:
    in_guest = plan.target.kernel
    targets = 1 if in_guest else len(plan.targets)
    needed, free = targets * demand.memory_mib, GUEST_MIB if in_guest else available_mib()
    if needed > free:
        there = f"the guest has {free} MiB" if in_guest else f"{free} MiB are free"
        raise BadInput(f"{name} needs about {needed:.0f} MiB of memory, and {there}")
    is_known = ARP_TABLE_SIZE.exists() and not in_guest
    size = int(ARP_TABLE_SIZE.read_text()) if is_known else _USUAL_ARP_TABLE_SIZE
    if (entries := targets * demand.arp_entries) > size:
        raise BadInput(
            f"{name} needs {entries} entries in the kernel's neighbour table, which holds {size}: "
            "choose a smaller size, or raise net.ipv4.neigh.default.gc_thresh3 yourself"
        )


def require_room_for_guests(guests: int) -> None:
    if (needed := guests * GUEST_MIB) > (free := available_mib()):
        raise BadInput(f"{guests} guests need {needed} MiB of memory, and {free} MiB are free")


def available_mib() -> int:
    return int(re.findall(r"MemAvailable: +(\d+)", MEMINFO.read_text())[0]) // 1024
