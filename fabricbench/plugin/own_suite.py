"""Under `fabricbench run PATH`, a suite that loads no plugin itself gets the bundled suite's.

PYTEST_DONT_REWRITE: the command imports this before pytest does.
"""

import runpy
import sys
from collections.abc import Generator
from importlib.util import find_spec
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import SUITE
from fabricbench.plugin.find_suite import named_tests

ARGUMENTS = ["-p", __name__]
"""The arguments that make pytest run a user's suite."""


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    # The bundled `fixtures` and `topologies` come after the suite's own folders.
    sys.path.insert(len(early_config.getini("pythonpath")), str(SUITE))
    yield
    plugins = early_config.pluginmanager
    if plugins.has_plugin("fabricbench.plugin"):
        return
    plugins.import_plugin("fabricbench.plugin")
    if _are_fixtures_the_bundled_ones():
        for name in runpy.run_path(str(SUITE / "conftest.py"))["pytest_plugins"]:
            plugins.import_plugin(name)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if not config.option.help:
        config.args[:] = named_tests(config)


def _are_fixtures_the_bundled_ones() -> bool:
    """A suite may have a package called `fixtures` of its own, which hides ours."""
    package = find_spec("fixtures")
    return bool(package and package.origin and Path(package.origin).parent.parent == SUITE)
