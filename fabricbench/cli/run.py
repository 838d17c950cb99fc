"""`fabricbench run`: pytest on the bundled suite or on the user's own, from any folder."""

import os

import pytest

from fabricbench.plugin import find_suite, own_suite


def main(arguments: list[str]) -> int:
    is_for_benchmark = any(each.startswith("--benchmark") for each in arguments)
    if any("git:" in each for each in arguments) and not is_for_benchmark:
        # As it loads, it runs `git describe --dirty`, which rewrites the user's index.
        os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -p no:benchmark"
    try:
        return pytest.main([*find_suite.ARGUMENTS, *arguments])
    except find_suite.OwnSuiteNamed as named:
        arguments = named.arguments
    return pytest.main([*own_suite.ARGUMENTS, *arguments])
