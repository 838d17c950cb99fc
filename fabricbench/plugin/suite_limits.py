"""Each test's limits: the defaults, the `limits.toml` of its own suite, and --limits."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import DEFAULT_LIMITS, SUITE
from fabricbench.model.limits import Limits
from fabricbench.model.limits_reader import OwnSuite, load_limits
from fabricbench.model.target import Regime
from fabricbench.model.workloads import Metric


def section_of(test_file: Path) -> str:
    return test_file.stem.removeprefix("test_")


def is_bundled(path: Path) -> bool:
    return path.resolve().is_relative_to(SUITE / "tests")


def limits_by_file(
    config: pytest.Config,
    tests: Iterable[Path],
    overrides: Path | None,
    regime: Regime,
    metrics: dict[str, Metric],
) -> dict[Path, Limits]:
    folders = {test: [] if is_bundled(test) else _suite_folders(test, config) for test in tests}
    files = {test: _nearest_limits(own) for test, own in folders.items()}
    sections = {section_of(test) for test, own in folders.items() if own}
    if overrides or any(files.values()):
        # One test may be run with the limits of its whole suite.
        for top in {own[-1] for own in folders.values() if own}:
            sections.update(map(section_of, _test_files(top, config)))
    loaded = {
        file: load_limits(DEFAULT_LIMITS, overrides, regime, OwnSuite(file, sections), metrics)
        for file in set(files.values())
    }
    return {test: loaded[file] for test, file in files.items()}


def _suite_folders(test: Path, config: pytest.Config) -> list[Path]:
    """From the test's own up to the top of its suite."""
    root = config.rootpath

    def is_in_suite(folder: Path) -> bool:
        if config.inipath and root in test.parents:
            return folder.is_relative_to(root)
        # pytest's root folder then depends on where the run started.
        has_limits = folder.is_relative_to(root) and (folder / "limits.toml").exists()
        return has_limits or (folder / "conftest.py").exists()

    top = [test.parent, *filter(is_in_suite, test.parents)][-1]
    return [each for each in test.parents if each.is_relative_to(top)]


def _nearest_limits(folders: list[Path]) -> Path | None:
    found = next((file for each in folders if (file := each / "limits.toml").exists()), None)
    return None if found == DEFAULT_LIMITS else found


def _test_files(folder: Path, config: pytest.Config) -> Iterator[Path]:
    """Where pytest would look."""
    skipped = config.getini("norecursedirs")
    for above, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files
        folders[:] = [
            n for n in folders if not (is_environment or any(fnmatch(n, k) for k in skipped))
        ]
        for path in (Path(above, name) for name in files):
            if any(map(path.match, config.getini("python_files"))):
                yield path
