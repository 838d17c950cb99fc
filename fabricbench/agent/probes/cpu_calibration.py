"""A fixed piece of work that never enters the kernel, to tell a slow machine from a slow network.

A core's speed moves by a third with its clock and with the load on its sibling thread. Compression
feels those moves less than network code does, and an interpreter feels them more, so this is some
of each. A kernel or OVS upgrade touches neither.
"""

import platform
import time
import zlib
from pathlib import Path

from fabricbench.agent.probes import scheduling

NAME = f"zlib {zlib.ZLIB_RUNTIME_VERSION}, Python {platform.python_version()}"
_TEXT = b"".join(b"%d %x\n" % (number**3, number * 7919) for number in range(1500))
_OF_THE_CLOCK = (
    "cpufreq/policy0/scaling_governor",
    "cpufreq/policy0/scaling_max_freq",
    "cpufreq/boost",
    "intel_pstate/no_turbo",
)


def policy() -> str:
    """Empty where the kernel does not govern the clock, as in most VMs."""
    files = (Path("/sys/devices/system/cpu", each) for each in _OF_THE_CLOCK)
    return ", ".join(f"{each.name} {each.read_text().strip()}" for each in files if each.exists())


def microseconds() -> float:
    with scheduling.on_the_quiet_core():
        _work()  # fills the caches
        start = time.thread_time()
        _work()
        return (time.thread_time() - start) * 1e6


def _work() -> object:
    return zlib.compress(_TEXT, 1), {str(number): number for number in range(1500)}
