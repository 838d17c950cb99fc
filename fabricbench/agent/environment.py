"""Describe a target: its kernel, CPU, datapath and tools."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.target import Target

# Every namespace gets these from the machine. They are what a user may want measured.
_TCP_SETTINGS = ("congestion_control", "rmem", "wmem")
_VERSION_FLAGS = {
    "iperf3": "--version",
    "iperf": "--version",
    "sockperf": "--version",
    "nuttcp": "-V",
}


def describe(target: Target) -> dict[str, str]:
    """Return the facts about the kernel and machine that we run on, for the results."""
    return {
        "kernel": platform.release(),
        "cores": str(len(os.sched_getaffinity(0))),
        "tune": str(target.tune or "none"),
        **{policy.kind: str(policy.path) for policy in target.policies},
        "tcp settings": ", ".join(f"{name} {_tcp_setting(name)}" for name in _TCP_SETTINGS),
        **_tool_versions(target.timeout),
    }


def _tcp_setting(name: str) -> str:
    return " ".join(Path("/proc/sys/net/ipv4", f"tcp_{name}").read_text().split())


def _tool_versions(timeout: float) -> dict[str, str]:
    """Ask all the installed traffic tools for their versions at once."""
    running = {}
    for tool, flag in _VERSION_FLAGS.items():
        path = shutil.which(tool, path=SEARCH_PATH)
        if path:
            running[tool] = subprocess.Popen(
                [path, flag],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
    versions = {}
    for tool, process in running.items():
        printed, _ = process.communicate(timeout=timeout)
        number = re.search(r"\d+\.\d+[\d.]*", printed)
        versions[tool] = number[0] if number else "unknown"
    return versions
