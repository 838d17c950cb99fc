"""What will make figures vary on this machine."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fabricbench.host.lock import is_taken

ROOT = Path("/")
_SAMPLE_SECONDS = 0.25
_BUSY_CORES, _STOLEN_SHARE = 0.2, 0.02
_FEW_CORES = 4


def sources() -> Iterator[str]:
    cores = len(os.sched_getaffinity(0))
    busy, stolen = _load()
    if busy > _BUSY_CORES:
        yield f"Other work is using {busy:.1f} cores: verdicts take longer, and rates are lower."
    if stolen > _STOLEN_SHARE:
        yield f"The hypervisor takes {stolen:.0%} of the time: consider --clock=instructions."
    elif " hypervisor" in _read("proc/cpuinfo"):
        yield "This is a virtual machine: its neighbours can change its speed within seconds."
    if cores < _FEW_CORES:
        yield f"There are {cores} cores: sender, switch and receiver compete for them."
    governors = set(_read("sys/devices/system/cpu/cpu*/cpufreq/scaling_governor").split())
    if others := sorted(governors - {"performance"}):
        yield f"The {others[0]} governor moves the clock: `cpupower frequency-set -g performance`."
    if _read("sys/devices/system/cpu/smt/active").strip() == "1":
        yield "Cores have sibling threads, whose load changes their speed."
    if "Discharging" in _read("sys/class/power_supply/*/status"):
        yield "It is on battery, which lowers and moves the clock."
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True, timeout=10).returncode:
        yield "Real-time priority is not allowed, which doubles the noise of a ratio: run as root."
    if is_taken():
        yield "Another fabricbench run has the machine, and a new one would wait for it."


def _read(pattern: str) -> str:
    texts = []
    for each in ROOT.glob(pattern):
        with suppress(OSError):  # an offline CPU, or a battery that is being taken out
            texts.append(each.read_text(errors="replace"))
    return "\n".join(texts)


def _load() -> tuple[float, float]:
    """Cores at work, and the share of time that was stolen."""

    def ticks() -> list[int]:
        return [int(each) for each in _read("proc/stat").split()[1:9]]

    before = ticks()
    time.sleep(_SAMPLE_SECONDS)
    spent = [after - earlier for after, earlier in zip(ticks(), before, strict=True)]
    *_, idle, waiting, _, _, stolen = spent
    total = max(1, sum(spent))
    return (sum(spent) - idle - waiting - stolen) / total * (os.cpu_count() or 1), stolen / total
