"""Our last lines, in place of pytest's account of the same failures."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from fabricbench.model.record import RunRecord
from fabricbench.model.run_verdict import RunVerdict, run_verdict
from fabricbench.plugin.outcomes import is_worded
from fabricbench.report import terminal
from fabricbench.report.stored_text import worded

_COLOURS: dict[RunVerdict, str] = {"pass": "green", "ranked": "green", "fail": "red"}
_PYTEST_DEFAULTS = ("auto", "fE")  # of --tb and -r


class LastLines:
    """The pytest plugin that prints a run's summary and the path of its report."""

    def __init__(self, record: RunRecord, report: Path) -> None:
        self._record = record
        self._report = report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None, None, None]:
        is_verbose = config.get_verbosity() > 0
        if is_verbose or (config.option.tbstyle, config.option.reportchars) != _PYTEST_DEFAULTS:
            yield
        else:
            with _without_worded_failures(terminalreporter):
                yield

        results = worded(self._record)
        terminalreporter.section("fabricbench")
        if is_verbose:
            for line in terminal.render_details(results):
                terminalreporter.line(line)
        colour = _COLOURS.get(run_verdict(results), "yellow")
        screen = terminal.screen(results)
        for index, line in enumerate(screen.lines):
            if index == screen.headline_index:
                terminalreporter.line(line, **{"bold": True, colour: True})
            else:
                terminalreporter.line(line)
        if self._report.exists():
            shortest = min(os.path.relpath(self._report), str(self._report), key=len)
            terminalreporter.line(f"Report: {shortest}")


@contextmanager
def _without_worded_failures(reporter: pytest.TerminalReporter) -> Iterator[None]:
    """Hide from pytest's own summary the failures that ours tells in full."""
    failures = {
        kind: reporter.stats[kind] for kind in ("failed", "error") if kind in reporter.stats
    }
    for kind, reports in failures.items():
        reporter.stats[kind] = [report for report in reports if not is_worded(report)]
    try:
        yield
    finally:
        reporter.stats.update(failures.items())
