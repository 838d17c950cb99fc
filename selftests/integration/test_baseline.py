import json
import shutil

import pytest

from fabricbench.claims.baseline import load_baselines
from fabricbench.errors import BadInput
from fabricbench.model.results_reader import load_results
from fabricbench.model.workloads import CPU_CALIBRATION


@pytest.fixture(scope="module")
def stored(module_suite):
    ran = module_suite.one_bridge(module_suite.lax)
    assert ran.status == 0, ran.output
    return ran.folder / "results.json"


def edited(stored, folder, edit):
    results = json.loads(stored.read_text())
    edit(results)
    path = folder / "edited é.json"
    path.write_text(json.dumps(results))
    return path


def test_an_unchanged_run_passes_and_lists_what_differs(suite, stored):
    old = edited(stored, suite.folder, lambda r: r["environment"]["subject"].update(kernel="2.6"))
    ran = suite.one_bridge("--baseline", old, "--tolerance=95%", "--gate")
    assert ran.status == 0, ran.output
    assert [check["kind"] for check in ran.results["checks"]] == ["baseline"]
    assert ", baseline 2.6" in ran.output


def test_a_slowdown_fails_with_its_reason(suite, stored):
    ran = suite.one_bridge("--baseline", stored, suite.fault("flooding"))
    assert ran.status == 1
    (check,) = ran.failed_checks
    assert any("flooding.sh, baseline none" in reason for reason in check["reasons"])


@pytest.mark.parametrize("more", [["--offloads=off"], ["--metrics=udp"], ["--streams=2"]])
def test_what_the_baseline_lacks_is_never_a_pass(suite, stored, more):
    ran = suite.one_bridge("--baseline", stored, *more)
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "no baseline has" in ran.output


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda r: r.update(format=2), "newer format 2"),
        (lambda r: r.pop("format"), "not a fabricbench results.json"),
        (lambda r: r.pop("checks"), "no 'checks' field"),
        (lambda r: r["measurements"][0].update(value="fast"), "measurements.0.value"),
        (lambda r: r["measurements"].clear(), "no measurement"),
        (lambda r: r["environment"]["subject"].update(cpu="Z80"), "not comparable: its cpu is Z80"),
        (
            lambda r: r["environment"]["subject"].update(datapath="x"),
            "not comparable: its datapath",
        ),
        (lambda r: r["environment"]["subject"].update(clock="x"), "not comparable: its clock"),
    ],
)
def test_an_unfit_baseline_is_refused_with_the_cause(stored, tmp_path, local_plan, edit, message):
    with pytest.raises(BadInput, match=f"edited é.json.*{message}"):
        load_baselines([edited(stored, tmp_path, edit)], local_plan.target)


def test_a_truncated_baseline_is_refused(stored, tmp_path):
    (tmp_path / "results.json").write_bytes(stored.read_bytes()[:500])
    with pytest.raises(BadInput, match=r"results\.json is truncated"):
        load_results(tmp_path)


def test_one_run_given_twice_is_refused(stored, tmp_path, local_plan):
    copy = shutil.copy(stored, tmp_path / "copy.json")
    with pytest.raises(BadInput, match="the same run"):
        load_baselines([stored, copy], local_plan.target)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows_reads_the_same(stored, tmp_path, encoding):
    resaved = tmp_path / "resaved.json"
    resaved.write_text(stored.read_text(), encoding=encoding, newline="\r\n")
    assert load_results(resaved) == load_results(stored)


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
    assert {CPU_CALIBRATION in each["counts"] for each in ran.results["measurements"]} == {True}
