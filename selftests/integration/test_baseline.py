"""A run is compared with stored runs, by --baseline."""

import json

import pytest

from fabricbench.model.workloads import CPU_CALIBRATION


@pytest.fixture(scope="module")
def stored(module_suite):
    """Return the results.json of a plain run of one bridge."""
    ran = module_suite.one_bridge(module_suite.lax_limits)
    assert ran.status == 0, ran.output
    return ran.folder / "results.json"


def rate_for_the_cores_speed(results):
    """Return the single-core rate, scaled so that it does not depend on how fast the core was."""
    (flow,) = (entry for entry in results["measurements"] if entry["form"] == "quiet")
    return flow["value"] * flow["counts"][CPU_CALIBRATION]


def test_an_unchanged_run_passes_and_lists_what_differs(suite, stored):
    results = json.loads(stored.read_text())
    results["environment"]["subject"]["kernel"] = "2.6"
    old = suite.file(json.dumps(results), ".json")
    ran = suite.one_bridge("--baseline", old, "--tolerance=95%", "--gate")
    assert ran.status == 0, ran.output
    (check,) = ran.results["checks"]
    assert check["kind"] == "baseline"
    # That tolerance would pass anything, so the ratio is worked out again. It is only close, since
    # the results hold just the mean of the cores' speeds.
    now = rate_for_the_cores_speed(ran.results)
    then = rate_for_the_cores_speed(results)
    assert check["value"] == pytest.approx(now / then, rel=0.15)
    assert ", baseline 2.6" in ran.said


def test_a_slowdown_fails_with_its_reason(suite, stored):
    ran = suite.one_bridge("--baseline", stored, suite.fault("flooding"))
    assert ran.status == 1
    (check,) = ran.failed_checks
    assert any("flooding.sh, baseline none" in reason for reason in check["reasons"])


@pytest.mark.parametrize("other_traffic", [["--offloads=off"], ["--metrics=udp"], ["--streams=2"]])
def test_what_the_baseline_lacks_is_never_a_pass(suite, stored, other_traffic):
    ran = suite.one_bridge("--baseline", stored, *other_traffic)
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "no baseline has" in ran.said


def test_files_that_were_saved_on_windows_give_the_same_verdict(suite, stored):
    def judged_with_files_in(folder_name, **saved_as):
        folder = suite.folder / folder_name
        folder.mkdir()
        (folder / "results.json").write_text(stored.read_text(), **saved_as)
        (folder / "limits.toml").write_text("# für uns\n[tolerance]\nbaseline = 0.96\n", **saved_as)
        ran = suite.one_bridge("--baseline", folder, "--limits", folder / "limits.toml", "--gate")
        (check,) = ran.results["checks"]
        baselines_rate = check["detail"].partition(" against ")[2].partition(",")[0]
        return ran.status, check["verdict"], round(check["limit"], 2), baselines_rate

    on_linux = judged_with_files_in("clean", encoding="utf-8")
    on_windows = judged_with_files_in("avant la mise à jour", encoding="utf-8-sig", newline="\r\n")
    assert on_linux[:3] == (0, "pass", 0.04)
    assert on_windows == on_linux


def test_a_run_of_ratios_alone_makes_a_baseline_with_a_cpu_calibration(suite):
    ran = suite.run("-k", "ovs_chain and patch_is_no_slower", "--bridges=2", suite.lax_limits)
    single_core = [entry for entry in ran.results["measurements"] if entry["form"] == "quiet"]
    assert len(single_core) == 2
    assert all(CPU_CALIBRATION in flow["counts"] for flow in single_core)


def test_nights_that_failed_on_a_harm_are_no_baseline_for_it(suite, stored):
    for night in range(1, 19):
        results = json.loads(stored.read_text())
        results["started"] = f"2026-03-{night:02}T02:00:00+0000"
        if night > 15:
            results["exit_status"] = 1
            for measurement in results["measurements"]:
                measurement["value"] /= 50 + night / 100
        folder = suite.folder / f"nights/{night}"
        folder.mkdir(parents=True)
        (folder / "results.json").write_text(json.dumps(results))
    ran = suite.one_bridge(suite.fault("checksum_offload_off"), "--baseline=nights")
    notes = " ".join(ran.results["notes"])
    assert ran.status == 1, ran.output
    assert "The 3 from 16 on failed or fell" in notes, ran.output
    assert "PASS" not in ran.said
    assert "would pass it" not in ran.said


def test_a_baseline_that_is_also_in_a_folder_of_baselines_is_refused(suite, stored):
    folder = suite.folder / "nights/1"
    folder.mkdir(parents=True)
    (folder / "results.json").write_bytes(stored.read_bytes())
    ran = suite.one_bridge("--baseline=nights", "--baseline", stored)
    assert ran.status == 4, ran.output
    assert "is the same run as" in ran.said, ran.output
