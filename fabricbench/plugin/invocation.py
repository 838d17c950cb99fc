"""How the run was started, and how to start one of its tests again."""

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


def as_module(config: pytest.Config) -> list[str]:
    """The same, as arguments to Python."""
    return ["-m", *as_typed(config)]


def for_one_test(config: pytest.Config) -> list[str]:
    """The command to which a test's id is added."""
    kept, arguments = [], iter(as_typed(config))
    for argument in arguments:
        name = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
        if argument in _NOT_REPEATED:
            next(arguments, None)
        elif name not in _NOT_REPEATED and argument not in config.option.file_or_dir:
            kept.append(argument)
    return kept
