"""A line for each finished test, with the time left, in place of pytest's dots."""

import statistics
import time
from collections import defaultdict
from collections.abc import Generator
from contextlib import nullcontext
from typing import Any, cast

import pytest

from fabricbench.model.results import Results, function_of
from fabricbench.plugin.outcomes import describe
from fabricbench.report import wording

_COLOURS = {"passed": "green", "failed": "red", "error": "red"}


class Progress:
    def __init__(self, config: pytest.Config, items: list[pytest.Item], results: Results) -> None:
        self._config = config
        self._results = results
        self._reporter = cast(Any, config.pluginmanager.get_plugin("terminalreporter"))
        self._waiting = [item.nodeid for item in items]
        self._total = len(items)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._shown = bool(self._reporter) and config.get_verbosity() >= 0
        if self._shown and not config.get_verbosity():
            self._reporter.showfspath = False
            self._reporter._show_progress_info = False

    def say(self, text: str, **markup: bool) -> None:
        if self._reporter:
            self._reporter.write_line(text, **markup)
            self._reporter.flush()

    def tick(self) -> None:
        """On a terminal, show that a long test is alive."""
        self._round += 1
        if self._shown and self._reporter.isatty() and not self._config.get_verbosity():
            capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                self._reporter.write(f"\r{self._position()} round {self._round}\r", flush=True)

    def pytest_runtest_logstart(self) -> None:
        self._started, self._round = time.monotonic(), 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if category == "xfailed" and describe(report)[0] == "inconclusive":
            category, word = "inconclusive", "INCONCLUSIVE"
        return category, "" if self._shown else letter, word

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid not in self._waiting:
            return
        self._seconds[function_of(nodeid)].append(time.monotonic() - self._started)
        position = self._position()
        self._waiting.remove(nodeid)
        endings = [each for each in self._results.tests if each.test == nodeid]
        checks = [each for each in self._results.checks if each.test == nodeid]
        if self._shown and endings:
            outcome = endings[-1].outcome
            figure = wording.with_unit(checks[0].value, checks[0].unit) if len(checks) == 1 else ""
            parts = (position, outcome, nodeid.partition("::")[2], figure, self._time_left())
            self.say(" ".join(filter(None, parts)), **{_COLOURS.get(outcome, "yellow"): True})

    def _position(self) -> str:
        return f"[{self._total - len(self._waiting) + 1}/{self._total}]"

    def _time_left(self) -> str:
        usual = statistics.fmean(each for group in self._seconds.values() for each in group)
        left = sum(
            statistics.fmean(self._seconds.get(function_of(nodeid)) or [usual])
            for nodeid in self._waiting
        )
        return f"(about {left:.0f} s left)" if self._waiting else ""
