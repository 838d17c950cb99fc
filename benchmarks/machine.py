"""Readings of the whole machine."""

import re
import time
from contextlib import suppress
from pathlib import Path


def kernel_has_settled() -> None:
    """A kernel worker removes a dead network namespace's devices, and is named after that work."""
    while _is_removing_namespaces():
        time.sleep(0.002)


def used_mib() -> float:
    """The memory that processes and the kernel hold, without caches."""
    facts = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    held = ("AnonPages", "Shmem", "SUnreclaim", "KernelStack", "PageTables", "Percpu")
    return sum(int(facts[name]) for name in held) / 1024


def megabytes_below(pid: int) -> float:
    """The summed PSS of a process and all that descend from it."""
    with suppress(OSError):  # it has just ended
        folder = Path(f"/proc/{pid}")
        own = re.findall(r"^Pss: +(\d+)", (folder / "smaps_rollup").read_text(), re.MULTILINE)
        children = [k for each in folder.glob("task/*/children") for k in each.read_text().split()]
        return sum(map(int, own)) * 1024 / 1e6 + sum(megabytes_below(int(k)) for k in children)
    return 0


def _is_removing_namespaces() -> bool:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if name.read_text().endswith("+netns\n"):
                return True
    return False
