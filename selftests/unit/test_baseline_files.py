"""What --baseline accepts, and what it says about the rest."""

import json
import shutil

import pytest

from fabricbench.claims.baseline_files import load_baselines
from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.model.results_reader import load_results
from fabricbench.model.target import Target
from selftests.released import RELEASED

HERE = Target("userspace")


@pytest.fixture
def stored(tmp_path):
    """Return a release's stored run, made to look as if it had run on this machine."""
    results = json.loads((RELEASED / "runs/floors/results.json").read_text())
    results["environment"]["subject"]["cpu"] = environment_of(HERE).cpu_name()
    (tmp_path / "stored.json").write_text(json.dumps(results, indent=1))
    return tmp_path / "stored.json"


def edited(stored, folder, edit):
    """Return a copy of a stored run, after `edit` has changed its fields in place."""
    results = json.loads(stored.read_text())
    edit(results)
    path = folder / "edited é.json"
    path.write_text(json.dumps(results))
    return path


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda run: run.update(format=2), "newer format 2"),
        (lambda run: run.pop("format"), "not a fabricbench results.json"),
        (lambda run: run.pop("checks"), "no 'checks' field"),
        (lambda run: run["measurements"][0].update(value="fast"), "measurements.0.value"),
        (lambda run: run["measurements"].clear(), "no measurement"),
        (
            lambda run: run["environment"]["subject"].update(cpu="Z80"),
            "not comparable: its cpu is Z80",
        ),
        (
            lambda run: run["environment"]["subject"].update(datapath="x"),
            "not comparable: its datapath",
        ),
        (lambda run: run["environment"]["subject"].update(clock="x"), "not comparable: its clock"),
    ],
)
def test_an_unfit_baseline_is_refused_with_the_cause(stored, tmp_path, edit, message):
    with pytest.raises(BadInput, match=f"edited é.json.*{message}"):
        load_baselines([edited(stored, tmp_path, edit)], HERE)


def test_a_truncated_baseline_is_refused(stored, tmp_path):
    (tmp_path / "results.json").write_bytes(stored.read_bytes()[:500])
    with pytest.raises(BadInput, match=r"results\.json is truncated"):
        load_results(tmp_path)


def test_one_run_given_twice_is_refused(stored, tmp_path):
    copy = shutil.copy(stored, tmp_path / "copy.json")
    with pytest.raises(BadInput, match="the same run"):
        load_baselines([stored, copy], HERE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows_reads_the_same(stored, tmp_path, encoding):
    resaved = tmp_path / "resaved.json"
    resaved.write_text(stored.read_text(), encoding=encoding, newline="\r\n")
    assert load_results(resaved) == load_results(stored)
