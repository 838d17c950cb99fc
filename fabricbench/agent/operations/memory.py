"""How much memory some processes take at most, while an operation runs."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fabricbench.agent.process import Process

_RESET_PEAK = "5"  # see proc_pid_clear_refs(5)


def reset_peak(process: Process) -> float:
    """Make the process's present size its recorded peak, and return that size in MB."""
    if process.status is not None:
        return 0
    with suppress(FileNotFoundError):  # the kernel lacks CONFIG_PROC_PAGE_MONITOR
        Path(f"/proc/{process.pid}/clear_refs").write_text(_RESET_PEAK)
    return _peak_megabytes(process)


def growth_since(megabytes_before: Mapping[Process, float], processes: Iterable[Process]) -> float:
    """Return by how many MB the living processes' peaks have risen. A new one counts whole."""
    return sum(
        _peak_megabytes(process) - megabytes_before.get(process, 0)
        for process in processes
        if process.status is None
    )


def _peak_megabytes(process: Process) -> float:
    """Return the process's largest resident size. One that has just exited has none."""
    match = re.search(r"^VmHWM:\s*(\d+)", process.proc("status"), re.MULTILINE)
    return int(match[1]) * 1024 / 1e6 if match else 0
