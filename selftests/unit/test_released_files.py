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
from fabricbench.environments import environment_of
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.target import Target
from fabricbench.registry.limits_reader import load_limits
from fabricbench.report import coverage, markdown, page, spreadsheet
from fabricbench.report.summary import summarize
from selftests.released import RELEASED, unpacked
from topologies import density, docker_network, namespace_link, ovs_chain, udp_sweep, vm_wiring

RUNS = [RELEASED / "runs" / name for name in ("floors", "against", "baseline")]
HEADLINES = {
    "cc3bea6/main": "PASS: 17 measurements and 24 ratios",
    "cc3bea6/one": "PASS: 1 measurement is",
    "cc3bea6/gate": "PASS: nothing got worse",
    "cc3bea6/red": "FAIL: on one-bridge, bulk TCP (tcp at full speed) is 93% worse; 15% is allowed",
    "efceaa5/one": "PASS: 1 measurement is",
    "efceaa5/operations": "PASS: nothing got worse",
    "efceaa5/red": "FAIL: on one-bridge, bulk TCP (tcp at full speed) is 90% slower; 21% is",
    "efceaa5/open": "INCONCLUSIVE: on one-bridge, ",
    "efceaa5/unmet": "FAIL: --metrics names udp_gso, which was never compared.",
    "efceaa5/ranking": "RANKED: on one-bridge, ",
}
REGIMES = ("userspace", "kernel", "instructions")


def holds(now, then):
    """Tell whether all that was there is still there, whatever has been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def stated_in(path):
    """Yield each limit that a file states for a regime: its section, regime, name and value."""
    for section, table in tomllib.loads(path.read_text()).items():
        for regime in REGIMES:
            for name, value in (table | table.get(regime, {})).items():
                if isinstance(value, int | float):
                    yield section, regime, name, value


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: path.name)
def test_a_results_folder_opens_whole(folder):
    stored = json.loads((folder / "results.json").read_text())
    assert stored["checks"]
    assert holds(json.loads(load_results(folder).as_json()), stored)


def test_stored_runs_are_drawn_and_exported_as_they_were():
    floors, against, baseline = map(load_results, RUNS)
    assert "The office is slower than a cable." in page.render(floors)
    assert "PASS: 3 measurements and 6 ratios are within" in markdown.render(floors)
    for results in (floors, against, baseline):
        assert page.render(results).count('<td data-head="Interval">') == len(results.checks)
    then = list(csv.DictReader(io.StringIO((RELEASED / "runs/all.csv").read_text())))
    now = list(csv.DictReader(io.StringIO(spreadsheet.render([against, floors, baseline]))))
    assert len(then) > 20
    assert holds(now, then)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Unpack the releases' runs, each into a folder of its name."""
    monkeypatch.chdir(tmp_path)
    return {
        name: unpacked(f"{name}.json.gz", tmp_path / name / "results.json") for name in HEADLINES
    }


@pytest.mark.parametrize("name", HEADLINES)
def test_a_run_opens_whole_and_is_drawn_and_exported(runs, name, tmp_path):
    stored, results = json.loads(runs[name].read_text()), load_results(runs[name])
    assert holds(json.loads(results.as_json()), stored)
    assert HEADLINES[name] in markdown.render(results).replace("\\", "")
    assert report.main([name, "--output=page.html", "--csv=all.csv"]) == 0
    drawn = html.unescape((tmp_path / "page.html").read_text())
    assert drawn.count('<td data-head="Interval">') == len(stored["checks"])
    assert all(check["subject"] in drawn for check in stored["checks"])
    assert ("the likely cause is eth0 tx-checksumming" in drawn) == name.endswith("red")
    rows = csv.DictReader(io.StringIO((tmp_path / "all.csv").read_text()))
    values = [measurement["value"] for measurement in stored["measurements"]]
    assert [float(row["value"]) for row in rows] == values


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cc3bea6/gate", "Not tested: udp_gso (the old side does not carry it)."),
        ("efceaa5/open", "IPv6 (--ip leaves it out); reverse (--directions leaves it out)."),
        ("efceaa5/unmet", "tcp at full speed one way alone within"),
        ("efceaa5/operations", "ovsdb_sets, "),
    ],
)
def test_what_a_release_stored_only_in_words_still_says_what_was_tested(runs, name, words):
    results = load_results(runs[name])
    assert words in " ".join([coverage.untested(results), *coverage.statements(results)])


def test_a_stored_advice_still_gives_its_option_to_the_command(runs):
    stored = json.loads(runs["efceaa5/open"].read_text())
    stored["checks"][0]["advice"] = "about 2.5 min more would probably pass it (--budget=7m)"
    runs["efceaa5/open"].write_text(json.dumps(stored))
    assert "--budget=7m" in summarize(load_results(runs["efceaa5/open"])).verdict.command


def test_a_history_leaves_out_no_run(runs, tmp_path, capsys):
    names = [name for name in runs if name.startswith("cc3bea6")]
    assert history.main([*names, "--output=page.html"]) == 0
    assert "Left out" not in capsys.readouterr().out
    assert "4 runs from" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("name", ["cc3bea6/main", "cc3bea6/one", "efceaa5/one"])
def test_a_run_without_a_reference_is_a_baseline_for_one_bridge(runs, name):
    here, stored = Target("userspace"), json.loads(runs[name].read_text())
    stored["environment"]["subject"]["cpu"] = environment_of(
        here
    ).cpu_name()  # or it is another machine's
    runs[name].write_text(json.dumps(stored))
    (baseline,) = load_baselines([runs[name]], here).values()
    figures = {(figure.topology, figure.metric, figure.form) for figure in baseline.measurements}
    assert (ovs_chain.chain(1).digest, "tcp", "quiet") in figures


@pytest.mark.parametrize(
    "name",
    [
        "overrides.toml",
        "calibrated.toml",
        "defaults.toml.gz",
        "cc3bea6/defaults.toml.gz",
        "efceaa5/defaults.toml.gz",
    ],
)
def test_a_limits_file_gives_every_limit_that_it_states(name, tmp_path):
    path = unpacked(name, tmp_path / "mine.toml") if name.endswith(".gz") else RELEASED / name
    limits = {regime: load_limits(DEFAULT_LIMITS, path, regime) for regime in REGIMES}
    stated = list(stated_in(path))
    assert len(stated) >= 4
    for section, regime, key, value in stated:
        assert limits[regime].section(section)[key] == value


def test_the_bundled_fabrics_have_the_digests_by_which_a_baseline_finds_them():
    kinds, both, docker = ("vm", "namespace"), (True, False), docker_network
    built = [
        *(
            ovs_chain.chain(n, link, on)
            for n in (1, 2, 9)
            for link in ovs_chain.LINKS
            for on in both
        ),
        *(make(on) for make in namespace_link.WIRINGS.values() for on in both),
        *(make() for make in (*docker.NETWORKS.values(), *udp_sweep.FABRICS.values())),
        *map(docker.published, docker.WAYS_TO_PUBLISH),
        *(make(kind) for make in vm_wiring.WIRINGS.values() for kind in kinds),
        *(density.compute_nodes(density.Scenario(2, neighbour_rules=3), kind) for kind in kinds),
    ]
    then = json.loads((RELEASED / "digests.json").read_text())
    assert then.items() <= {topology.name: topology.digest for topology in built}.items()
