"""What a user's own suite brings to the limits: its `limits.toml`, sections and keys."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from fabricbench.errors import BadInput
from fabricbench.host.suite_folder import DEFAULT_LIMITS, SUITE
from fabricbench.model.limits_reader import OwnSuite

_READ = re.compile(r"limits(?:\.(\w+)\b(?!\()|(?:\[|\.get\()([^\]\)]+))")
_LITERAL = re.compile(r"""\s*f?(["'])([^"']*)\1\s*""")


def section_of(test_file: Path) -> str:
    return test_file.stem.removeprefix("test_")


def own_suite(config: pytest.Config) -> OwnSuite:
    start = config.invocation_params.dir
    named = [(start / each.partition("::")[0]).resolve() for each in config.args]
    named = [each for each in named if not each.is_relative_to(SUITE / "tests")]
    tests = {
        test for each in named for test in ([each] if each.is_file() else _tests(each, config))
    }
    files = {found for test in tests if (found := _limits_above(test, config.rootpath.resolve()))}
    if len(files) > 1:
        raise BadInput(
            f"{' and '.join(sorted(map(str, files)))} are two suites' limits: run one suite"
        )
    # One file of a suite may be run with limits for all of it.
    folders = {each.parent for each in files} or {p.parent if p.is_file() else p for p in named}
    if not files and config.option.limits is None:
        return OwnSuite()
    sources = {each for folder in folders for each in _python_files(folder, config)}
    tests |= {each for each in sources if _is_test(each, config)}
    names = {name for each in sources for name in _names_read(each.read_text(errors="replace"))}
    return OwnSuite(next(iter(files), None), set(map(section_of, tests)), names)


def _limits_above(test: Path, root: Path) -> Path | None:
    """The nearest, from the test's own folder up to pytest's root folder."""
    folders = [test.parent, *(each for each in test.parents if each.is_relative_to(root))]
    found = next((file for each in folders if (file := each / "limits.toml").exists()), None)
    return None if found == DEFAULT_LIMITS else found


def _tests(folder: Path, config: pytest.Config) -> list[Path]:
    return [each for each in _python_files(folder, config) if _is_test(each, config)]


def _is_test(file: Path, config: pytest.Config) -> bool:
    return any(map(file.match, config.getini("python_files")))


def _python_files(folder: Path, config: pytest.Config) -> Iterator[Path]:
    """Where pytest would look."""
    for above, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files:
            folders.clear()
        skipped = config.getini("norecursedirs")
        folders[:] = [name for name in folders if not any(fnmatch(name, k) for k in skipped)]
        yield from filter(
            Path.is_file, (Path(above, name) for name in files if name.endswith(".py"))
        )


def _names_read(source: str) -> Iterator[str]:
    for attribute, expression in _READ.findall(source):
        literal = _LITERAL.fullmatch(expression)
        yield attribute or (re.sub(r"\{.*?\}", "*", literal[2]) if literal else "*")
