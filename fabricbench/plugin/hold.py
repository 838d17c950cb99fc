"""--hold: keep a failed test's fabrics up, and say how to get a shell in each node."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.errors import FabricbenchError
from fabricbench.model.messages import ListShells
from fabricbench.plugin.progress import Progress
from fabricbench.target.builds import Build


class Hold:
    def __init__(self, progress: Progress) -> None:
        self._say = progress.say
        self._failed: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed[report.nodeid] = report.longreprtext

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        bench = getattr(item, "funcargs", {}).get("bench")
        if not (isinstance(bench, Bench) and bench.fabrics and item.nodeid in self._failed):
            return
        capture: Any = item.config.pluginmanager.get_plugin("capturemanager")
        capture.suspend_global_capture(in_=True)
        try:
            self._say(f"\n{item.nodeid} failed: {self._failed[item.nodeid]}")
            for build in _builds_of(bench):
                self._say(f"{build.connection.naming(build.topology.name)}:")
                for line in _shell_commands(build):
                    self._say(line)
            self._say("It is held. Press Enter to tear it down and go on, or Ctrl-C to stop.")
            sys.stdin.readline()
        except FabricbenchError as error:
            self._say(f"It cannot be held: {error}")
        finally:
            capture.resume_global_capture()


def _builds_of(bench: Bench) -> list[Build]:
    """A verdict may rest on an earlier test's samples, whose builds are gone."""
    stand, checks = bench.sampler.stand, bench.run.results.checks
    names = {each.fabric for each in checks if each.test == bench.test and each.verdict != "pass"}
    blamed = [side for side in bench.sides if side.topology.name in names]
    if stand.builds.keys().isdisjoint(bench.sides) or not stand.builds.keys() >= set(blamed):
        for error in stand.prepare(blamed or bench.sides[:1]).values():
            raise error
    return [build for side, build in stand.builds.items() if side in bench.sides]


def _shell_commands(build: Build) -> Iterator[str]:
    shells = build.send(ListShells(os.environ.get("SHELL", "sh"))).result()
    enter = ["nsenter", f"--target={_a_process_of(shells.pid_namespace)}", "--mount", "--pid"]
    enter += ["--user", "--preserve-credentials"] if os.geteuid() else []
    for node, command in shells.commands.items():
        yield f"  {node}: {shlex.join([*enter, *command])}"


def _a_process_of(pid_namespace: str) -> int:
    """Its first, which lasts as long as it does."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str((process / "ns/pid").readlink()) == pid_namespace:
                found += [process] if "\t1\nNSpgid" in (process / "status").read_text() else []
    return int(found[0].name)
