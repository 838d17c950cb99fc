"""Runs that pytest-xdist spreads: each worker measures whole tests, and sends home their record."""

import json
import os
import platform
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from fabricbench.host.temporary import temporary_folder
from fabricbench.model.record import RunRecord
from fabricbench.model.results_reader import parse_results
from fabricbench.plugin.folder import FolderChoice
from fabricbench.plugin.invocation import FROM_COMMAND, WORKER_KEY
from fabricbench.plugin.options import PLAN
from fabricbench.plugin.record import RunFiles
from fabricbench.report.stored_text import worded

# The attributes of a test's report in which a worker sends its results and profiles.
_RESULTS_ATTRIBUTE = "fabricbench"
_STACKS_ATTRIBUTE = "fabricbench_stacks"
_ROUNDS_PER_WORKER = 10**6


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def is_spread(config: pytest.Config) -> bool:
    """Tell whether this process hands its tests to workers, by -n or --tx."""
    return bool(getattr(config.option, "tx", None)) and not is_worker(config)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    # xdist ignores --tx without --dist, and the run would measure the wrong machine.
    if is_spread(config) and config.option.dist == "no":
        config.option.dist = "load"


def worker_logs(config: pytest.Config) -> Path:
    """Return a folder that ends with the run. A failure's message carries the end of its log."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(temporary_folder())


class Worker:
    """The plugin that attaches each test's results to the report that xdist sends home."""

    def __init__(self, results: RunRecord) -> None:
        self._results = results
        # Two workers on one machine share no round, so they must share no round's number.
        self._first_round = _ROUNDS_PER_WORKER * os.getpid()
        self._stacks: dict[str, str] = {}

    def keep(self, name: str, stacks: str) -> None:
        """Hold a profile until the test's report is sent."""
        self._stacks[name] = stacks

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown":
            results = worded(self._results).of_tests({item.nodeid})
            results.measurements = [
                replace(measurement, rounds=self._renumbered(measurement.rounds))
                for measurement in results.measurements
            ]
            setattr(report, _RESULTS_ATTRIBUTE, results.as_json())
            setattr(report, _STACKS_ATTRIBUTE, self._stacks)
            self._stacks = {}
        return report

    def _renumbered(self, rounds: list[int]) -> list[int]:
        return [self._first_round + number for number in rounds]


class Controller:
    """The plugin that describes the run to each worker, and joins their results into one record."""

    def __init__(self, config: pytest.Config, folder: FolderChoice) -> None:
        self._config = config
        self._folder = folder
        plan = config.stash[PLAN]
        self._results = RunRecord(profile=plan.profile, is_comparison=plan.judges_a_change)
        self._record: RunFiles | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        """Stop xdist from copying files, since each machine has its own fabricbench."""
        remote_specs = [spec for spec in specs if not spec.popen]
        # xdist would rewrite any argument that is a path here.
        paths = [word for word in self._config.invocation_params.args if _is_path(str(word))]
        if remote_specs and paths:
            raise pytest.UsageError(
                f"{paths[0]} cannot go to other machines: choose tests with -k, and write an "
                "option's path as --option=/absolute/path"
            )
        session: Any = self._config.pluginmanager.get_plugin("dsession")
        session.nodemanager.roots = []
        for spec in remote_specs:
            if spec.chdir == "pyexecnetcache":  # xdist's default
                spec.chdir = str(self._config.rootpath)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Send a command's description. Under plain pytest, each worker reads the same words."""
        if FROM_COMMAND in self._config.stash:
            node.workerinput[WORKER_KEY] = self._config.stash[FROM_COMMAND].as_json()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        results_json = vars(report).pop(_RESULTS_ATTRIBUTE, None)
        if not results_json:
            return
        ssh_arguments = report.node.gateway.spec.ssh
        machine = ssh_arguments.split()[-1] if ssh_arguments else platform.node()
        self._results.absorb(parse_results(json.loads(results_json), machine), machine)
        if self._record is None:
            self._record = RunFiles(self._config, self._folder.claim(), self._results)
        self._record.save()
        for name, stacks in vars(report).pop(_STACKS_ATTRIBUTE, {}).items():
            self._record.keep(name, stacks)


def _is_path(word: str) -> bool:
    return os.path.exists(word.partition("::")[0])  # noqa: PTH110 (pathlib's raises on a long name)
