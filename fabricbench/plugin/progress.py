"""A line for each finished test, with the time left, in place of pytest's dots."""

import math
import statistics
from collections import defaultdict
from collections.abc import Generator, Mapping
from contextlib import nullcontext
from typing import Any, cast

import pytest

from fabricbench.host.clock import clock
from fabricbench.model.results import Results, function_of
from fabricbench.plugin.outcomes import describe
from fabricbench.report import wording
from fabricbench.sampling.budget import Budget

_COLOURS = {"passed": "green", "failed": "red", "error": "red"}
_TICK_WIDTH = 44  # covers the last tick, and is covered by a finished test's line


class Progress:
    def __init__(
        self,
        config: pytest.Config,
        least_seconds: Mapping[str, float],
        results: Results,
        budget: Budget,
    ) -> None:
        self._least_seconds = least_seconds
        self._budget = budget
        self._config = config
        self._results = results
        self._reporter = cast(Any, config.pluginmanager.get_plugin("terminalreporter"))
        self._waiting = list(least_seconds)
        self._total = len(least_seconds)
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
                left = self._time_left(clock.monotonic() - self._started)
                line = f"{self._position()} round {self._round} {left}"
                self._reporter.write(f"\r{line:{_TICK_WIDTH}}\r", flush=True)

    def pytest_runtest_logstart(self) -> None:
        self._started, self._round = clock.monotonic(), 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if category == "xfailed" and describe(report)[0] == "inconclusive":
            category, word = "inconclusive", "INCONCLUSIVE"
        return category, "" if self._shown else letter, word

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid not in self._waiting:
            return
        self._seconds[function_of(nodeid)].append(clock.monotonic() - self._started)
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

    def _time_left(self, spent: float = 0) -> str:
        """`spent` is of the first test that is waiting."""
        # A median, since one test may take the samples for many.
        each = [
            statistics.median([*self._seconds[function_of(nodeid)], self._least_seconds[nodeid]])
            for nodeid in self._waiting
        ]
        left = sum(each) - min(spent, each[0]) if each else 0
        if self._budget.seconds and self._waiting:
            return f"(at most {wording.duration(math.ceil(self._budget.left))} left)"
        return f"(about {wording.duration(math.ceil(left))} left)" if left else ""
