"""`fabricbench history`, `report`, `export` and a folder as a baseline, on made-up nights."""

import json
import os
import random
import re
import shlex
from datetime import date, timedelta
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from fabricbench.cli import export, history, report
from fabricbench.errors import BadInput
from fabricbench.history import reading
from fabricbench.history.accepting import read_accepted
from fabricbench.history.latest import since_the_last_step
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.results import Ending, Measurement, Results

MARKUP = '<img src=x> "quoted" \\ {brace}'
RELEASED = Path(__file__).parents[1] / "released/runs"


def store(night, speed=1.0, core=1.0, cpu="Xeon", kernel="6.1", folder="runs", **facts):
    noise = random.Random(night)
    results = Results(
        started=f"{date(2026, 3, 1) + timedelta(night - 1)}T02:00:00+0000",
        exit_status=0,
        tests=[Ending("test_floor[veth-2]", "ovs_chain", {}, "passed")],
        environment={"subject": {"cpu": cpu, "clock": "wall", "kernel": kernel, **facts}},
        labels={"git-commit": f"{MARKUP}{night}"},
        rerun=["fabricbench", "run", "--bridges=1", "--label", "git-commit=x"],
    )
    for metric, unit, usual, power in (("tcp", "Gbit/s", 5, 1), ("latency", "µs", 40, -1)):
        value = usual * (speed * core * noise.gauss(1, 0.015)) ** power
        test, how = (
            "tests/test_ovs_chain.py::test_floor",
            ("quiet", "forward", 1, "subject", "digest"),
        )
        counts = {"yardstick_us": 900 / core}
        results.measurements.append(
            Measurement(test, "one-bridge", metric, unit, value, [value], *how, counts)
        )
    (path := Path(folder, f"night-{night}", "results.json")).parent.mkdir(parents=True)
    path.write_text(results.as_json())
    return path


def change(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def fail(path, **fields):
    ending = Ending("test_floor[veth-2]", "ovs_chain", {}, "failed")
    change(path, exit_status=1, tests=[vars(ending)], **fields)


def accepting(entry):
    Path("known.toml").write_text(f'[[step]]\n{entry}\nreason = "known"\n', encoding="utf-16")
    return "--accepted=known.toml"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def judge(capsys):
    def judge(*options):
        Path("page.html").unlink(missing_ok=True)
        return history.main(["runs", "--output=page.html", *options]), capsys.readouterr().out

    return judge


@pytest.fixture
def a_fall():
    return [store(n, *((0.6, 1, "Xeon", "6.12") if n >= 16 else ())) for n in range(1, 21)]


def test_a_fall_in_two_series_is_one_finding_with_its_cause_and_command(a_fall, judge):
    status, said = judge()
    assert (status, said.count("Fall of"), "at night-16" in said) == (1, 1, True), said
    assert "kernel: 6.1, then 6.12" in said
    assert shlex.split(said.partition("Confirm: ")[2].splitlines()[0])[4:] == [
        "--bridges=1",
        "--kernel=6.12",
        "--against=kernel=6.1",
    ]
    page = Path("page.html").read_text()
    assert ("<img" in page, "&lt;img src=x&gt;" in page) == (False, True)


def test_report_is_not_headed_pass_over_a_fall(a_fall):
    assert report.main([*map(str, a_fall), "--output=page.html"]) == 0
    assert "<title>fabricbench FAIL: 1 fall in effect" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ('run = "night-16"', 0),
        ("run = 2026-03-17T02:00:00Z", 0),
        ("run = 2026-03-16\ndown_to = 0.55", 0),
        ("run = 2026-03-16\ndown_to = 0.8", 1),
        ('run = "night-9"', 1),
    ],
)
def test_a_file_accepts_just_the_step_that_it_names(a_fall, judge, entry, status):
    assert judge(accepting(entry))[0] == status


def test_a_step_is_not_accepted_without_a_reason(a_fall, judge):
    Path("known.toml").write_text('[[step]]\nrun = "night-16"\nreason = " "\n')
    with pytest.raises(BadInput, match="step 1 reason"):
        judge("--accepted=known.toml")


def test_a_mistyped_limit_is_refused_and_a_suites_own_are_not(a_fall, judge):
    Path("own.toml").write_text("[mine]\nfloor = 3\n[history]\ndrift = 0.5\n")
    assert judge("--limits=own.toml")[0] == 0
    for key in ("history.drfit", "histroy.drift", "History.drift", "nightly.drift", "drift"):
        Path("own.toml").write_text(f"{key} = 0.5\n")
        with pytest.raises(BadInput, match=f"unknown key {key}; the nearest is .*drift"):
            judge("--limits=own.toml")


