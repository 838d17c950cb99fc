"""The cores that a run uses: all of one kind, and balanced by the scheduler."""

import os
import re
from pathlib import Path

DEVICES = Path("/sys/devices")
_LEAST_SHARE_OF_THE_FASTEST = 0.9  # an Intel's favoured cores differ from the others by less


def keep_to_equal_cores() -> str:
    """For this process and all that it starts. Returns a note, if any core is left out."""
    allowed = os.sched_getaffinity(0)
    chosen, why = equal_cores(allowed)
    if chosen == allowed:
        return ""
    os.sched_setaffinity(0, chosen)
    return f"The run used {len(chosen)} of {len(allowed)} cores: {why}."


def equal_cores(allowed: set[int]) -> tuple[set[int], str]:
    reasons, chosen = [], allowed
    if allowed & (isolated := _listed("system/cpu/isolated")):
        chosen = allowed - isolated or {max(allowed)}
        reasons.append("Linux balances no tasks over isolated ones")
    capacities = {each: _capacity(each) for each in chosen}
    least = _LEAST_SHARE_OF_THE_FASTEST * max(capacities.values())
    fast = chosen & _listed("cpu_core/cpus") or {k for k in chosen if capacities[k] >= least}
    if fast != chosen:
        reasons.append("efficiency cores are slower")
    return fast, ", and ".join(reasons)


def _capacity(core: int) -> int:
    return max(_listed(f"system/cpu/cpu{core}/cpu_capacity"), default=0)


def _listed(name: str) -> set[int]:
    text = file.read_text() if (file := DEVICES / name).exists() else ""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {each for first, last in ranges for each in range(int(first), int(last or first) + 1)}
