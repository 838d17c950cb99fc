"""Describe a target: its kernel, CPU, datapath and tools."""

import os
import platform
import re
import shutil
import subprocess

from fabricbench.host.programs import SEARCH_PATH
from fabricbench.model.target import Target

_VERSION_FLAGS = dict.fromkeys(("iperf3", "iperf", "sockperf"), "--version") | {"nuttcp": "-V"}


def describe(target: Target) -> dict[str, str]:
    return {
        "kernel": platform.release(),
        "cores": str(len(os.sched_getaffinity(0))),
        "tune": str(target.tune or "none"),
        **_tool_versions(target.timeout),
    }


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
