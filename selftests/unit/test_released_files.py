"""What users stored with a release opens whole."""

import csv
import html
import io
import json
import tomllib

import pytest

from fabricbench.api import load_results
from fabricbench.claims.baseline_files import load_baselines
from fabricbench.cli import history, report
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.target import Target
from fabricbench.registry.limits_reader import load_limits
from fabricbench.report import markdown, page, spreadsheet
from fabricbench.target.facts import cpu_of
from selftests.released import RELEASED, unpacked
from topologies import density, docker_network, namespace_link, ovs_chain, udp_sweep, vm_wiring

RUNS = [RELEASED / "runs" / name for name in ("floors", "against", "baseline")]
HEADLINES = {
    "main": "PASS: 17 measurements and 24 ratios",
    "one": "PASS: 1 measurement is",
    "gate": "PASS: nothing got worse",
    "red": "FAIL: on one-bridge, bulk TCP (tcp at full speed) is 93% worse; 15% is allowed.",
}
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
    assert "PASS: 3 measurements and 6 ratios are within" in markdown.render(floors)
    for each in (floors, against, baseline):
        assert page.render(each).count('<td data-head="Interval">') == len(each.checks)
    then = list(csv.DictReader(io.StringIO((RELEASED / "runs/all.csv").read_text())))
    now = list(csv.DictReader(io.StringIO(spreadsheet.render([against, floors, baseline]))))
    assert len(then) > 20
    assert holds(now, then)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Those of cc3bea6, each in a folder of its name."""
    monkeypatch.chdir(tmp_path)
    return {k: unpacked(f"cc3bea6/{k}.json.gz", tmp_path / k / "results.json") for k in HEADLINES}


@pytest.mark.parametrize("name", HEADLINES)
def test_a_run_opens_whole_and_is_drawn_and_exported(runs, name, tmp_path):
    stored, results = json.loads(runs[name].read_text()), load_results(runs[name])
    assert holds(json.loads(results.as_json()), stored)
    assert HEADLINES[name] in markdown.render(results)
    assert report.main([name, "--output=page.html", "--csv=all.csv"]) == 0
    drawn = html.unescape((tmp_path / "page.html").read_text())
    assert drawn.count('<td data-head="Interval">') == len(stored["checks"])
    assert all(each["subject"] in drawn for each in stored["checks"])
    assert ("the likely cause is eth0 tx-checksumming" in drawn) == (name == "red")
    rows = csv.DictReader(io.StringIO((tmp_path / "all.csv").read_text()))
    assert [float(row["value"]) for row in rows] == [k["value"] for k in stored["measurements"]]


def test_a_history_leaves_out_no_run(runs, tmp_path, capsys):
    assert history.main([*runs, "--output=page.html"]) == 0
    assert "Left out" not in capsys.readouterr().out
    assert "4 runs from" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("name", ["main", "one"])
def test_a_run_without_a_reference_is_a_baseline_for_one_bridge(runs, name):
    here, stored = Target("userspace"), json.loads(runs[name].read_text())
    stored["environment"]["subject"]["cpu"] = cpu_of(here)  # or it is another machine's
    runs[name].write_text(json.dumps(stored))
    (baseline,) = load_baselines([runs[name]], here).values()
    figures = {(each.topology, each.metric, each.form) for each in baseline.measurements}
    assert (ovs_chain.chain(1).digest, "tcp", "quiet") in figures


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
