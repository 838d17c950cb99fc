"""A run with fabrics: it takes the machine, and notes how each test ends."""

import os
import signal
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import pytest

from fabricbench.errors import FabricError
from fabricbench.formatting import one_line
from fabricbench.host.clock import clock
from fabricbench.host.facts import loaded_modules
from fabricbench.host.lock import machine_lock
from fabricbench.host.temporary import remove_abandoned
from fabricbench.model.notes import (
    ModulesLoaded,
    RootNeeded,
    SettingsNotApplied,
    TuneScriptComplained,
)
from fabricbench.model.results import Chart, Ending, function_of
from fabricbench.plugin import benchmark, invocation, outcomes
from fabricbench.plugin.axes import parameters
from fabricbench.plugin.progress import Progress
from fabricbench.plugin.reach import unused_options
from fabricbench.plugin.suite_limits import section_of
from fabricbench.report import junit
from fabricbench.report.stored_text import worded
from fabricbench.sampling.run import Run

LIFECYCLE = pytest.StashKey["Lifecycle"]()
_MOST_TUNE_ERRORS = 5


def uses_bench(item: pytest.Item) -> bool:
    return "bench" in getattr(item, "fixturenames", ())


def experiment_of(item: pytest.Item) -> str:
    """Return the name of a test's experiment, which is its file's name without `test_`."""
    return section_of(item.path)


class Lifecycle:
    """The pytest plugin that holds the machine while tests run, and records their endings."""

    def __init__(
        self,
        config: pytest.Config,
        items: list[pytest.Item],
        run: Run,
        modules: set[str],
        least_seconds: Mapping[str, float],
    ) -> None:
        """Take the kernel's `modules` from before the run, and the least time of each test."""
        self._least_seconds = least_seconds
        self._modules = modules
        self.run = run
        self.run.results.charts += dict.fromkeys(chart for item in items for chart in _charts(item))
        self.progress = Progress(config, list(least_seconds), run.budget)
        for plugin in (self, self.progress, outcomes, benchmark):
            config.pluginmanager.register(plugin)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with ExitStack() as undo:
            # pytest ends in order on Ctrl-C, but not on SIGTERM.
            usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, usual_handler)
            try:
                undo.enter_context(machine_lock(self.progress.say))
            except FabricError as error:
                pytest.exit(str(error), pytest.ExitCode.INTERRUPTED)
            remove_abandoned()
            undo.enter_context(clock.watching())
            undo.callback(self.run.close)
            self.run.budget.start(self._least_seconds)
            return (yield)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.run.budget.reserved.pop(nodeid, None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        results = self.run.results
        if uses_bench(item) and (report.when == "call" or not report.passed):
            results.tests.append(_ending(item, report))
        if report.when == "call" and getattr(item.config.option, "xmlpath", None):
            item.user_properties += junit.properties(worded(results).of_tests({item.nodeid}))
        self._note_tune_scripts()
        self._note_settings_not_applied()
        if os.geteuid() and item.stash.get(outcomes.NEEDS_ROOT, False):
            results.add_note(RootNeeded(tuple(invocation.with_sudo(item.config))))
        new_modules = loaded_modules() - self._modules
        if new_modules:
            self._modules |= new_modules
            results.add_note(ModulesLoaded(tuple(sorted(new_modules))))
        return report

    def _note_tune_scripts(self) -> None:
        """Note the first few different things that each side's tune script wrote to stderr."""
        for connection in self.run.connections:
            script = connection.labelled("The tune script")
            lines = list(dict.fromkeys(map(one_line, connection.tune_errors.values())))
            for line in lines[:_MOST_TUNE_ERRORS]:
                self.run.results.add_note(TuneScriptComplained(script, line))

    def _note_settings_not_applied(self) -> None:
        for connection in self.run.connections:
            keys = tuple(dict.fromkeys(line.name for line in connection.settings_not_applied))
            if keys and (sysctl := connection.target.sysctl):
                self.run.results.add_note(SettingsNotApplied(sysctl.path.name, keys))


def _ending(item: pytest.Item, report: pytest.TestReport) -> Ending:
    outcome, message = outcomes.describe(report)
    storable = {
        name: value
        for name, value in parameters(item).items()
        if isinstance(value, str | int | None)
    }
    return Ending(
        test=item.nodeid,
        experiment=experiment_of(item),
        parameters=storable,
        outcome=outcome,
        message=message,
        unused_options=tuple(unused_options(item)),
        undecided_by=outcomes.undecided_by(report),
    )


def _charts(item: pytest.Item) -> Iterator[Chart]:
    """Yield the charts that a test's markers ask for, in the order in which they are written."""
    for marker in reversed(list(item.iter_markers("chart"))):
        chart = Chart(experiment_of(item), *marker.args, **marker.kwargs)
        yield replace(chart, function=function_of(item.nodeid))
