"""Run the suite in a process of its own, and read what it found."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pytest import ExitCode

from fabricbench.cli.bisection import Answer
from fabricbench.errors import BadInput, FabricError
from fabricbench.host.disk import naming_a_full_disk
from fabricbench.host.lock import WAITING
from fabricbench.host.ownership import give_to_user, make_folder
from fabricbench.host.programs import dying_with_us
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.secrets import redacted_command
from fabricbench.model.text import redacted
from fabricbench.report import wording


@dataclass(frozen=True)
class ChildRun:
    results: Results

    @property
    def broken(self) -> list[str]:
        """The messages of tests that ended without a verdict."""
        judged = {check.test for check in self.results.checks}
        unjudged = (each for each in self.results.tests if each.test not in judged)
        return [each.message for each in unjudged if each.outcome != "passed"]

    @property
    def answer(self) -> Answer:
        """Only a failed check is slow. A guest that panics, or dead traffic, is another fault."""
        if any(each.verdict == "fail" and not each.is_dead for each in self.results.checks):
            return "slow"
        return "cannot tell" if self.results.exit_status else "good"

    @property
    def summary(self) -> str:
        """The worst check, or else what went wrong."""
        if self.answer != "slow" and (self.broken or not self.results.checks):
            return next(iter(self.broken), "") or "nothing was measured"
        if self.answer == "cannot tell" and all(k.verdict == "pass" for k in self.results.checks):
            return self.results.notes[-1] if self.results.notes else "a test failed"
        return wording.sentence(min(self.results.checks, key=lambda c: (c.verdict, c.value)))


def run_suite(arguments: list[str], folder: Path) -> ChildRun:
    """Its output goes to a log beside `folder`."""
    _run_to_its_end(arguments, folder)
    return ChildRun(load_results(folder))


def run_comparison(arguments: list[str], folder: Path) -> ChildRun | None:
    """Return None if both sides hold the same programs, so that nothing was measured."""
    status = _run_to_its_end([*arguments, "--skip-if-same"], folder)
    if status == ExitCode.OK and not folder.exists():
        return None
    return ChildRun(load_results(folder))


def _run_to_its_end(arguments: list[str], folder: Path) -> int:
    make_folder(folder.parent)
    log = folder.with_name(f"{folder.name}.log")
    command = dying_with_us(sys.executable, "-P", "-m", "fabricbench", "run")
    command += [*arguments, f"--results={folder}"]
    with (
        naming_a_full_disk(folder.parent, "write the results elsewhere"),
        log.open("wb", buffering=0) as output,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child,
    ):
        give_to_user(log)
        try:
            for line in child.stdout or ():
                output.write(os.fsencode(redacted(os.fsdecode(line))))
                if line.startswith((WAITING.encode(), b"Building ")):
                    print(line.decode().strip(), flush=True)
        except BaseException:
            child.terminate()
            raise
    status = child.returncode
    if status == ExitCode.NO_TESTS_COLLECTED:
        raise BadInput(f"{' '.join(redacted_command(arguments))} selects no test")
    if status == ExitCode.USAGE_ERROR:
        lines = log.read_text().splitlines()
        raise BadInput(" ".join(line[7:] for line in lines if line.startswith("ERROR: ")))
    if status not in (ExitCode.OK, ExitCode.TESTS_FAILED):
        raise FabricError(f"pytest ended with status {status}; see {log}")
    return status
