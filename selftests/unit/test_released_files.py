"""What users stored with the release opens whole, and the names that they import are there."""

import csv
import io
import json
import tomllib

import pytest

from fabricbench.api import load_results
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.report import markdown, page, spreadsheet
from selftests.released import RELEASED, surface_now, surface_then, unpack_bundled_suite

RUNS = [RELEASED / "runs" / name for name in ("floors", "against", "baseline")]
REGIMES = ("userspace", "kernel", "instructions")


def holds(now, then):
    """Everything that was there is there, whatever has been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], each) for key, each in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def stated_in(path):
    """Each limit of a file, as its section, regimes, name and value."""
    for section, table in tomllib.loads(path.read_text()).items():
        for regimes, own in [(REGIMES, table), *(([r], table[r]) for r in REGIMES if r in table)]:
            for name, value in own.items():
                if isinstance(value, int | float):
                    is_general = len(regimes) > 1
                    kept = [r for r in regimes if not (is_general and name in table.get(r, {}))]
                    yield section, kept, name, value


@pytest.fixture(scope="module")
def released_defaults(tmp_path_factory):
    return unpack_bundled_suite(tmp_path_factory.mktemp("released")) / "limits.toml"


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: path.name)
def test_a_results_folder_opens_whole(folder):
    stored = json.loads((folder / "results.json").read_text())
    assert stored["checks"]
    assert holds(json.loads(load_results(folder).as_json()), stored)


def test_stored_runs_are_drawn_and_exported_as_they_were():
    floors, against, baseline = map(load_results, RUNS)
    assert "The office is slower than a cable." in page.render(floors)
    assert "PASS: 5 passed" in markdown.render(floors)
    then = list(csv.DictReader(io.StringIO((RELEASED / "runs/all.csv").read_text())))
    now = list(csv.DictReader(io.StringIO(spreadsheet.render([against, floors, baseline]))))
    assert len(then) > 20
    assert holds(now, then)


@pytest.mark.parametrize("name", ["overrides.toml", "calibrated.toml", "the defaults"])
def test_a_limits_file_gives_every_limit_that_it_states(name, released_defaults):
    path = released_defaults if name == "the defaults" else RELEASED / name
    limits = {regime: load_limits(DEFAULT_LIMITS, path, regime) for regime in REGIMES}
    stated = list(stated_in(path))
    assert len(stated) >= 4
    for section, regimes, key, value in stated:
        assert {limits[each].section(section)[key] for each in regimes} == {value}


def test_every_limit_still_has_a_default(released_defaults):
    limits = {regime: load_limits(DEFAULT_LIMITS, None, regime) for regime in REGIMES}
    lost = [
        (section, regime, key)
        for section, regimes, key, _ in stated_in(released_defaults)
        for regime in regimes
        if limits[regime].section(section).get(key) is None
    ]
    assert lost == []


def test_functions_and_classes_take_what_they_took_and_digests_are_the_same():
    then, now = surface_then("python"), surface_now("python")
    assert holds(now["digests"], then["digests"])
    for module, signatures in then["signatures"].items():
        for name, parameters in signatures.items():
            found = now["signatures"][module][name]
            assert found[: len(parameters)] == parameters, f"{module}.{name}"
            assert all("=" in added for added in found[len(parameters) :]), f"{module}.{name}"
