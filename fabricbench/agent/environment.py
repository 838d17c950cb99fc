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
_VERSION_FLAGS = dict.fromkeys(("iperf3", "iperf", "sockperf"), "--version") | {"nuttcp": "-V"}


def describe(target: Target) -> dict[str, str]:
    return {
        "kernel": platform.release(),
        "cores": str(len(os.sched_getaffinity(0))),
        "tune": str(target.tune or "none"),
        "tcp settings": ", ".join(f"{name} {_inherited(name)}" for name in _TCP_SETTINGS),
        **_tool_versions(target.timeout),
    }


def _inherited(name: str) -> str:
    return " ".join(Path("/proc/sys/net/ipv4", f"tcp_{name}").read_text().split())


def _tool_versions(timeout: float) -> dict[str, str]:
    running = {
        tool: subprocess.Popen(
            [path, flag],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for tool, flag in _VERSION_FLAGS.items()
        if (path := shutil.which(tool, path=SEARCH_PATH))
    }
    versions = {}
    for tool, process in running.items():
        number = re.search(r"\d+\.\d+[\d.]*", process.communicate(timeout=timeout)[0])
        versions[tool] = number[0] if number else "unknown"
    return versions
