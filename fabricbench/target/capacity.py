"""Refuse a fabric that would not fit on the target, before anything is built."""

import re
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput
from fabricbench.model.plan import Plan
from fabricbench.target.guest.machine import GUEST_MIB
from fabricbench.target.images.vms import BARE_VM_MIB

MEMINFO = Path("/proc/meminfo")
ARP_TABLE_SIZE = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")
# That key exists only in the machine's first network namespace.
_USUAL_ARP_TABLE_SIZE = 1024
# These are generous estimates. benchmarks/growth.py measures them.
_MIB_PER_SWITCH = 40
_MIB_PER_NAMESPACE = 1.5
_MIB_PER_RULE = 0.002
_MIB_PER_QEMU = 40


@dataclass(frozen=True)
class Demand:
    """How many of each costly thing a fabric has."""

    switches: int
    namespaces: int
    bare_vms: int
    """The VMs that have no traffic tools."""
    rules: int
    arp_entries: int
    """The learned ARP entries. The kernel does not count permanent ones against its limit."""

    @property
    def memory_mib(self) -> float:
        return (
            self.switches * _MIB_PER_SWITCH
            + self.namespaces * _MIB_PER_NAMESPACE
            + self.rules * _MIB_PER_RULE
            + self.bare_vms * (BARE_VM_MIB + _MIB_PER_QEMU)
        )


def require_room(name: str, demand: Demand, plan: Plan) -> None:
    """Raise `BadInput` if the named fabric would not fit in memory or in the neighbour table."""
    arp_table_size = _USUAL_ARP_TABLE_SIZE
    if plan.target.kernel:
        copies = 1  # Each target has a guest to itself.
        free_mib = GUEST_MIB
        room = f"the guest has {free_mib} MiB"
    else:
        copies = len(plan.targets)
        free_mib = available_mib()
        room = f"{free_mib} MiB are free"
        if ARP_TABLE_SIZE.exists():
            arp_table_size = int(ARP_TABLE_SIZE.read_text())
    needed_mib = copies * demand.memory_mib
    if needed_mib > free_mib:
        raise BadInput(f"{name} needs about {needed_mib:.0f} MiB of memory, and {room}")
    arp_entries = copies * demand.arp_entries
    if arp_entries > arp_table_size:
        raise BadInput(
            f"{name} needs {arp_entries} entries in the kernel's neighbour table, which holds "
            f"{arp_table_size}: choose a smaller size, or raise "
            "net.ipv4.neigh.default.gc_thresh3 yourself"
        )


def require_room_for_guests(guests: int) -> None:
    """Raise `BadInput` if the machine has too little free memory for so many guests."""
    needed = guests * GUEST_MIB
    free = available_mib()
    if needed > free:
        raise BadInput(f"{guests} guests need {needed} MiB of memory, and {free} MiB are free")


def available_mib() -> int:
    """Return how much memory the machine can give to new programs without swapping."""
    return int(re.findall(r"MemAvailable: +(\d+)", MEMINFO.read_text())[0]) // 1024
