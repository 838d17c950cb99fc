"""Our last lines, in place of pytest's account of the same failures."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from fabricbench.model.results import Results
from fabricbench.plugin.outcomes import is_worded
from fabricbench.report import content, terminal

_COLOURS = {"PASS": "green", "RANKED": "green", "FAIL": "red"}


class LastLines:
    def __init__(self, results: Results, report: Path) -> None:
        self._results, self._report = results, report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None, None, None]:
        is_verbose = config.get_verbosity() > 0
        is_asked = (config.option.tbstyle, config.option.reportchars) != ("auto", "fE")
        with nullcontext() if is_verbose or is_asked else _without_worded(terminalreporter):
            yield
        terminalreporter.section("fabricbench")
        word = content.word(self._results)
        for line in terminal.render_details(self._results) if is_verbose else ():
            terminalreporter.line(line)
        for line in terminal.render(self._results):
            marks = {"bold": True, _COLOURS.get(word, "yellow"): True}
            terminalreporter.line(line, **(marks if line.startswith(f"{word}: ") else {}))
        if self._report.exists():
            shortest = min(os.path.relpath(self._report), str(self._report), key=len)
            terminalreporter.line(f"Report: {shortest}")


@contextmanager
def _without_worded(reporter: pytest.TerminalReporter) -> Iterator[None]:
    whole = {key: own for key, own in reporter.stats.items() if key in ("failed", "error")}
    reporter.stats |= {key: [k for k in own if not is_worded(k)] for key, own in whole.items()}
    try:
        yield
    finally:
        reporter.stats |= whole
