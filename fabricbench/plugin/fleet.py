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
from fabricbench.model.results import Results
from fabricbench.model.results_reader import parse_results
from fabricbench.plugin.folder import FolderChoice
from fabricbench.plugin.options import PLAN
from fabricbench.plugin.record import Record

_KEY, _STACKS = "fabricbench", "fabricbench_stacks"
_ROUNDS_A_WORKER = 10**6


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def is_spread(config: pytest.Config) -> bool:
    return bool(getattr(config.option, "tx", None)) and not is_worker(config)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """xdist ignores --tx without --dist, and the run would measure the wrong machine."""
    if is_spread(config) and config.option.dist == "no":
        config.option.dist = "load"


def worker_logs(config: pytest.Config) -> Path:
    """A failure's message carries the end of its log, so the rest need not outlast the run."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(temporary_folder())


class Worker:
    def __init__(self, results: Results) -> None:
        self._results = results
        # Two workers on one machine share no round, so they must share no round's number.
        self._first_round = _ROUNDS_A_WORKER * os.getpid()
        self._stacks: dict[str, str] = {}

    def keep(self, name: str, stacks: str) -> None:
        self._stacks[name] = stacks

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report, results = (yield), self._results
        if report.when == "teardown":
            own = results.of_tests({item.nodeid})
            own.measurements = [
                replace(each, rounds=[self._first_round + n for n in each.rounds])
                for each in own.measurements
            ]
            setattr(report, _KEY, own.as_json())
            setattr(report, _STACKS, self._stacks)
            self._stacks = {}
        return report


class Controller:
    def __init__(self, config: pytest.Config, choice: FolderChoice) -> None:
        self._config = config
        self._choice = choice
        plan = config.stash[PLAN]
        self._results = Results(profile=plan.profile, is_comparison=plan.judges_a_change)
        self._record: Record | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        """Each machine has its own fabricbench, so nothing is copied to it or left on it."""
        remote = [spec for spec in specs if not spec.popen]
        paths = [each for each in self._config.invocation_params.args if _exists(str(each))]
        if remote and paths:
            raise pytest.UsageError(
                f"{paths[0]} cannot go to other machines: choose tests with -k, and write an "
                "option's path as --option=/absolute/path"
            )
        session: Any = self._config.pluginmanager.get_plugin("dsession")
        session.nodemanager.roots = []
        for spec in remote:
            if spec.chdir == "pyexecnetcache":
                spec.chdir = str(self._config.rootpath)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if not (sent := vars(report).pop(_KEY, None)):
            return
        destination = report.node.gateway.spec.ssh
        machine = destination.split()[-1] if destination else platform.node()
        self._results.absorb(parse_results(json.loads(sent), machine), machine)
        self._record = self._record or Record(self._config, self._choice.claim(), self._results)
        self._record.save()
        for name, stacks in vars(report).pop(_STACKS, {}).items():
            self._record.keep(name, stacks)


def _exists(argument: str) -> bool:
    return len(argument) < 255 and Path(argument.partition("::")[0]).exists()
