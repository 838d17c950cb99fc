"""What users stored with a release opens whole."""

import csv
import io
import json
import tomllib

import pytest

from fabricbench.api import load_results
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.report import markdown, page, spreadsheet
from selftests.released import RELEASED, unpacked
from topologies import density, docker_network, namespace_link, ovs_chain, udp_sweep, vm_wiring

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


@pytest.mark.parametrize(
    "name", ["overrides.toml", "calibrated.toml", "defaults.toml.gz", "cc3bea6/defaults.toml.gz"]
)
def test_a_limits_file_gives_every_limit_that_it_states(name, tmp_path):
    path = unpacked(name, tmp_path / "mine.toml") if name.endswith(".gz") else RELEASED / name
    limits = {regime: load_limits(DEFAULT_LIMITS, path, regime) for regime in REGIMES}
    stated = list(stated_in(path))
    assert len(stated) >= 4
    for section, regimes, key, value in stated:
        assert {limits[each].section(section)[key] for each in regimes} == {value}


def test_the_bundled_fabrics_have_the_digests_by_which_a_baseline_finds_them():
    kinds, both, docker = ("vm", "namespace"), (True, False), docker_network
    built = [
        *(ovs_chain.chain(n, k, on) for n in (1, 2, 9) for k in ovs_chain.LINKS for on in both),
        *(make(on) for make in namespace_link.WIRINGS.values() for on in both),
        *(make() for make in (*docker.NETWORKS.values(), *udp_sweep.FABRICS.values())),
        *map(docker.published, docker.WAYS_TO_PUBLISH),
        *(make(kind) for make in vm_wiring.WIRINGS.values() for kind in kinds),
        *(density.compute_nodes(density.Scenario(2, neighbour_rules=3), kind) for kind in kinds),
    ]
    then = json.loads((RELEASED / "digests.json").read_text())
    assert then.items() <= {each.name: each.digest for each in built}.items()