def test_a_slower_core_another_machine_and_a_mended_fall_are_green(judge):
    for night in range(1, 29):
        store(night, speed=0.7 if 8 <= night < 13 else 1, core=0.7 if night > 20 else 1)
        store(night, speed=0.5, cpu="Atom", folder="runs/other")
    status, said = judge("--gate")
    assert (status, said.count("Fall of"), "; over" in said) == (0, 1, True), said


def test_a_young_history_is_green_only_if_no_run_is_damaged(judge):
    cut, foreign, killed, _ = map(store, (1, 2, 3, 4))
    assert judge("--gate")[0] == 0
    cut.write_text(cut.read_text()[:200])
    foreign.write_text('{"benchmarks": []}')
    os.utime(foreign, (0, 0))
    killed.write_text(json.dumps(json.loads(killed.read_text()) | {"exit_status": None}))
    status, said = judge(str(RELEASED))
    assert status == 1
    assert [k.split()[2] for k in said.splitlines() if k.startswith("Left out")] == [
        str(each.absolute()) for each in (cut, foreign, killed)
    ]
    assert "INCONCLUSIVE: too few runs to judge" in said
    assert "4 runs from" in Path("page.html").read_text()


def test_too_many_runs_are_refused(a_fall, judge, monkeypatch):
    monkeypatch.setattr(reading, "MOST_RUNS", 19)
    with pytest.raises(BadInput, match="over 19 runs"):
        judge()


