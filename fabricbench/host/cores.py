"""Choose the cores of a run, which must be of one kind and be balanced by the scheduler."""

import os
import re
from pathlib import Path
from typing import NamedTuple

DEVICES = Path("/sys/devices")
_LEAST_SHARE_OF_THE_FASTEST = 0.9  # Intel's favoured cores are less than 10% faster than the rest


class CoreChoice(NamedTuple):
    """A run uses these of the cores that it is allowed. The flags say why not the others."""

    used: set[int]
    allowed: set[int]
    some_are_isolated: bool
    some_are_slower: bool


def pin_to_equal_cores() -> CoreChoice | None:
    """Confine this process and its children to equal cores. Return None if all of them are."""
    choice = equal_cores(os.sched_getaffinity(0))
    if choice.used == choice.allowed:
        return None
    os.sched_setaffinity(0, choice.used)
    return choice


def equal_cores(allowed: set[int]) -> CoreChoice:
    """Choose the allowed cores that are fast and not isolated.

    Linux balances no tasks over isolated cores, so if all are isolated, only one is used.
    """
    isolated = allowed & _numbers_in("system/cpu/isolated")
    balanced = (allowed - isolated) or {max(allowed)}
    fast = _fast_cores(balanced)
    return CoreChoice(fast, allowed, bool(isolated), some_are_slower=fast != balanced)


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
