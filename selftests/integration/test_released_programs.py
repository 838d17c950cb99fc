"""Commands and suites that were written against a release keep working."""

import json
import re
import shutil

import pytest

from fabricbench.api import load_results
from selftests.released import RELEASED

pytestmark = pytest.mark.apart
OVERRIDES = f"--limits={RELEASED / 'overrides.toml'}"
FLAGS = (RELEASED / "cc3bea6/flags.txt").read_text().splitlines()


@pytest.fixture
def own_suite(suite):
    shutil.copytree(RELEASED / "own_suite", suite.folder, dirs_exist_ok=True)
    return suite


def stored(name):
    """Return the results that a release stored for the run of that name."""
    return json.loads((RELEASED / "runs" / name / "results.json").read_text())


def claims(results):
    """Return what each check of a run was about, and its verdict."""
    fields = ("test", "kind", "subject", "metric", "direction", "verdict")
    checks = [check for check in results["checks"] if not check.get("pooled")]
    return sorted([check[field] for field in fields] for check in checks)


@pytest.mark.parametrize("line", FLAGS, ids=lambda line: line.split()[0])
def test_every_command_has_the_flags_that_it_had(suite, line):
    command, *flags = line.split()
    done = suite.call(command, "--help")
    offered = re.findall(r"^  (--[\w-]+)", done.stdout, re.MULTILINE)
    assert (done.returncode, set(flags) - set(offered)) == (0, set())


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
    over_ipv4 = {"checks": [check for check in ran.results["checks"] if check["ip"] == 4]}
    assert (ran.status, claims(over_ipv4)) == (0, claims(stored("against"))), ran.output
