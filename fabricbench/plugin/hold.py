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
from fabricbench.errors import FabricbenchError, FabricError
from fabricbench.model.messages import ListShells
from fabricbench.plugin.progress import Progress
from fabricbench.target.builds import Build


class Hold:
    """The plugin that pauses before a failed test's teardown, until the user presses Enter."""

    def __init__(self, progress: Progress) -> None:
        self._say = progress.say
        self._failures: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failures[report.nodeid] = report.longreprtext

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        bench = getattr(item, "funcargs", {}).get("bench")
        if not (isinstance(bench, Bench) and bench.fabrics and item.nodeid in self._failures):
            return
        capture: Any = item.config.pluginmanager.get_plugin("capturemanager")
        capture.suspend_global_capture(in_=True)
        try:
            self._say(f"\n{item.nodeid} failed: {self._failures[item.nodeid]}")
            for build in _running_fabrics(bench):
                self._say(f"{build.connection.labelled(build.topology.name)}:")
                for line in _shell_commands(build):
                    self._say(line)
            self._say("It is held. Press Enter to tear it down and go on, or Ctrl-C to stop.")
            sys.stdin.readline()
        except FabricbenchError as error:
            self._say(f"It cannot be held: {error}")
        finally:
            capture.resume_global_capture()


def _running_fabrics(bench: Bench) -> list[Build]:
    """Return the test's fabrics that are up, after building again any that the user will need.

    A verdict may rest on an earlier test's samples, whose fabrics are gone.
    """
    running = bench.sampler.running
    failed_fabrics = {
        check.fabric
        for check in bench.run.results.checks
        if check.test == bench.test and check.verdict != "pass"
    }
    needed = [side for side in bench.sides if side.topology.name in failed_fabrics]
    if not needed and running.builds.keys().isdisjoint(bench.sides):
        needed = bench.sides[:1]
    if any(side not in running.builds for side in needed):
        errors = list(running.prepare(needed).values())
        if errors:
            raise errors[0]
    return [build for side, build in running.builds.items() if side in bench.sides]


def _shell_commands(build: Build) -> Iterator[str]:
    """Yield a line for each node, with the command that opens a shell in it."""
    shells = build.send(ListShells(os.environ.get("SHELL", "sh"))).result()
    enter = ["nsenter", f"--target={_first_process(shells.pid_namespace)}", "--mount", "--pid"]
    if os.geteuid() != 0:
        enter += ["--user", "--preserve-credentials"]
    for node, command in shells.commands.items():
        yield f"  {node}: {shlex.join([*enter, *command])}"


def _first_process(pid_namespace: str) -> int:
    """Return our id of the namespace's process 1, which lasts as long as the namespace does."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended, or is another user's
            if str((process / "ns/pid").readlink()) != pid_namespace:
                continue
            # The line NSpid ends with the process's id in its own namespace.
            if "\t1\nNSpgid" in (process / "status").read_text():
                return int(process.name)
    raise FabricError("its sandbox has ended")
