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
_BUSY_CORES = 0.2
_STOLEN_SHARE = 0.02
_FEW_CORES = 4


def sources() -> Iterator[str]:
    """Yield a sentence for each source of noise that the machine has now."""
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
    governors.discard("performance")
    if governors:
        cure = "cpupower frequency-set -g performance"
        yield f"The {min(governors)} governor moves the clock: `{cure}`."
    if _read("sys/devices/system/cpu/smt/active").strip() == "1":
        yield "Cores have sibling threads, whose load changes their speed."
    if "Discharging" in _read("sys/class/power_supply/*/status"):
        yield "It is on battery, which lowers and moves the clock."
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True, timeout=10).returncode:
        yield "Real-time priority is not allowed, which doubles the noise of a ratio: run as root."
    if is_taken():
        yield "Another fabricbench run has the machine, and a new one would wait for it."


def _read(pattern: str) -> str:
    """Return the joined text of the files that match a pattern, which may be none."""
    texts = []
    for file in ROOT.glob(pattern):
        with suppress(OSError):  # an offline CPU, or a battery that is being taken out
            texts.append(file.read_text(errors="replace"))
    return "\n".join(texts)


def _load() -> tuple[float, float]:
    """Return how many cores are at work, and the share of time that a hypervisor steals."""
    before = _cpu_ticks()
    time.sleep(_SAMPLE_SECONDS)
    spent = {state: ticks - before[state] for state, ticks in _cpu_ticks().items()}
    total = max(1, sum(spent.values()))
    working = sum(spent.values()) - spent["idle"] - spent["iowait"] - spent["steal"]
    return working / total * (os.cpu_count() or 1), spent["steal"] / total


def _cpu_ticks() -> dict[str, int]:
    """Return the time that all cores have spent in each state, from /proc/stat's first line."""
    states = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
    _label, *columns = _read("proc/stat").split()
    return {state: int(column) for state, column in zip(states, columns, strict=False)}
