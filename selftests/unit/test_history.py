"""`fabricbench history`, `report`, `export` and a folder as a baseline, on made-up nights."""

import json
import random
import shlex
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from fabricbench.cli import export, history, report
from fabricbench.errors import BadInput
from fabricbench.history import reading
from fabricbench.history.latest import since_the_last_step
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.results import Measurement, Results

MARKUP = '<img src=x> "quoted" \\ {brace}'
RELEASED = Path(__file__).parents[1] / "released/runs"


def store(night, speed=1.0, core=1.0, cpu="Xeon", kernel="6.1", folder="runs"):
    noise = random.Random(night)
    results = Results(
        started=f"2026-03-{night:02}T02:00:00+0000",
        exit_status=0,
        environment={"subject": {"cpu": cpu, "clock": "wall", "kernel": kernel}},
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
    Path("known.toml").write_text(f'[[step]]\n{entry}\nreason = "mitigations"\n', encoding="utf-16")
    assert judge("--accepted=known.toml")[0] == status


def test_a_step_is_not_accepted_without_a_reason(a_fall, judge):
    Path("known.toml").write_text('[[step]]\nrun = "night-16"\nreason = " "\n')
    with pytest.raises(BadInput, match="step 1 reason"):
        judge("--accepted=known.toml")


def test_a_mistyped_limit_is_refused_and_a_suites_own_are_not(a_fall, judge):
    Path("own.toml").write_text("[mine]\nfloor = 3\n[history]\ndrift = 0.5\n")
    assert judge("--limits=own.toml")[0] == 0
    Path("own.toml").write_text("[history]\ndrfit = 0.5\n")
    with pytest.raises(BadInput, match=r"the nearest is history\.drift"):
        judge("--limits=own.toml")


def test_a_slower_core_another_machine_and_a_mended_fall_are_green(judge):
    for night in range(1, 29):
        store(night, speed=0.7 if 8 <= night < 13 else 1, core=0.7 if night > 20 else 1)
        store(night, speed=0.5, cpu="Atom", folder="runs/other")
    status, said = judge("--gate")
    assert (status, said.count("Fall of"), "; over" in said) == (0, 1, True), said


def test_unfit_files_are_named_and_too_few_runs_do_not_pass_a_gate(judge):
    cut, foreign, killed, _ = map(store, (1, 2, 3, 4))
    cut.write_text(cut.read_text()[:200])
    foreign.write_text('{"benchmarks": []}')
    killed.write_text(json.dumps(json.loads(killed.read_text()) | {"exit_status": None}))
    status, said = judge(str(RELEASED))
    assert status == 0
    assert [k.split()[2] for k in said.splitlines() if k.startswith("Left out")] == [
        str(each.resolve()) for each in (cut, foreign, killed)
    ]
    assert "INCONCLUSIVE: too few runs to judge" in said
    assert "4 runs from" in Path("page.html").read_text()
    assert judge("--gate")[0] == 1


def test_too_many_runs_are_refused(a_fall, judge, monkeypatch):
    monkeypatch.setattr(reading, "MOST_RUNS", 19)
    with pytest.raises(BadInput, match="over 19 runs"):
        judge()


def test_a_folder_stands_for_its_runs_since_the_last_step(a_fall):
    limits = load_limits(DEFAULT_LIMITS, None, "kernel")
    paths, _ = since_the_last_step(Path("runs"), limits, lambda _: "")
    assert paths == [each.resolve() for each in a_fall[15:]]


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
