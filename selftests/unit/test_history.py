"""`fabricbench history`, `report`, `export` and a folder as a baseline, on made-up nights."""

import json
import os
import random
import re
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from fabricbench.cli import export, history, report
from fabricbench.errors import BadInput
from fabricbench.history import reading
from fabricbench.history.accepting import read_accepted
from fabricbench.history.latest import choose_baseline
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.results import Ending, Measurement, Results
from fabricbench.registry.limits_reader import load_limits
from fabricbench.report import histories, wording

MARKUP = '<img src=x> "quoted" \\ {brace}'
RELEASED = Path(__file__).parents[1] / "released/runs"
TEST = "test_floor[veth-2]"


class Judged(NamedTuple):
    """What `fabricbench history` returned, printed and drew."""

    status: int
    output: str
    page: str


def store(night, speed=1.0, core=1.0, cpu="Xeon", kernel="6.1", folder="runs", **facts):
    """Store a run of that night in March, with `tcp` and `latency`, and return its file.

    `speed` scales only the fabric. `core` scales the machine's core, and the fabric with it.
    """
    noise = random.Random(night)
    results = Results(
        started=f"{date(2026, 3, 1) + timedelta(night - 1)}T02:00:00+0000",
        exit_status=0,
        tests=[Ending(TEST, "ovs_chain", {}, "passed")],
        environment={"subject": {"cpu": cpu, "clock": "wall", "kernel": kernel, **facts}},
        labels={"git-commit": f"{MARKUP}{night}"},
        rerun=["fabricbench", "run", "--bridges=1", "--label", "git-commit=x"],
    )
    rate = 5 * speed * core * noise.gauss(1, 0.015)
    delay = 40 / (speed * core * noise.gauss(1, 0.015))
    for metric, unit, value in (("tcp", "Gbit/s", rate), ("latency", "µs", delay)):
        measurement = Measurement(
            test="tests/test_ovs_chain.py::test_floor",
            fabric="one-bridge",
            metric=metric,
            unit=unit,
            value=value,
            samples=[value],
            form="quiet",
            direction="forward",
            streams=1,
            site="subject",
            topology="digest",
            counts={"yardstick_us": 900 / core},
        )
        results.measurements.append(measurement)
    path = Path(folder, f"night-{night}", "results.json")
    path.parent.mkdir(parents=True)
    path.write_text(results.as_json())
    return path


def store_nights(first, last, **options):
    """Store a run for each night from the first to the last, and return their files."""
    return [store(night, **options) for night in range(first, last + 1)]


def measurements_in(path):
    return json.loads(path.read_text())["measurements"]


def change(path, **fields):
    """Replace some fields of a stored run."""
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def fail(path):
    """Make a stored run's test fail."""
    change(path, exit_status=1, tests=[vars(Ending(TEST, "ovs_chain", {}, "failed"))])


def fail_without_figures(path):
    fail(path)
    change(path, measurements=[])


def truncate(path):
    path.write_text(path.read_text()[:200])


def accepting(entry):
    """Write a file with one accepted step, as PowerShell would, and return its option."""
    Path("known.toml").write_text(f'[[step]]\n{entry}\nreason = "known"\n', encoding="utf-16")
    return "--accepted=known.toml"


def baseline_of_the_folder(accepted=()):
    limits = load_limits(DEFAULT_LIMITS, None, "kernel")
    return choose_baseline(Path("runs"), limits, lambda _: "", accepted)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def judge(capsys):
    """Give a function that runs `fabricbench history runs` with further options."""

    def judge(*options):
        page = Path("page.html")
        page.unlink(missing_ok=True)
        status = history.main(["runs", f"--output={page}", *options])
        return Judged(status, capsys.readouterr().out, page.read_text())

    return judge


@pytest.fixture
def a_fall():
    """Store twenty nights, of which the last five have a new kernel and are 40% slower."""
    return store_nights(1, 15) + store_nights(16, 20, speed=0.6, kernel="6.12")


def test_a_fall_in_two_series_is_one_finding_with_its_cause_and_command(a_fall, judge):
    status, output, page = judge()
    assert status == 1, output
    assert output.count("Fall of") == 1
    assert "at night-16" in output
    assert "kernel: 6.1, then 6.12" in output
    assert (
        "Confirm: fabricbench run tests/test_ovs_chain.py --bridges=1 "
        "--kernel=6.12 --against=kernel=6.1 --metrics=latency\n"
    ) in output
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page


def test_a_fall_with_no_recorded_change_is_confirmed_against_the_runs_before_it(judge):
    good = store_nights(1, 15)
    store_nights(16, 20, speed=0.6)
    baselines = re.findall(r"--baseline=(\S+)", judge().output)
    assert baselines == [str(path.absolute()) for path in good[-5:]]


