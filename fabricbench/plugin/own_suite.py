"""For `fabricbench run PATH`: a suite that loads no plugin itself gets the bundled suite's.

PYTEST_DONT_REWRITE: the command imports this before pytest does.
"""

import runpy
import sys
from collections.abc import Generator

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
    if not plugins.has_plugin("fabricbench.plugin"):
        for name in runpy.run_path(str(SUITE / "conftest.py"))["pytest_plugins"]:
            plugins.import_plugin(name)
