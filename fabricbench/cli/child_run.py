"""Carry out a run in a process of its own, and read what it found."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pytest import ExitCode

from fabricbench.cli import child
from fabricbench.cli.bisection import Answer
from fabricbench.errors import BadInput, FabricError
from fabricbench.host.disk import naming_a_full_disk
from fabricbench.host.ownership import give_to_user, make_folder
from fabricbench.host.programs import killed_with_parent
from fabricbench.model.results import Results
from fabricbench.model.results_reader import load_results
from fabricbench.model.run_description import FABRICBENCH_RUN, RunDescription
from fabricbench.model.secrets import redacted_command
from fabricbench.model.text import redacted
from fabricbench.report import wording


@dataclass(frozen=True)
class ChildRun:
    """The results of one run, as a bisection or a calibration reads them."""

    results: Results

    @property
    def broken(self) -> list[str]:
        """The messages of tests that ended without a verdict."""
        judged_tests = {check.test for check in self.results.checks}
        return [
            ending.message
            for ending in self.results.tests
            if ending.test not in judged_tests and ending.outcome != "passed"
        ]

    @property
    def answer(self) -> Answer:
        """Only a failed check is slow. A guest that panics, or dead traffic, is another fault."""
        if any(check.verdict == "fail" and not check.is_dead for check in self.results.checks):
            return "slow"
        return "cannot tell" if self.results.exit_status else "good"

    @property
    def summary(self) -> str:
        """The worst check, or else what went wrong."""
        checks, objections = self.results.checks, self.results.objections
        if self.answer != "slow" and self.broken:
            return self.broken[0] or "nothing was measured"
        if not checks:
            return "nothing was measured"
        if self.answer == "cannot tell" and all(check.verdict == "pass" for check in checks):
            return objections[-1] if objections else "a test failed"
        # "fail" sorts before "inconclusive" and "pass".
        return wording.sentence(min(checks, key=lambda check: (check.verdict, check.value)))


def run_suite(arguments: list[str], folder: Path) -> ChildRun:
    """Carry out `fabricbench run` with these arguments."""
    return run_in_child(RunDescription.from_words(FABRICBENCH_RUN, arguments), folder)


def run_in_child(run: RunDescription, folder: Path) -> ChildRun:
    """Carry out a run whose results go into `folder`, and whose output into a log beside it."""
    _run_to_its_end(run, folder)
    return ChildRun(load_results(folder))


def run_comparison(run: RunDescription, folder: Path) -> ChildRun | None:
    """Return None if both sides hold the same programs, so that nothing was measured."""
    status = _run_to_its_end(run.with_options(skip_if_same=True), folder)
    if status == ExitCode.OK and not folder.exists():
        return None
    return ChildRun(load_results(folder))


def _run_to_its_end(run: RunDescription, folder: Path) -> int:
    """Return the exit status of a run that has passed or failed, and raise for any other."""
    if run.options.plan:
        raise BadInput("--plan is for run, gate and compare")
    make_folder(folder.parent)
    log = folder.with_name(f"{folder.name}.log")
    with naming_a_full_disk(folder.parent, "write the results elsewhere"):
        status, refusal = _run_child(run.with_options(results=str(folder)), log)
    if status == ExitCode.NO_TESTS_COLLECTED:
        raise BadInput(f"{' '.join(redacted_command(run.words))} selects no test")
    if status == ExitCode.USAGE_ERROR and refusal:
        raise BadInput(redacted(refusal))
    if status not in (ExitCode.OK, ExitCode.TESTS_FAILED):
        raise FabricError(f"pytest ended with status {status}; see {log}")
    return status


def _run_child(run: RunDescription, log: Path) -> tuple[int, str]:
    """Return the child's exit status, and its refusal if it sent one."""
    with log.open("wb", buffering=0) as output, ThreadPoolExecutor(1) as listener:
        give_to_user(log)
        reading_end, writing_end = os.pipe()
        refusal = listener.submit(_listen, reading_end)
        try:
            process = subprocess.Popen(
                killed_with_parent(sys.executable, "-P", "-m", child.__name__, str(writing_end)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writing_end],
            )
        finally:
            os.close(writing_end)
        with process:
            assert process.stdin and process.stdout
            try:
                process.stdin.write(run.as_json().encode())
                process.stdin.close()
                for line in process.stdout:
                    output.write(os.fsencode(redacted(os.fsdecode(line))))
            except BaseException:
                process.terminate()
                raise
    return process.returncode, refusal.result()


def _listen(descriptor: int) -> str:
    """Print each of the child's notices as it comes, and return its refusal, or an empty text."""
    refusal = ""
    with os.fdopen(descriptor) as pipe:
        for line in pipe:
            message = child.Message(*json.loads(line))
            if message.kind == "notice":
                print(message.text, flush=True)
            else:
                refusal = message.text
    return refusal
