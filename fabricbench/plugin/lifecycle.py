"""A run with fabrics: it takes the machine, and notes how each test ends."""

import os
import shlex
import signal
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import pytest

from fabricbench.claims import reasons
from fabricbench.errors import FabricError
from fabricbench.host.clock import clock
from fabricbench.host.facts import loaded_modules
from fabricbench.host.lock import machine_lock
from fabricbench.host.temporary import remove_abandoned
from fabricbench.model.results import Chart, Ending, function_of
from fabricbench.plugin import benchmark, invocation, outcomes
from fabricbench.plugin.axes import parameters
from fabricbench.plugin.progress import Progress
from fabricbench.plugin.reach import unused_options
from fabricbench.plugin.suite_limits import section_of
from fabricbench.report import junit, terminal
from fabricbench.sampling.run import Run

LIFECYCLE = pytest.StashKey["Lifecycle"]()


def uses_bench(item: pytest.Item) -> bool:
    return "bench" in getattr(item, "fixturenames", ())


def experiment_of(item: pytest.Item) -> str:
    return section_of(item.path)


class Lifecycle:
    def __init__(
        self,
        config: pytest.Config,
        items: list[pytest.Item],
        run: Run,
        modules: set[str],
        least_seconds: Mapping[str, float],
    ) -> None:
        """`modules` are the kernel's, as they were before the run. The seconds are by test."""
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
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, usual)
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
        report, results = (yield), self.run.results
        if uses_bench(item) and (report.when == "call" or not report.passed):
            outcome, message = outcomes.describe(report)
            given = {k: v for k, v in parameters(item).items() if isinstance(v, str | int | None)}
            ending = Ending(item.nodeid, experiment_of(item), given, outcome, message)
            results.tests.append(replace(ending, unused_options=tuple(unused_options(item))))
        if report.when == "call" and getattr(item.config.option, "xmlpath", None):
            item.user_properties += junit.properties(results.of_tests({item.nodeid}))
        for each in self.run.connections:
            for line in reasons.tune_errors(each.naming("The tune script"), each.tune_errors):
                results.note(line)
        if os.geteuid() and item.stash.get(outcomes.NEEDS_ROOT, False):
            line = shlex.join(invocation.with_sudo(item.config))
            results.note(f"{terminal.NEEDS_ROOT} {line}")
        if loaded := sorted(loaded_modules() - self._modules):
            self._modules |= set(loaded)
            results.notes.append(f"Kernel modules loaded during the run: {', '.join(loaded)}.")
        return report


def _charts(item: pytest.Item) -> Iterator[Chart]:
    for marker in reversed(list(item.iter_markers("chart"))):
        chart = Chart(experiment_of(item), *marker.args, **marker.kwargs)
        yield replace(chart, function=function_of(item.nodeid))
