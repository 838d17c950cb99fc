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
_POLICY_FILES = (
    "cpufreq/policy0/scaling_governor",
    "cpufreq/policy0/scaling_max_freq",
    "cpufreq/boost",
    "intel_pstate/no_turbo",
)


def policy() -> str:
    """Describe how the kernel governs the core's clock. In most VMs it does not, and this is ""."""
    files = [Path("/sys/devices/system/cpu", name) for name in _POLICY_FILES]
    return ", ".join(f"{file.name} {file.read_text().strip()}" for file in files if file.exists())


def microseconds() -> float:
    """Return the CPU time that the work takes now, on the core of single-core flows."""
    with scheduling.on_the_single_core():
        _work()  # this fills the caches
        start = time.thread_time()
        _work()
        return (time.thread_time() - start) * 1e6


def _work() -> object:
    return zlib.compress(_TEXT, 1), {str(number): number for number in range(1500)}
