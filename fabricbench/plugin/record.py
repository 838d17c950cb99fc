"""The files of a run, its closing table, and its last word on the exit status."""

import math
import time
from pathlib import Path

import pytest

from fabricbench.host.ownership import give_to_user, make_folder, write_atomically
from fabricbench.model.results import PROFILES_FOLDER, Results
from fabricbench.plugin import benchmark, html_log, invocation, outcomes
from fabricbench.plugin.folder import LOGS, REPORT, RESULTS, SUMMARY, TEST_LOG
from fabricbench.plugin.options import PLAN
from fabricbench.report import markdown, page, terminal
from fabricbench.stats.judge import MOST_BUILDS, half_width


class Record:
    def __init__(self, config: pytest.Config, folder: Path, results: Results) -> None:
        self._config = config
        self._folder = folder
        self._results = results
        results.started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        results.command = invocation.as_typed(config)
        results.rerun = invocation.for_one_test(config)
        self.save()
        config.pluginmanager.register(self)
        html_log.attach(config, folder, results)

    def save(self) -> None:
        write_atomically(self._folder / RESULTS, self._results.as_json())

    def keep(self, name: str, stacks: str) -> None:
        make_folder(self._folder / PROFILES_FOLDER)
        write_atomically(self._folder / PROFILES_FOLDER / Path(name).name, stacks)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.save()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        results = self._results
        if session.exitstatus == pytest.ExitCode.OK:
            objection = outcomes.objection(results, self._config) or benchmark.objection(session)
            if objection:
                results.notes.append(objection)
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        results.notes += _missed_precision(results, self._config)
        results.exit_status = int(session.exitstatus)
        self.save()
        write_atomically(self._folder / SUMMARY, markdown.render(results))
        write_atomically(self._folder / REPORT, page.render(results))

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("fabricbench")
        for line in terminal.render(self._results):
            terminalreporter.line(line)
        terminalreporter.line(f"Results: {self._folder / RESULTS}")
        terminalreporter.line(f"Report:  {self._folder / REPORT}")

    def pytest_unconfigure(self) -> None:
        for name in (LOGS, TEST_LOG):
            give_to_user(self._folder / name)


def _missed_precision(results: Results, config: pytest.Config) -> list[str]:
    precision = config.stash[PLAN].precision or math.inf
    gaps = (gap for each in results.rankings for row in each.rows for gap in row.gaps.values())
    intervals = [each.interval for each in results.checks] + [each.interval for each in gaps]
    widths = [width for width in map(half_width, intervals) if width > precision]
    if not widths:
        return []
    return [
        f"{len(widths)} of {len(intervals)} intervals are still wider than --precision, the "
        f"widest ±{max(widths):.1%}: sampling ends with --budget, a soak or {MOST_BUILDS} builds."
    ]
