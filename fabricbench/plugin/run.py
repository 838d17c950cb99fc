"""A run with fabrics, from taking the machine to writing the report."""

import signal
import time
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from fabricbench.errors import FabricError
from fabricbench.lab import Lab
from fabricbench.lock import machine_lock
from fabricbench.plugin import benchmark, outcomes
from fabricbench.plugin.axes import parameters
from fabricbench.plugin.folder import REPORT, RESULTS, SUMMARY, FolderChoice
from fabricbench.plugin.options import PLAN
from fabricbench.plugin.progress import Progress
from fabricbench.report import markdown, page, terminal
from fabricbench.results import Chart, Ending, function_of, write_atomically
from fabricbench.site_facts import loaded_modules

RUN = pytest.StashKey["Run"]()


def uses_bench(item: pytest.Item) -> bool:
    return "bench" in getattr(item, "fixturenames", ())


def experiment_of(item: pytest.Item) -> str:
    return item.path.stem.removeprefix("test_")


class Run:
    def __init__(self, config: pytest.Config, choice: FolderChoice, modules: set[str]) -> None:
        self._config = config
        self._choice = choice
        self._modules_before = modules
        self._undo = ExitStack()

    def begin(self, items: list[pytest.Item], notes: list[str]) -> None:
        config = self._config
        self.folder: Path = self._choice.claim()
        self.lab = Lab(config.stash[PLAN], self.folder / "logs", tests=len(items))
        results = self.lab.results
        results.started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        results.command = [str(argument) for argument in config.invocation_params.args]
        results.notes += notes
        results.charts += dict.fromkeys(
            Chart(
                experiment_of(item),
                *marker.args,
                **marker.kwargs,
                function=function_of(item.nodeid),
            )
            for item in items
            for marker in item.iter_markers("chart")
        )
        self._save()
        self.progress = Progress(config, items, results)
        for plugin in (self, self.progress, outcomes, benchmark):
            config.pluginmanager.register(plugin)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with self._undo:
            # pytest ends in order on Ctrl-C, but not on SIGTERM.
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._undo.callback(signal.signal, signal.SIGTERM, usual)
            try:
                self._undo.enter_context(machine_lock(self.progress.say))
            except FabricError as error:
                pytest.exit(str(error), pytest.ExitCode.INTERRUPTED)
            self._undo.callback(self.lab.close)
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if uses_bench(item) and (report.when == "call" or not report.passed):
            outcome, message = outcomes.describe(report)
            given = {k: v for k, v in parameters(item).items() if isinstance(v, str | int | None)}
            ending = Ending(item.nodeid, experiment_of(item), given, outcome, message)
            self.lab.results.tests.append(ending)
            self._save()
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        results = self.lab.results
        if loaded := sorted(loaded_modules() - self._modules_before):
            results.notes.append(f"Kernel modules loaded during the run: {', '.join(loaded)}.")
        if session.exitstatus == pytest.ExitCode.OK:
            objection = outcomes.objection(results, self._config) or benchmark.objection(session)
            if objection:
                results.notes.append(objection)
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        results.exit_status = int(session.exitstatus)
        self._save()
        write_atomically(self.folder / SUMMARY, markdown.render(results))
        write_atomically(self.folder / REPORT, page.render(results))

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("fabricbench")
        for line in terminal.render(self.lab.results):
            terminalreporter.line(line)
        terminalreporter.line(f"Results: {self.folder / RESULTS}")
        terminalreporter.line(f"Report:  {self.folder / REPORT}")

    def _save(self) -> None:
        write_atomically(self.folder / RESULTS, self.lab.results.as_json())
