"""Whole walks, and the detectors that go by time, which are slow or need a quiet machine."""

import pytest

from fabricbench.claims.script_comparison import compare_script
from fabricbench.model.scripts import Command, Script
from fabricbench.walks.catalog import WALKS
from fabricbench.walks.database.servers import STANDALONE
from fabricbench.walks.steps import appctl, in_quarters
from selftests.unequal_pair import QUESTIONS, UnequalPair, faulty_library, ovs_with_ofctl

REFUSING_OFCTL = r"""#!/bin/sh
case " $* " in *" dump-table-features "*) exec {real} "$@"; esac
exit 1
"""


@pytest.mark.parametrize(
    ("fault", "detector", "evidence"),
    [
        ("burn_cpu", "cpu", ""),
        ("dawdle", "waiting", ""),
        ("spin", "breakdown", "main spins"),
        ("fall_silent", "breakdown", "main does not answer in time"),
    ],
)
def test_a_slow_daemon_is_found(workbench, tmp_path, fault, detector, evidence):
    pair = UnequalPair(workbench, faulty_library(fault, tmp_path))
    finding = compare_script(pair, QUESTIONS).finding
    assert finding.detector == detector
    assert finding.new_evidence.startswith(evidence)


def test_a_cost_that_follows_the_size_is_found_in_its_part(workbench, tmp_path):
    pair = UnequalPair(workbench, faulty_library("get_ever_slower", tmp_path))
    steps = tuple(in_quarters("asking", appctl("-t main version", times=200)))
    finding = compare_script(pair, Script("many questions", STANDALONE, steps)).finding
    assert (finding.detector, finding.subject) == ("scaling", 'main, in the part "asking",')
    assert finding.commands.count("cpu_time") >= 3


def test_a_slow_tool_is_found(workbench):
    quick, slow = (("awk", f"BEGIN {{for (n = 0; n < {n}; n++);}}") for n in (1, 10**7))
    script = Script("counting", STANDALONE, (Command(quick),))
    finding = compare_script(UnequalPair(workbench, replaced={quick: slow}), script).finding
    assert (finding.detector, finding.subject) == ("tool_cpu", "awk")


def test_a_walk_does_not_pass_if_the_new_side_refuses_much_of_it(suite):
    prefix = ovs_with_ofctl(suite, REFUSING_OFCTL)
    ran = suite.run(f"--ovs={prefix}", "--metrics=tables", command="gate")
    assert ran.status == 1, ran.output
    assert "INCONCLUSIVE: tables: " in ran.said
    assert "could not be run on both sides" in ran.said


def test_all_walks_pass_against_the_same_ovs_and_a_budget_buys_further_seeds(suite):
    def scripts_by_walk(*options):
        ran = suite.run("--against=self", "-k", "walks", *options, command="gate")
        assert ran.status == 0, ran.output
        return {check["metric"]: check["walked"]["scripts"] for check in ran.results["checks"]}

    usual = scripts_by_walk()
    assert usual.keys() - {"kernel_datapath"} == WALKS.keys() - {"own_pipelines", "kernel_datapath"}
    assert scripts_by_walk("--metrics=settings", "--budget=2m")["settings"] > usual["settings"]
