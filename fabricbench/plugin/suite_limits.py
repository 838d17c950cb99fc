"""Each test's limits: the defaults, the `limits.toml` of its own suite, and --limits."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from fabricbench.host.suite_folder import DEFAULT_LIMITS, SUITE
from fabricbench.model.limits import Limits
from fabricbench.model.target import Regime
from fabricbench.model.workloads import Metric
from fabricbench.registry.limits_reader import OwnSuite, load_limits


def section_of(test_file: Path) -> str:
    """Return the name of a test file's experiment, which is also its section of limits.toml."""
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
    """Return the limits of each test file. `overrides` is the file of --limits."""
    limits_files: dict[Path, Path | None] = {}
    sections = set()
    suite_tops = set()
    for test in tests:
        if is_bundled(test):
            limits_files[test] = None
            continue
        folders = _suite_folders(test, config)
        limits_files[test] = _nearest_limits(folders)
        sections.add(section_of(test))
        suite_tops.add(folders[-1])
    if overrides or any(limits_files.values()):
        # One test may be run with the limits of its whole suite.
        for top in suite_tops:
            sections.update(map(section_of, _test_files(top, config)))
    loaded = {
        file: load_limits(DEFAULT_LIMITS, overrides, regime, OwnSuite(file, sections), metrics)
        for file in set(limits_files.values())
    }
    return {test: loaded[file] for test, file in limits_files.items()}


def _suite_folders(test: Path, config: pytest.Config) -> list[Path]:
    """Return the folders from the test's own up to the top of its suite."""
    root = config.rootpath

    def is_in_suite(folder: Path) -> bool:
        if config.inipath and root in test.parents:
            return folder.is_relative_to(root)
        # Without a configuration file, pytest's root folder depends on where the run started.
        has_limits = folder.is_relative_to(root) and (folder / "limits.toml").exists()
        return has_limits or (folder / "conftest.py").exists()

    top = test.parent
    for folder in test.parents:
        if is_in_suite(folder):
            top = folder
    return [folder for folder in test.parents if folder.is_relative_to(top)]


def _nearest_limits(folders: list[Path]) -> Path | None:
    """Return the first `limits.toml` in these folders, unless that is the bundled one."""
    for folder in folders:
        file = folder / "limits.toml"
        if file.exists():
            return None if file == DEFAULT_LIMITS else file
    return None


def _test_files(top: Path, config: pytest.Config) -> Iterator[Path]:
    """Yield the files that pytest would collect below a folder."""

    def is_skipped(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in config.getini("norecursedirs"))

    for folder, subfolders, names in os.walk(top):
        if "pyvenv.cfg" in names:  # a virtual environment
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if not is_skipped(name)]
        for name in names:
            path = Path(folder, name)
            if any(map(path.match, config.getini("python_files"))):
                yield path