def test_series_do_not_depend_on_the_words_for_their_traffic(a_fall, monkeypatch):
    monkeypatch.setattr(wording, "traffic", lambda *_: "the same words")
    (fall,) = history.judge_runs(a_fall, accepted=None, limits=None).falls
    assert {shift.series.figure.traffic.metric for shift in fall.shifts} == {"tcp", "latency"}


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
    assert judge(accepting(entry)).status == status


def test_a_step_is_not_accepted_without_a_reason(a_fall, judge):
    Path("known.toml").write_text('[[step]]\nrun = "night-16"\nreason = " "\n')
    with pytest.raises(BadInput, match="step 1 reason"):
        judge("--accepted=known.toml")


def test_a_mistyped_limit_is_refused_and_a_suites_own_are_not(a_fall, judge):
    Path("own.toml").write_text("[mine]\nfloor = 3\n[history]\ndrift = 0.5\n")
    assert judge("--limits=own.toml").status == 0
    for key in ("history.drfit", "histroy.drift", "History.drift", "nightly.drift", "drift"):
        Path("own.toml").write_text(f"{key} = 0.5\n")
        with pytest.raises(BadInput, match=f"unknown key {key}; the nearest is .*drift"):
            judge("--limits=own.toml")


def test_a_slower_core_another_machine_and_a_mended_fall_are_green(judge):
    store_nights(1, 7)
    store_nights(8, 12, speed=0.7)
    store_nights(13, 20)
    store_nights(21, 28, core=0.7)
    store_nights(1, 28, speed=0.5, cpu="Atom", folder="runs/other")
    status, output, _ = judge("--gate")
    assert status == 0, output
    assert output.count("Fall of") == 1
    assert "; over" in output


def test_a_young_history_is_green_only_if_no_run_is_damaged(judge):
    cut, foreign, killed, _ = store_nights(1, 4)
    assert judge("--gate").status == 0
    truncate(cut)
    foreign.write_text('{"benchmarks": []}')
    os.utime(foreign, (0, 0))
    change(killed, exit_status=None)
    status, output, page = judge(str(RELEASED))
    assert status == 1
    left_out = re.findall(r"^Left out: (\S+)", output, re.MULTILINE)
    assert left_out == [str(path.absolute()) for path in (cut, foreign, killed)]
    assert "INCONCLUSIVE: too few runs to judge" in output
    assert "4 runs from" in page


def test_too_many_runs_are_refused(a_fall, judge, monkeypatch):
    monkeypatch.setattr(reading, "MOST_RUNS", 19)
    with pytest.raises(BadInput, match="over 19 runs"):
        judge()


