"""Commands and suites that were written against the release keep working."""

import json
import shutil

import pytest

from fabricbench.api import load_results
from selftests.released import RELEASED, surface_now, surface_then, unpack_bundled_suite

pytestmark = pytest.mark.apart
OVERRIDES = f"--limits={RELEASED / 'overrides.toml'}"


@pytest.fixture
def own_suite(suite):
    shutil.copytree(RELEASED / "own_suite", suite.folder, dirs_exist_ok=True)
    return suite


def stored(name):
    return json.loads((RELEASED / "runs" / name / "results.json").read_text())


def claims(results):
    fields = ("test", "kind", "subject", "metric", "form", "direction", "limit", "verdict")
    return [[check[name] for name in fields] for check in results["checks"]]


def test_every_command_flag_fixture_marker_and_test_id_is_there():
    now = surface_now("commands")
    for what, names in surface_then("commands").items():
        assert set(names) - set(now[what]) == set(), what


def test_a_users_suite_makes_the_claims_that_it_made_and_compares_with_what_it_stored(own_suite):
    ran = own_suite.pytest(OVERRIDES, "--gate")
    assert ran.status == 0, ran.output
    assert claims(ran.results) == claims(stored("floors"))
    now, then = load_results(ran.folder), load_results(RELEASED / "runs/floors")
    for field in ("tests", "remarks", "charts", "fabrics"):  # as read, since fields are added
        assert getattr(now, field) == getattr(then, field)
    baseline = stored("floors")
    for fact in ("cpu", "datapath"):  # or it would be refused, as another machine's
        baseline["environment"]["subject"][fact] = ran.results["environment"]["subject"][fact]
    path = own_suite.file(json.dumps(baseline), ".json")
    ran = own_suite.pytest(OVERRIDES, "--gate", f"--baseline={path}")
    assert claims(ran.results) == claims(stored("baseline")), ran.output


def test_a_users_suite_gates_a_change_as_it_did(own_suite):
    ran = own_suite.pytest(OVERRIDES, "--gate", "--against=self", "--metrics=tcp")
    over_ipv4 = {"checks": [each for each in ran.results["checks"] if each["ip"] == 4]}
    assert (ran.status, claims(over_ipv4)) == (0, claims(stored("against"))), ran.output


def test_a_copy_of_the_bundled_suite_runs(suite):
    """Every experiment is collected, and one is run. selftests/system runs them all."""
    unpack_bundled_suite(suite.folder)
    ran = suite.pytest("-k", "ovs_chain", "--bridges=2", OVERRIDES, "--gate")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 5), ran.output
