"""How the run was started, and how to start one of its tests again."""

import sys
from collections.abc import Collection

import pytest

from fabricbench.suite_folder import PYTEST_ARGUMENTS

# These choose tests, or say where a run's output or work goes. Each takes a value.
_NOT_REPEATED = (
    *("-k", "-m", "-n", "--numprocesses", "--tx", "--dist"),
    *("--results", "--html", "--junitxml", "--junit-xml", "--benchmark-json", "--benchmark-save"),
)


def as_typed(config: pytest.Config) -> list[str]:
    given, fixed = list(map(str, config.invocation_params.args)), PYTEST_ARGUMENTS
    if given[: len(fixed)] == fixed:
        return ["fabricbench", "run", *given[len(fixed) :]]
    return ["pytest", *given]


def with_sudo(config: pytest.Config) -> list[str]:
    """By Python's own path, which sudo's PATH lacks, and into a new results folder."""
    return ["sudo", sys.executable, "-m", *_without(["--results"], as_typed(config))]


def for_one_test(config: pytest.Config) -> list[str]:
    """The command to which a test's id is added."""
    kept = _without(_NOT_REPEATED, as_typed(config))
    return [each for each in kept if each not in config.option.file_or_dir]


def _without(options: Collection[str], command: list[str]) -> list[str]:
    kept, arguments = [], iter(command)
    for argument in arguments:
        name = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
        if argument in options:
            next(arguments, None)
        elif name not in options:
            kept.append(argument)
    return kept
