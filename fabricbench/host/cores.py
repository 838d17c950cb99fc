"""Choose the cores of a run, which must be of one kind and be balanced by the scheduler."""

import os
import re
from pathlib import Path

DEVICES = Path("/sys/devices")
_LEAST_SHARE_OF_THE_FASTEST = 0.9  # Intel's favoured cores are less than 10% faster than the rest


def keep_to_equal_cores() -> str:
    """Confine this process and its children to equal cores.

    Return a note for the report if any core is left out, and otherwise an empty string.
    """
    allowed = os.sched_getaffinity(0)
    chosen, why = equal_cores(allowed)
    if chosen == allowed:
        return ""
    os.sched_setaffinity(0, chosen)
    return f"The run used {len(chosen)} of {len(allowed)} cores: {why}."


def equal_cores(allowed: set[int]) -> tuple[set[int], str]:
    """Return the allowed cores that are fast and not isolated, and why any others are left out."""
    reasons = []
    balanced = allowed
    isolated = _numbers_in("system/cpu/isolated")
    if allowed & isolated:
        balanced = (allowed - isolated) or {max(allowed)}
        reasons.append("Linux balances no tasks over isolated ones")
    fast = _fast_cores(balanced)
    if fast != balanced:
        reasons.append("efficiency cores are slower")
    return fast, ", and ".join(reasons)


def _fast_cores(cores: set[int]) -> set[int]:
    """Return the performance cores of a hybrid Intel CPU, or else those of the highest capacity."""
    performance_cores = cores & _numbers_in("cpu_core/cpus")
    if performance_cores:
        return performance_cores
    capacities = {core: _capacity(core) for core in cores}
    least = _LEAST_SHARE_OF_THE_FASTEST * max(capacities.values())
    return {core for core in cores if capacities[core] >= least}


def _capacity(core: int) -> int:
    return max(_numbers_in(f"system/cpu/cpu{core}/cpu_capacity"), default=0)


def _numbers_in(name: str) -> set[int]:
    """Read a list such as `0-3,8` from a file below /sys/devices, which may be absent."""
    file = DEVICES / name
    if not file.exists():
        return set()
    numbers: set[int] = set()
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", file.read_text()):
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers
