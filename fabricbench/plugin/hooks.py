"""Hooks that a suite may implement."""

import pytest

from fabricbench.registry.registry import Registry


def pytest_fabricbench_register(registry: Registry) -> None:
    """Add drivers and metrics, before the options are read."""


def pytest_fabricbench_selected(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The run's tests are known, and nothing is built yet. Raise BadInput to refuse the run."""