DAMAGE = {
    "holds no measurement": lambda path: fail(path, measurements=[]),
    "did not finish": lambda path: change(path, exit_status=None),
    "is truncated": lambda path: path.write_text(path.read_text()[:200]),
    "newer format": lambda path: change(path, format=2),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_nights_are_red_until_one_is_sound_and_cannot_be_accepted(judge, cause):
    for path in [store(night) for night in range(1, 28)][12:]:
        DAMAGE[cause](path)
    status, said = judge(accepting('run = "night-13"'))
    assert status == 1
    assert re.search(f"FAIL: since night-13: Nothing is measured: 15 runs .*{cause}", said)
    store(28)
    assert judge()[0] == 0


@pytest.mark.parametrize("is_reported", [True, False])
def test_a_fabric_that_is_no_longer_measured_is_red_until_that_is_accepted(judge, is_reported):
    for path in [store(night) for night in range(1, 28)][12:]:
        rest = json.loads(path.read_text())["measurements"][:1]
        (fail if is_reported else change)(path, measurements=rest)
    status, said = judge()
    assert (status, "FAIL: since night-13" in said) == (1, True), said
    assert "one-bridge: latency, single core, is not measured" in said
    assert ("test_floor[veth-2] fails" in Path("page.html").read_text()) == is_reported
    assert [judge(accepting(f'run = "night-{n}"'))[0] for n in (13, 20)] == [0, 1]


@pytest.mark.parametrize("nights", [1, 12])
def test_another_datapath_at_half_the_speed_is_red(judge, nights):
    for night in range(1, 16 + nights):
        is_new = night > 15
        store(night, 0.5 if is_new else 1, datapath="userspace" if is_new else "kernel")
    status, said = judge()
    assert status == 1
    assert re.search("since night-16: .* datapath kernel.*; .* datapath userspace", said)
    assert judge(accepting('run = "night-16"'))[0] == 0


def test_a_weekly_job_and_a_machine_that_joins_have_not_stopped(judge):
    for night in range(1, 28):
        store(night)
        if night % 7 == 1:
            store(night, cpu="Weekly", folder="runs/weekly", speed=2)
        if night > 22:
            store(night, cpu="New", folder="runs/yet-another", speed=3)
    status, said = judge()
    assert status == 0, said


def test_a_machine_that_joins_is_no_stop_on_its_first_night(judge):
    for night in range(1, 16):
        store(night)
    change(store(15, cpu="New", folder="runs/new", speed=3), started="2026-03-15T03:00:00+0000")
    assert judge()[0] == 0


@pytest.mark.parametrize("fault", ["fails", "is slow", "is dead"])
def test_a_later_job_does_not_hide_an_earlier_ones_fault(judge, fault):
    for night in range(1, 16):
        path = store(night, 0.5 if (night, fault) == (15, "is slow") else 1)
        change(store(night, 2, cpu="Atom", folder="runs/b"), started=f"2026-03-{night:02}T03:00Z")
    if fault != "is slow":
        fail(path, **{"measurements": []} if fault == "is dead" else {})
    assert judge()[0] == 1


def test_a_folder_of_failed_runs_is_no_baseline():
    fail(store(1))
    limits = load_limits(DEFAULT_LIMITS, None, "kernel")
    with pytest.raises(BadInput, match="has failed"):
        since_the_last_step(Path("runs"), limits, lambda _: "", [])


@pytest.mark.parametrize("nights", [1, 2])
def test_a_slow_latest_night_does_not_pass(judge, nights):
    for night in range(1, 16 + nights):
        store(night, 0.6 if night > 15 else 1)
    assert judge()[0] == 1


@pytest.mark.parametrize(("policy", "status"), [("performance", 0), ("powersave", 1)])
def test_what_another_governor_costs_is_not_divided_out(judge, policy, status):
    for night in range(1, 21):
        run = json.loads((path := store(night, core=0.7 if night > 14 else 1)).read_text())
        for each in run["measurements"] if night > 5 else ():
            each["settings"]["cpu policy"] = policy if night > 14 else "performance"
        change(path, **run)
    assert judge()[0] == status


def test_linked_runs_are_each_read_once(judge):
    (runs := Path("runs")).mkdir()
    for night in range(1, 21):
        path = store(night, 0.6 if night >= 16 else 1, folder="elsewhere").absolute()
        (runs / f"link-{night}").symlink_to(path.parent)
    (runs / "newest").symlink_to("link-20")
    (runs / "loop").symlink_to(runs.absolute())
    status, said = judge()
    assert (status, "at link-16" in said, "Left out" in said) == (1, True, False), said
    assert "20 runs from" in Path("page.html").read_text()
    (runs / "link-21").symlink_to("gone")
    assert "Stop at link-21" in judge()[1]


@pytest.mark.parametrize(
    ("good", "slow", "have_failed", "entry", "nights"),
    [
        (15, 3, True, "", range(6, 16)),
        (15, 12, False, "", range(6, 16)),
        (4, 3, True, "", range(1, 5)),
        (2, 7, False, "", range(1, 3)),
        (15, 5, True, 'run = "night-16"', range(16, 21)),
        (15, 5, False, 'run = "night-16"', range(16, 21)),
        (15, 1, True, 'run = "night-16"', [16]),
        (4, 3, True, 'run = "night-5"', range(5, 8)),
        (4, 3, True, 'run = "night-5"\ndown_to = 0.8', range(1, 5)),
    ],
)
def test_only_an_accepted_fall_becomes_the_baseline(good, slow, have_failed, entry, nights):
    paths = [store(night, 0.6 if night > good else 1) for night in range(1, good + slow + 1)]
    for path in paths[good:] * have_failed:
        fail(path)
    accepted = read_accepted(Path(accepting(entry).partition("=")[2])) if entry else []
    limits = load_limits(DEFAULT_LIMITS, None, "kernel")
    baselines, _ = since_the_last_step(Path("runs"), limits, lambda _: "", accepted)
    assert list(baselines) == [paths[night - 1] for night in nights]


def test_each_export_knows_which_way_is_better_and_keeps_labels_as_text():
    run = json.loads((path := store(1)).read_text())
    rate, delay = (each["value"] for each in run["measurements"])
    files = ["--openmetrics=a.prom", "--github-bigger=up", "--github-smaller=down", "--bencher=bmf"]
    assert export.main([str(path), *files]) == 0
    families = {
        k.name: k.samples for k in text_string_to_metric_families(Path("a.prom").read_text())
    }
    assert families["fabricbench_run_info"][0].labels["label_git_commit"] == f"{MARKUP}1"
    gauges = [(each.labels["better"], each.value) for each in families["fabricbench_measurement"]]
    assert gauges == [("higher", rate), ("lower", delay)]
    up, down, bmf = (json.loads(Path(each).read_text()) for each in ("up", "down", "bmf"))
    assert [[each["value"] for each in entries] for entries in (up, down)] == [[rate], [delay]]
    assert bmf["one-bridge, tcp, quiet"][0]["measures"]["throughput"]["value"] == rate * 1e9
    assert bmf["one-bridge, latency, quiet"][0]["measures"]["latency"]["value"] == delay * 1e3
