"""Take readings of the whole machine."""

import re
import time
from contextlib import suppress
from pathlib import Path


def wait_for_kernel() -> None:
    """Wait until the kernel has removed the devices of all dead network namespaces."""
    while _is_removing_namespaces():
        time.sleep(0.002)


def used_mib() -> float:
    """Return the memory that processes and the kernel hold, without caches."""
    facts = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    held = ("AnonPages", "Shmem", "SUnreclaim", "KernelStack", "PageTables", "Percpu")
    return sum(int(facts[name]) for name in held) / 1024


def megabytes_below(pid: int) -> float:
    """Return the summed PSS of a process and all that descend from it."""
    folder = Path(f"/proc/{pid}")
    try:
        pss_kib = re.findall(r"^Pss: +(\d+)", (folder / "smaps_rollup").read_text(), re.MULTILINE)
        children: list[int] = []
        for listing in folder.glob("task/*/children"):
            children += map(int, listing.read_text().split())
    except OSError:  # it has just ended
        return 0
    return sum(map(int, pss_kib)) * 1024 / 1e6 + sum(map(megabytes_below, children))


def _is_removing_namespaces() -> bool:
    """Tell whether a kernel worker is at that work, after which it is then named."""
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if name.read_text().endswith("+netns\n"):
                return True
    return False
