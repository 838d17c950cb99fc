"""For `fabricbench run`: collect the bundled suite from any folder, with a checkout's test ids.

PYTEST_DONT_REWRITE: the command imports this before pytest does.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import SUITE
from fabricbench.plugin.suite_limits import is_bundled

pytest_plugins = ["fabricbench.plugin.options"]  # so that their values are not taken for tests

ARGUMENTS = [f"--config-file={SUITE / 'pytest.ini'}", f"--rootdir={SUITE}", "-p", __name__]
"""What `fabricbench run` puts before the user's own."""


class OwnSuiteNamed(Exception):
    """pytest must start again, in that suite's root folder and with its configuration."""

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    typed = list(map(str, early_config.invocation_params.args[len(ARGUMENTS) :]))
    known, unknown = parser.parse_known_and_unknown_args(typed)
    named = [each for each in (*known.file_or_dir, *unknown) if not each.startswith("-")]
    found = {each: _located(each, known.rootdir) for each in named}
    tests = {each: there for each, there in found.items() if _holds_tests(there)}
    if tests and not any(is_bundled(_file_of(each)) for each in tests.values()):
        raise OwnSuiteNamed(_unmistakable(typed, tests))
    early_config.known_args_namespace.file_or_dir[:] = [str(SUITE / "tests")]
    if Path.cwd() != SUITE:  # its cache would go into the installed package
        for name in ("cacheprovider", "stepwise"):
            early_config.pluginmanager.consider_pluginarg(f"no:{name}")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if not config.option.help:
        config.args[:] = [_located(each) for each in config.option.file_or_dir] or [
            f"{SUITE}/tests"
        ]


def _located(test_id: str, root: str | None = None) -> str:
    """An id in a report starts at its suite's root folder, wherever the run started."""
    here, name = Path.cwd(), test_id.partition("::")[0]
    found = [each for each in (Path(root or here), here, SUITE) if _exists(str(each / name))]
    if not found or Path(name).is_absolute():
        return test_id
    # Many folders have a `tests` that is about something else.
    folder = SUITE if SUITE in found and not _mentions_bench(found[0] / name) else found[0]
    return test_id if folder == here else f"{folder}/{test_id}"


def _mentions_bench(path: Path) -> bool:
    sources = filter(Path.is_file, [path, *path.glob("**/*.py")])
    return any(re.search(rb"\b(fabric)?bench\b", each.read_bytes()) for each in sources)


def _unmistakable(typed: Sequence[str], tests: dict[str, str]) -> list[str]:
    """pytest chooses its root folder before it knows our options, by every path that it sees."""
    joined: list[str] = []
    for each in typed:
        follows_option = bool(joined) and joined[-1].startswith("--") and "=" not in joined[-1]
        if follows_option and each not in tests and _exists(each):
            joined[-1] += f"={each}"
        else:
            joined.append(tests.get(each, each))
    return joined


def _holds_tests(test_id: str) -> bool:
    path = _file_of(test_id)
    return _exists(str(path)) and (path.suffix == ".py" or any(path.glob("**/*test*.py")))


def _file_of(test_id: str) -> Path:
    return Path(test_id.partition("::")[0]).resolve()


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (pathlib's raises on a long name)
