"""Let `fabricbench run` collect the bundled suite from any folder, with a checkout's test ids.

PYTEST_DONT_REWRITE: the command imports this before pytest does.
"""

import os
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import SUITE
from fabricbench.plugin.suite_limits import is_bundled

ARGUMENTS = [f"--config-file={SUITE / 'pytest.ini'}", f"--rootdir={SUITE}", "-p", __name__]
"""The arguments that make pytest run the bundled suite."""


class OwnSuiteNamed(Exception):
    """The user has named tests of their own, so pytest must start again with their settings."""

    def __init__(self, tests: list[str]) -> None:
        self.tests = tests


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    """Give way to the user's own suite if a path names one, and otherwise load the bundled one."""
    known, unknown = parser.parse_known_and_unknown_args(early_config.invocation_params.args)
    # The suite's options are not known yet, so any word that is no option may be a path.
    words = [word for word in (*known.file_or_dir, *unknown) if not word.startswith("-")]
    located = [locate(word, known.rootdir) for word in words]
    tests = [test_id for test_id in located if _holds_tests(_file_of(test_id))]
    if tests and not any(is_bundled(_file_of(test_id)) for test_id in tests):
        raise OwnSuiteNamed(tests)
    # pytest loads the conftest.py files on the way to these.
    early_config.known_args_namespace.file_or_dir[:] = [str(SUITE / "tests")]
    if Path.cwd() != SUITE:  # pytest's cache would go into the installed package
        for name in ("cacheprovider", "stepwise"):
            early_config.pluginmanager.consider_pluginarg(f"no:{name}")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if not config.option.help:
        config.args[:] = named_tests(config) or [str(SUITE / "tests")]


def named_tests(config: pytest.Config) -> list[str]:
    """Return the paths and ids that the user gave, each as pytest can find it from here."""
    located = [locate(test_id, config.option.rootdir) for test_id in config.option.file_or_dir]
    return list(dict.fromkeys(located))


def locate(test_id: str, rootdir: str | None) -> str:
    """Find a path or id in the user's --rootdir, in this folder, or else in the bundled suite.

    An id in a report starts at its suite's root folder, wherever the run started.
    """
    here = Path.cwd()
    path = Path(test_id.partition("::")[0])
    if path.is_absolute():
        return test_id
    folders = [here, SUITE]
    if rootdir and Path(rootdir) != SUITE:
        folders.insert(0, Path(rootdir).absolute())
    for folder in folders:
        if _holds_tests(folder / path):
            return test_id if folder == here else f"{folder}/{test_id}"
    return test_id


def _holds_tests(path: Path) -> bool:
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises on a long name)
        return False
    return path.suffix == ".py" or any(path.glob("**/*test*.py"))


def _file_of(test_id: str) -> Path:
    return Path(test_id.partition("::")[0]).resolve()
