"""Hooks that a suite may implement."""

import pytest


def pytest_fabricbench_selected(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The run's tests are known, and nothing is built yet. Raise BadInput to refuse the run."""
