"""`fabricbench run`: pytest on the suite, from any folder."""

import pytest

from fabricbench.suite_folder import PYTEST_ARGUMENTS


def main(arguments: list[str]) -> int:
    return pytest.main([*PYTEST_ARGUMENTS, *arguments])
