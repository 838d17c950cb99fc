import json

import pytest

from fabricbench.model.workloads import CPU_CALIBRATION


@pytest.fixture(scope="module")
def stored(module_suite):
    ran = module_suite.one_bridge(module_suite.lax)
    assert ran.status == 0, ran.output
    return ran.folder / "results.json"


def in_core_speeds(results):
    (quiet,) = (each for each in results["measurements"] if each["form"] == "quiet")
    return quiet["value"] * quiet["counts"][CPU_CALIBRATION]


def test_an_unchanged_run_passes_and_lists_what_differs(suite, stored):
    results = json.loads(stored.read_text())
    results["environment"]["subject"]["kernel"] = "2.6"
    old = suite.file(json.dumps(results), ".json")
    ran = suite.one_bridge("--baseline", old, "--tolerance=95%", "--gate")
    assert ran.status == 0, ran.output
    (check,) = ran.results["checks"]
    assert check["kind"] == "baseline"
    # That tolerance would pass anything. The margin is for storing only a mean calibration.
    now, then = (in_core_speeds(each) for each in (ran.results, json.loads(stored.read_text())))
    assert check["value"] == pytest.approx(now / then, rel=0.15)
    assert ", baseline 2.6" in ran.said


def test_a_slowdown_fails_with_its_reason(suite, stored):
    ran = suite.one_bridge("--baseline", stored, suite.fault("flooding"))
    assert ran.status == 1
    (check,) = ran.failed_checks
    assert any("flooding.sh, baseline none" in reason for reason in check["reasons"])


@pytest.mark.parametrize("more", [["--offloads=off"], ["--metrics=udp"], ["--streams=2"]])
def test_what_the_baseline_lacks_is_never_a_pass(suite, stored, more):
    ran = suite.one_bridge("--baseline", stored, *more)
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "no baseline has" in ran.said


def test_files_as_people_save_them_give_the_run_that_clean_ones_give(suite, stored):
    def run(folder, **saved_as):
        (folder := suite.folder / folder).mkdir()
        (folder / "results.json").write_text(stored.read_text(), **saved_as)
        (folder / "limits.toml").write_text("# für uns\n[tolerance]\nbaseline = 0.96\n", **saved_as)
        ran = suite.one_bridge("--baseline", folder, "--limits", folder / "limits.toml", "--gate")
        (check,) = ran.results["checks"]
        earlier = check["detail"].partition(" against ")[2].partition(",")[0]
        return ran.status, check["verdict"], round(check["limit"], 2), earlier

    clean = run("clean", encoding="utf-8")
    assert clean[:3] == (0, "pass", 0.04)
    assert run("avant la mise à jour", encoding="utf-8-sig", newline="\r\n") == clean


def test_a_run_of_ratios_alone_makes_a_baseline_with_a_cpu_calibration(suite):
    ran = suite.run("-k", "ovs_chain and patch_is_no_slower", "--bridges=2", suite.lax)
    quiet = [each for each in ran.results["measurements"] if each["form"] == "quiet"]
    assert [CPU_CALIBRATION in each["counts"] for each in quiet] == [True, True]


def test_nights_that_failed_on_a_harm_are_no_baseline_for_it(suite, stored):
    for night in range(1, 19):
        results = json.loads(stored.read_text())
        results |= {"started": f"2026-03-{night:02}T02:00:00+0000", "exit_status": int(night > 15)}
        for each in results["measurements"] if night > 15 else ():
            each["value"] /= 50 + night / 100
        (folder := suite.folder / f"nights/{night}").mkdir(parents=True)
        (folder / "results.json").write_text(json.dumps(results))
    ran = suite.one_bridge(suite.fault("checksum_offload_off"), "--baseline=nights")
    notes = " ".join(ran.results["notes"])
    assert (ran.status, "The 3 from 16 on failed or fell" in notes) == (1, True), ran.output
    assert ("PASS" in ran.said, "would pass it" in ran.said) == (False, False)


def test_a_run_of_a_folder_is_not_counted_again_beside_it(suite, stored):
    (folder := suite.folder / "nights/1").mkdir(parents=True)
    (folder / "results.json").write_bytes(stored.read_bytes())
    ran = suite.one_bridge("--baseline=nights", "--baseline", stored)
    assert (ran.status, "is the same run as" in ran.said) == (4, True), ran.output
