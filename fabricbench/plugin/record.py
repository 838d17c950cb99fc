"""The files of a run, and its last word on the exit status."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.environments.timings import MOST_REPEATS
from fabricbench.errors import BadInput
from fabricbench.host.ownership import give_to_user, make_folder, write_atomically
from fabricbench.model.exit_status import exit_status
from fabricbench.model.notes import NotStored, PrecisionMissed
from fabricbench.model.record import RunRecord
from fabricbench.model.request import Answer
from fabricbench.model.results import PROFILES_FOLDER
from fabricbench.plugin import benchmark, html_log, invocation
from fabricbench.plugin.ending import LastLines
from fabricbench.plugin.folder import REPORT, RESULTS, SUMMARY, TEST_LOG
from fabricbench.plugin.options import PLAN
from fabricbench.report import markdown, page, walks
from fabricbench.report.stored_text import worded
from fabricbench.stats.sequential import half_width


class RunFiles:
    """The pytest plugin that stores a run after each test, and writes its report at the end."""

    def __init__(
        self, config: pytest.Config, folder: Path, results: RunRecord, tests: Iterable[str] = ()
    ) -> None:
        self._config = config
        self._request = replace(config.stash[PLAN].request, tests=tuple(tests))
        self._folder = folder
        self._results = results
        self._fault: NotStored | None = None
        results.started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        results.command = invocation.as_typed(config)
        results.rerun = invocation.for_one_test(config)
        results.launcher = invocation.launcher()
        results.project_file = invocation.project_file(config)
        try:
            self._write_results()
            html_log.attach(config, folder, results)
        except OSError as error:
            raise BadInput(f"--results: cannot write into {folder}: {error.strerror}") from None
        config.pluginmanager.register(self)
        config.pluginmanager.register(LastLines(results, folder / REPORT))

    def save(self) -> None:
        """Store the results so far. A failure to do so makes the run red at its end."""
        with self._noting_faults():
            self._write_results()

    def keep(self, name: str, stacks: str) -> None:
        """Store a profile's folded stacks beside the results."""
        with self._noting_faults():
            make_folder(self._folder / PROFILES_FOLDER)
            write_atomically(self._folder / PROFILES_FOLDER / Path(name).name, stacks)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.save()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Write `results.json` last, so that it says PASS only of a run that is stored whole."""
        self._note_missed_precision()
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            self._decide_exit_status(session)
        self._results.exit_status = int(session.exitstatus)
        with self._noting_faults():
            yield  # other plugins write their files
            results = worded(self._results)
            write_atomically(self._folder / SUMMARY, markdown.render(results))
            write_atomically(self._folder / REPORT, page.render(results))
            for found in walks.findings_of(results):
                make_folder((self._folder / found.file).parent)
                write_atomically(self._folder / found.file, found.script)
        if not self._fault:
            self.save()
        if self._fault:  # also if that last save has failed
            self._turn_red(session, self._fault)

    def pytest_unconfigure(self) -> None:
        give_to_user(self._folder / TEST_LOG)

    def _write_results(self) -> None:
        write_atomically(self._folder / RESULTS, worded(self._results).as_json())

    def _decide_exit_status(self, session: pytest.Session) -> None:
        if session.exitstatus:  # a test has failed, which may be one without a fabric
            answers = [Answer("fail")]
        else:
            answers = self._request.answers(self._results)
            objection = benchmark.objection(session)
            if objection:
                answers.append(Answer("fail", objection))
        for answer in answers:
            if answer.objection:
                self._results.typed_objections.append(answer.objection)
        verdicts = [answer.verdict for answer in answers]
        session.exitstatus = exit_status(verdicts, self._request.statuses)

    def _turn_red(self, session: pytest.Session, fault: NotStored) -> None:
        """Fail a run that could not be stored whole, and try to store at least that."""
        self._results.typed_objections.append(fault)
        status = self._results.exit_status or exit_status(["fail"])
        session.exitstatus = self._results.exit_status = status
        # These files may say PASS, and removing them may make room for the results.
        for name in (SUMMARY, REPORT, TEST_LOG):
            with suppress(OSError):
                (self._folder / name).unlink()
        self.save()

    def _note_missed_precision(self) -> None:
        precision = self._config.stash[PLAN].precision
        if not precision:
            return
        intervals = [check.interval for check in self._results.checks if not check.is_exact]
        for ranking in self._results.rankings:
            for row in ranking.rows:
                intervals += [gap.interval for gap in row.gaps.values()]
        too_wide = [width for width in map(half_width, intervals) if width > precision]
        if too_wide:
            note = PrecisionMissed(len(too_wide), len(intervals), max(too_wide), MOST_REPEATS)
            self._results.add_note(note)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fault = NotStored(str(self._folder), str(error.strerror))
