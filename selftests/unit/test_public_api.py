"""The names that users import, new and old, and the manual's account of them."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

from fabricbench import api, compat, topology
from selftests.released import unpack_bundled_suite

DOCS = Path(__file__).parents[2] / "docs"


def test_all_that_the_released_experiments_import_is_there(tmp_path):
    imports = [
        node
        for file in unpack_bundled_suite(tmp_path).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fabricbench")
    ]
    assert len({node.module for node in imports}) > 14
    for node in imports:
        assert {each.name for each in node.names} <= set(dir(import_module(node.module)))


@pytest.mark.parametrize("old", compat._MOVED)
def test_an_old_module_gives_the_very_objects_of_the_new(old):
    new = import_module(f"fabricbench.{compat._MOVED[old][0]}")
    own = {k: v for k, v in vars(new).items() if callable(v) and not k.startswith("_")}
    assert own.items() <= vars(import_module(f"fabricbench.{old}")).items()


def test_a_module_that_never_was_is_not_made_up():
    with pytest.raises(ModuleNotFoundError):
        import_module("fabricbench.benches")


@pytest.mark.parametrize("module", [api, topology])
def test_every_public_name_is_in_the_manual(module):
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", (DOCS / "api.md").read_text()))))
    assert set(module.__all__) - words == set()


def test_every_file_that_the_design_names_is_there():
    named = re.findall(r"`((?:\w+/)+[\w.]*)`", (DOCS / "design.md").read_text())
    roots = (DOCS.parent, DOCS.parent / "fabricbench")
    lost = [each for each in named if not any((root / each).exists() for root in roots)]
    assert len(named) > 20
    assert [each for each in lost if "NAME" not in each] == ["fabricbench/suite"]  # the wheel's
