"""The names that users import, and the manual's account of them."""

import inspect
import re
from pathlib import Path

import pytest

from fabricbench import api, topology
from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.namespace import NetworkNamespace
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program
from fabricbench.model.limits import Limit
from fabricbench.plugin import hooks, startup

DOCS = Path(__file__).parents[2] / "docs"
ROWS = "\n".join(re.findall(r"^\|.*", (DOCS / "api.md").read_text(), re.MULTILINE))
OWNERS = {
    "bench": api.Bench,
    "fabric": api.Fabric,
    "figure": api.Figure,
    "(a / b)": api.Ratio,
    "limits": api.Limits,
    "limit": Limit,
    "results": api.Results,
    "self.topology": topology.Topology,
    "self.fabric": LiveFabric,
    "namespace": NetworkNamespace,
    "self.route": Route,
}


def test_every_class_function_and_hook_in_the_manuals_tables_exists():
    named = set(re.findall(r"`(?:raise |with )?([A-Z]\w+|\w+(?=\())", ROWS))
    holders = (hooks, api.Probe, api.Registry, api.Bench, api.Preparer, NetworkNamespace, Program)
    existing = {
        *api.__all__,
        *topology.__all__,
        *(name for holder in holders for name in dir(holder)),
    }
    assert len(named) > 60
    assert named - existing == {"THROUGH_METRIC_share", "condition", "IPRoute"}  # none is our name


@pytest.mark.parametrize("name", OWNERS)
def test_every_member_in_the_manuals_tables_exists(name):
    named = set(re.findall(rf"`(?:raise )?{re.escape(name)}\.(?!json)([a-z_]+)", ROWS))
    fields = re.findall(
        r"(?:self\.|^    )(\w+)(?::| =)", inspect.getsource(OWNERS[name]), re.MULTILINE
    )
    assert named
    assert named - {*dir(OWNERS[name]), *fields} == set()


def test_the_manuals_markers_are_those_that_are_registered():
    registered = {re.split("[(:]", marker)[0] for marker in startup._MARKERS}
    assert set(re.findall(r"@pytest\.mark\.(\w+)", ROWS)) == registered


@pytest.mark.parametrize("module", [api, topology])
def test_every_public_name_is_in_the_manual(module):
    code_spans = re.findall(r"`[^`]+`", (DOCS / "api.md").read_text())
    words = set(re.findall(r"\w+", " ".join(code_spans)))
    assert set(module.__all__) - words == set()


def test_every_file_that_the_design_names_exists():
    named = re.findall(r"`((?:\w+/)+[\w.]*)`", (DOCS / "design.md").read_text())
    roots = (DOCS.parent, DOCS.parent / "fabricbench")
    missing = [path for path in named if not any((root / path).exists() for root in roots)]
    assert len(named) > 20
    assert [path for path in missing if "NAME" not in path] == ["fabricbench/suite"]  # the wheel's