DAMAGE = {
    "holds no measurement": fail_without_figures,
    "did not finish": lambda path: change(path, exit_status=None),
    "is truncated": truncate,
    "newer format": lambda path: change(path, format=2),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_nights_are_red_until_one_is_sound_and_cannot_be_accepted(judge, cause):
    store_nights(1, 12)
    for path in store_nights(13, 27):
        DAMAGE[cause](path)
    status, output, _ = judge(accepting('run = "night-13"'))
    assert status == 1
    assert re.search(f"FAIL: since night-13: Nothing is measured: 15 runs .*{cause}", output)
    store(28)
    assert judge().status == 0


@pytest.mark.parametrize("test_fails", [True, False])
def test_a_fabric_that_is_no_longer_measured_is_red_until_that_is_accepted(judge, test_fails):
    store_nights(1, 12)
    for path in store_nights(13, 27):
        change(path, measurements=measurements_in(path)[:1])
        if test_fails:
            fail(path)
    status, output, page = judge()
    assert status == 1, output
    assert "FAIL: since night-13" in output
    assert "one-bridge: latency, single core, is not measured" in output
    assert (f"{TEST} fails" in page) == test_fails
    assert judge(accepting('run = "night-13"')).status == 0
    assert judge(accepting('run = "night-20"')).status == 1


@pytest.mark.parametrize("last_night", [16, 27])
def test_another_datapath_at_half_the_speed_is_red(judge, last_night):
    store_nights(1, 15, datapath="kernel")
    store_nights(16, last_night, speed=0.5, datapath="userspace")
    status, output, _ = judge()
    assert status == 1
    assert re.search("since night-16: .* datapath kernel.*; .* datapath userspace", output)
    assert judge(accepting('run = "night-16"')).status == 0


def test_a_weekly_job_and_a_machine_that_joins_have_not_stopped(judge):
    store_nights(1, 27)
    for night in (1, 8, 15, 22):
        store(night, cpu="Weekly", folder="runs/weekly", speed=2)
    store_nights(23, 27, cpu="New", folder="runs/yet-another", speed=3)
    status, output, _ = judge()
    assert status == 0, output


def test_a_machine_that_joins_is_no_stop_on_its_first_night(judge):
    store_nights(1, 15)
    newcomer = store(15, cpu="New", folder="runs/new", speed=3)
    change(newcomer, started="2026-03-15T03:00:00+0000")
    assert judge().status == 0


@pytest.mark.parametrize("fault", ["fails", "is slow", "is dead"])
def test_a_later_job_does_not_hide_an_earlier_ones_fault(judge, fault):
    store_nights(1, 14)
    if fault == "fails":
        fail(store(15))
    elif fault == "is slow":
        store(15, speed=0.5)
    else:
        fail_without_figures(store(15))
    for night in range(1, 16):
        later_job = store(night, speed=2, cpu="Atom", folder="runs/b")
        change(later_job, started=f"2026-03-{night:02}T03:00Z")
    assert judge().status == 1


@pytest.mark.parametrize("last_night", [16, 17])
def test_a_slow_latest_night_does_not_pass(judge, last_night):
    store_nights(1, 15)
    store_nights(16, last_night, speed=0.6)
    assert judge().status == 1


@pytest.mark.parametrize(("new_policy", "status"), [("performance", 0), ("powersave", 1)])
def test_what_another_governor_costs_is_not_divided_out(judge, new_policy, status):
    def record_policy(paths, policy):
        for path in paths:
            measurements = measurements_in(path)
            for measurement in measurements:
                measurement["settings"]["cpu policy"] = policy
            change(path, measurements=measurements)

    store_nights(1, 5)  # by a release that recorded no policy
    record_policy(store_nights(6, 14), "performance")
    record_policy(store_nights(15, 20, core=0.7), new_policy)
    assert judge().status == status


def test_linked_runs_are_each_read_once(judge):
    paths = store_nights(1, 15, folder="elsewhere")
    paths += store_nights(16, 20, speed=0.6, folder="elsewhere")
    runs = Path("runs")
    runs.mkdir()
    for night, path in enumerate(paths, start=1):
        (runs / f"link-{night}").symlink_to(path.parent.absolute())
    (runs / "newest").symlink_to("link-20")
    (runs / "loop").symlink_to(runs.absolute())
    status, output, page = judge()
    assert status == 1, output
    assert "at link-16" in output
    assert "Left out" not in output
    assert "20 runs from" in page
    (runs / "link-21").symlink_to("gone")
    assert "Stop at link-21" in judge().output


def test_a_folder_of_failed_runs_is_no_baseline():
    fail(store(1))
    with pytest.raises(BadInput, match="has failed"):
        baseline_of_the_folder()


@pytest.mark.parametrize(
    ("good_nights", "slow_nights", "have_failed", "entry", "chosen_nights"),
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
def test_only_an_accepted_fall_becomes_the_baseline(
    good_nights, slow_nights, have_failed, entry, chosen_nights
):
    store_nights(1, good_nights)
    for path in store_nights(good_nights + 1, good_nights + slow_nights, speed=0.6):
        if have_failed:
            fail(path)
    accepted = []
    if entry:
        accepting(entry)
        accepted = read_accepted(Path("known.toml"))
    baselines, _ = baseline_of_the_folder(accepted)
    assert [path.parent.name for path in baselines] == [f"night-{night}" for night in chosen_nights]


def test_the_note_on_a_folder_says_which_runs_are_the_baseline(a_fall):
    _, note = baseline_of_the_folder()
    assert histories.of_folder_baseline(note) == (
        "The baseline is 10 of the runs in runs: night-6 to night-15. "
        "The 5 from night-16 on failed or fell, and are no baseline."
    )


def test_each_export_knows_which_way_is_better_and_keeps_labels_as_text():
    path = store(1)
    rate, delay = (measurement["value"] for measurement in measurements_in(path))
    files = ["--openmetrics=a.prom", "--github-bigger=up", "--github-smaller=down", "--bencher=bmf"]
    assert export.main([str(path), *files]) == 0

    families = text_string_to_metric_families(Path("a.prom").read_text())
    samples = {family.name: family.samples for family in families}
    assert samples["fabricbench_run_info"][0].labels["label_git_commit"] == f"{MARKUP}1"
    gauges = [(gauge.labels["better"], gauge.value) for gauge in samples["fabricbench_measurement"]]
    assert gauges == [("higher", rate), ("lower", delay)]

    up, down, bmf = (json.loads(Path(name).read_text()) for name in ("up", "down", "bmf"))
    assert [entry["value"] for entry in up] == [rate]
    assert [entry["value"] for entry in down] == [delay]
    assert bmf["one-bridge, tcp, quiet"][0]["measures"]["throughput"]["value"] == rate * 1e9
    assert bmf["one-bridge, latency, quiet"][0]["measures"]["latency"]["value"] == delay * 1e3
