"""A bar on a terminal, and a line a minute elsewhere. Only --budget can say what time is left."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import Any, cast

import pytest

from fabricbench.formatting import counted, duration
from fabricbench.host.clock import clock
from fabricbench.plugin.outcomes import undecided_by
from fabricbench.report import terminal
from fabricbench.sampling.budget import Budget

_BAR_WIDTH = 20
_SECONDS_BETWEEN_LINES = 60
_ERASE = "\r\x1b[K"


class Progress:
    """The pytest plugin that shows how far the run is, in place of pytest's dots."""

    def __init__(self, config: pytest.Config, tests: Sequence[str], budget: Budget) -> None:
        self._config = config
        self._budget = budget
        self._reporter = cast(Any, config.pluginmanager.get_plugin("terminalreporter"))
        self._total = len(tests)
        self._waiting = set(tests)
        self._failed: set[str] = set()
        self._test = ""
        self._repeat = 0
        self._started = self._logged = clock.monotonic()
        self._is_shown = bool(self._reporter) and not config.get_verbosity()
        if self._is_shown:
            self._reporter.showfspath = False
            self._reporter._show_progress_info = False

    def say(self, text: str) -> None:
        """Print a line that stays, in place of the bar."""
        if self._reporter:
            self._erase()
            self._reporter.write_line(text)
            self._reporter.flush()

    def tick(self) -> None:
        """Show that the running test starts another repeat."""
        self._repeat += 1
        self._show()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test = nodeid.rpartition("::")[2].removeprefix("test_")
        self._repeat = 0
        self._show()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if category == "xfailed" and undecided_by(report):
            category, word = "inconclusive", "INCONCLUSIVE"
        return category, "" if self._is_shown else letter, word

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._erase()
        if report.failed:
            self._failed.add(report.nodeid)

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
        now = clock.monotonic()
        done = self._total - len(self._waiting)
        parts = [f"{done} of {counted(self._total, 'test')} done"]
        if self._failed:
            parts.append(f"{len(self._failed)} not passed")
        minutes, seconds = divmod(int(now - self._started), 60)
        parts.append(f"{minutes}:{seconds:02} so far")
        if self._budget.seconds:
            parts.append(f"at most {duration(max(1, round(self._budget.left)))} left")
        line = f"{', '.join(parts)}; repeat {max(1, self._repeat)} of {self._test}"
        if self._reporter.isatty():
            width = self._reporter._screen_width - 1
            filled = "#" * (_BAR_WIDTH * done // self._total)
            bar = f"[{filled.ljust(_BAR_WIDTH, '-')}] {line}"
            self._write(f"{_ERASE}{bar[:width]}\r")
        elif now - self._logged >= _SECONDS_BETWEEN_LINES:
            self._logged = now
            self._write(f"{terminal.cut(line)}\n")

    def _write(self, text: str) -> None:
        """Write to the terminal, also while pytest captures a test's output."""
        capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            self._reporter.write(text, flush=True)
