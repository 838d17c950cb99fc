"""Run the suite in a process of its own, and read what it found."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fabricbench.errors import BadInput, FabricError
from fabricbench.programs import require
from fabricbench.results import Results
from fabricbench.results_reader import load_results

_BAD_USAGE, _NO_TESTS = 4, 5
_LONGEST_RUN_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ChildRun:
    results: Results
    folder: Path

    @property
    def broken(self) -> list[str]:
        """The messages of tests that ended without a verdict."""
        judged = {check.test for check in self.results.checks}
        return [each.message for each in self.results.tests if each.test not in judged]


def run_suite(arguments: list[str], folder: Path) -> ChildRun:
    """Its output goes to a log beside `folder`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    log = folder.with_name(f"{folder.name}.log")
    command = [
        require("setpriv"),
        "--pdeathsig",
        "KILL",
        sys.executable,
        "-m",
        "fabricbench",
        "run",
    ]
    with log.open("w") as output:
        status = subprocess.run(
            [*command, *arguments, f"--results={folder}"],
            stdout=output,
            stderr=output,
            timeout=_LONGEST_RUN_SECONDS,
        ).returncode
    if status == _NO_TESTS:
        raise BadInput(f"{' '.join(arguments)} selects no test")
    if status == _BAD_USAGE:
        lines = log.read_text().splitlines()
        raise BadInput(" ".join(line[7:] for line in lines if line.startswith("ERROR: ")))
    if status not in (0, 1):
        raise FabricError(f"pytest ended with status {status}; see {log}")
    return ChildRun(load_results(folder), folder)
