"""The whole suite of the release, unchanged and with its own limits, on this engine."""

import os

from selftests.released import unpack_bundled_suite

VPP = os.environ.get("FABRICBENCH_TEST_VPP")


def test_every_experiment_passes(suite):
    unpack_bundled_suite(suite.folder)
    ran = suite.pytest(*([f"--vpp={VPP}"] if VPP else []), timeout=3600)
    assert ran.status == 0, ran.output
    others = [each for each in ran.results["tests"] if each["outcome"] != "passed"]
    assert [each for each in others if "VPP is not installed" not in each["message"]] == []
    assert len(ran.outcomes) >= 152


def test_the_example_passes(suite):
    unpack_bundled_suite(suite.folder)
    ran = suite.pytest("examples/own_fabric", "--gate")
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output
