"""Hooks that a suite may implement."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytest

from fabricbench.registry.registry import Registry


def pytest_fabricbench_register(registry: Registry) -> None:
    """Add drivers and metrics, before the options are read."""


def pytest_fabricbench_selected(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Look at the run's tests before anything is built, and raise BadInput to refuse the run."""


def pytest_fabricbench_options_taken(item: pytest.Function) -> Mapping[str, bool]:
    """Say of each of your options, such as `--delay`, whether it has an effect on that test."""
    return {}


def pytest_fabricbench_fabric_names(item: pytest.Function, given: dict[str, Any]) -> Sequence[str]:
    """Return the fabrics' names by which -k also selects a test, whose parameters are `given`."""
    return ()
