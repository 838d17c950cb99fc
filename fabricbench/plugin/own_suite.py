"""For `fabricbench run PATH`: a suite that loads no plugin itself gets the bundled suite's.

PYTEST_DONT_REWRITE: the command imports this before pytest does.
"""

import runpy
import sys
from collections.abc import Generator
from importlib.util import find_spec
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import SUITE

ARGUMENTS = ["-p", __name__]
"""What `fabricbench run` puts before the user's own."""


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    # For `fixtures` and `topologies`, unless the suite has its own.
    sys.path.insert(len(early_config.getini("pythonpath")), str(SUITE))
    yield
    plugins = early_config.pluginmanager
    if plugins.has_plugin("fabricbench.plugin"):
        return
    plugins.import_plugin("fabricbench.plugin")
    if (fixtures := find_spec("fixtures")) and Path(fixtures.origin or "").parent.parent == SUITE:
        for name in runpy.run_path(str(SUITE / "conftest.py"))["pytest_plugins"]:
            plugins.import_plugin(name)
