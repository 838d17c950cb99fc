"""`fabricbench run`: pytest on the bundled suite or on the user's own, from any folder."""

import pytest

from fabricbench.plugin import find_suite, own_suite


def main(arguments: list[str]) -> int:
    try:
        return pytest.main([*find_suite.ARGUMENTS, *arguments])
    except find_suite.OwnSuiteNamed as named:
        arguments = named.arguments
    return pytest.main([*own_suite.ARGUMENTS, *arguments])
