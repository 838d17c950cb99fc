"""Give pytest the table of options, and name the places where a run's state is kept.

PYTEST_DONT_REWRITE: a conftest.py may import this, through the API, before pytest does.
"""

from pathlib import Path

import pytest

from fabricbench.model.limits import Limits
from fabricbench.model.options import OPTIONS
from fabricbench.model.plan import Plan
from fabricbench.registry.registry import Registry

PLAN = pytest.StashKey[Plan]()
LIMITS = pytest.StashKey[dict[Path, Limits]]()
"""The limits of each test file. The plan's own limits lack those of a user's suite."""
LIMIT_READERS = pytest.StashKey[set[pytest.Item]]()
"""The collected tests that take `limits`, selected or not."""
REGISTRY = pytest.StashKey[Registry]()


def plan_of(config: pytest.Config) -> Plan:
    """Return what the run is asked to do. It is known from a suite's `pytest_configure` on."""
    return config.stash[PLAN]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fabricbench")
    for name, option in OPTIONS.items():
        group.addoption(option.flag, dest=name, **option.argparse_settings)
