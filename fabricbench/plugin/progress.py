"""A bar on a terminal, and a line a minute elsewhere. Only --budget can say what time is left."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import Any, cast

import pytest

from fabricbench.host.clock import clock
from fabricbench.plugin.outcomes import describe
from fabricbench.report import terminal, wording
from fabricbench.sampling.budget import Budget

_BAR_WIDTH = 20
_SECONDS_BETWEEN_LINES = 60
_ERASE = "\r\x1b[K"


class Progress:
    def __init__(self, config: pytest.Config, tests: Sequence[str], budget: Budget) -> None:
        self._config, self._budget = config, budget
        self._reporter = cast(Any, config.pluginmanager.get_plugin("terminalreporter"))
        self._total, self._waiting, self._failed = len(tests), set(tests), set[str]()
        self._test, self._repeat = "", 0
        self._started = self._logged = clock.monotonic()
        self._is_shown = bool(self._reporter) and not config.get_verbosity()
        if self._is_shown:
            self._reporter.showfspath = False
            self._reporter._show_progress_info = False

    def say(self, text: str) -> None:
        if self._reporter:
            self._erase()
            self._reporter.write_line(text)
            self._reporter.flush()

    def tick(self) -> None:
        self._repeat += 1
        self._show()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test, self._repeat = nodeid.rpartition("::")[2].removeprefix("test_"), 0
        self._show()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if category == "xfailed" and describe(report)[0] == "inconclusive":
            category, word = "inconclusive", "INCONCLUSIVE"
        return category, "" if self._is_shown else letter, word

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._erase()
        self._failed |= {report.nodeid} if report.failed else set()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._waiting.discard(nodeid)

    def pytest_sessionfinish(self) -> None:
        self._erase()

    def _erase(self) -> None:
        if self._is_shown and self._reporter.isatty():
            self._reporter.write(_ERASE, flush=True)

    def _show(self) -> None:
        if not self._is_shown:
            return
        now, done = clock.monotonic(), self._total - len(self._waiting)
        parts = [f"{done} of {wording.counted(self._total, 'test')} done"]
        parts += [f"{len(self._failed)} not passed"] if self._failed else []
        parts.append("{}:{:02} so far".format(*divmod(int(now - self._started), 60)))
        if self._budget.seconds:
            parts.append(f"at most {wording.duration(max(1, round(self._budget.left)))} left")
        line = f"{', '.join(parts)}; repeat {max(1, self._repeat)} of {self._test}"
        if self._reporter.isatty():
            width = self._reporter._screen_width - 1
            bar = f"[{'#' * (_BAR_WIDTH * done // self._total):-<{_BAR_WIDTH}}] {line}"
            self._write(f"{_ERASE}{bar[:width]}\r")
        elif now - self._logged >= _SECONDS_BETWEEN_LINES:
            self._logged = now
            self._write(f"{terminal.cut(line)}\n")

    def _write(self, text: str) -> None:
        capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            self._reporter.write(text, flush=True)
