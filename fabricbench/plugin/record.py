"""The files of a run, and its last word on the exit status."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host.ownership import give_to_user, make_folder, write_atomically
from fabricbench.model.exit_status import exit_status
from fabricbench.model.request import Answer
from fabricbench.model.results import PROFILES_FOLDER, Results
from fabricbench.plugin import benchmark, html_log, invocation
from fabricbench.plugin.ending import LastLines
from fabricbench.plugin.folder import REPORT, RESULTS, SUMMARY, TEST_LOG
from fabricbench.plugin.options import PLAN
from fabricbench.report import markdown, page
from fabricbench.sampling.timings import MOST_BUILDS
from fabricbench.stats.sequential import half_width


class Record:
    def __init__(
        self, config: pytest.Config, folder: Path, results: Results, tests: Iterable[str] = ()
    ) -> None:
        self._config = config
        self._request = replace(config.stash[PLAN].request, tests=tuple(tests))
        self._folder = folder
        self._results = results
        results.started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        results.command = invocation.as_typed(config)
        results.rerun = invocation.for_one_test(config)
        results.launcher = invocation.launcher()
        results.project_file = config.option.project_file
        self._fault = ""
        try:
            write_atomically(folder / RESULTS, results.as_json())
            html_log.attach(config, folder, results)
        except OSError as error:
            raise BadInput(f"--results: cannot write into {folder}: {error.strerror}") from None
        config.pluginmanager.register(self)
        config.pluginmanager.register(LastLines(results, folder / REPORT))

    def save(self) -> None:
        with self._noting_faults():
            write_atomically(self._folder / RESULTS, self._results.as_json())

    def keep(self, name: str, stacks: str) -> None:
        with self._noting_faults():
            make_folder(self._folder / PROFILES_FOLDER)
            write_atomically(self._folder / PROFILES_FOLDER / Path(name).name, stacks)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.save()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """`results.json` comes last, so that it says PASS only of a run that is stored whole."""
        results = self._results
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            self._decide(session)
        results.notes += _missed_precision(results, self._config)
        results.exit_status = int(session.exitstatus)
        with self._noting_faults():
            yield  # other plugins write their files
            write_atomically(self._folder / SUMMARY, markdown.render(results))
            write_atomically(self._folder / REPORT, page.render(results))
        if not self._fault:
            self.save()
        if self._fault:
            results.notes.append(self._fault)
            results.objections.append(self._fault)
            session.exitstatus = results.exit_status = results.exit_status or exit_status(["fail"])
            for name in (SUMMARY, REPORT, TEST_LOG):  # they may say PASS, and their room may do
                with suppress(OSError):
                    (self._folder / name).unlink()
            self.save()

    def _decide(self, session: pytest.Session) -> None:
        answers = self._request.answers(self._results)
        if session.exitstatus:  # also for a test that has no fabric
            answers = [Answer("fail")]
        elif objection := benchmark.objection(session):
            answers.append(Answer("fail", objection))
        self._results.objections += filter(None, (each.objection for each in answers))
        self._results.notes += self._results.objections
        session.exitstatus = exit_status((k.verdict for k in answers), self._request.statuses)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fault = f"The run could not be stored whole in {self._folder}: {error.strerror}."

    def pytest_unconfigure(self) -> None:
        give_to_user(self._folder / TEST_LOG)


def _missed_precision(results: Results, config: pytest.Config) -> list[str]:
    precision = config.stash[PLAN].precision or math.inf
    gaps = (gap for each in results.rankings for row in each.rows for gap in row.gaps.values())
    intervals = [each.interval for each in results.checks] + [each.interval for each in gaps]
    widths = [width for width in map(half_width, intervals) if width > precision]
    if not widths:
        return []
    return [
        f"{len(widths)} of {len(intervals)} intervals are still wider than --precision, the "
        f"widest ±{max(widths):.1%}: sampling ends with --budget, a soak or {MOST_BUILDS} repeats."
    ]
