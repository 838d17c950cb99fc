"""The memory that the kernel itself holds. It is the whole machine's, so only a guest can say."""

import re
import time
from pathlib import Path

_PARTS = {"SUnreclaim": "slab memory", "VmallocUsed": "vmalloc area", "Percpu": "per-CPU memory"}
_SECONDS_BETWEEN_READINGS = 0.03  # which is a few of RCU's grace periods
_MOST_READINGS = 30
_MEGABYTES_IF_STEADY = 0.05


def megabytes_once_steady() -> dict[str, float]:
    """Return each part of it, once the kernel has freed what it had put off."""
    reading = _megabytes()
    for _ in range(_MOST_READINGS):
        time.sleep(_SECONDS_BETWEEN_READINGS)
        earlier, reading = reading, _megabytes()
        if abs(sum(reading.values()) - sum(earlier.values())) < _MEGABYTES_IF_STEADY:
            break
    return reading


def _megabytes() -> dict[str, float]:
    kibibytes = dict(re.findall(r"(\w+): +(\d+) kB", Path("/proc/meminfo").read_text()))
    return {
        f"the kernel's {name}": int(kibibytes[key]) * 1024 / 1e6 for key, name in _PARTS.items()
    }
