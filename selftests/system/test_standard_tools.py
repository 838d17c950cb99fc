"""Whole runs with `--traffic tools`, which the baselines of the first release also choose."""

import json

from fabricbench.host import programs
from selftests.released import RELEASED


def test_a_baseline_chooses_the_traffic_that_it_was_stored_with(suite):
    facts = suite.one_bridge(suite.lax_limits, "--profile=smoke").results["environment"]["subject"]
    assert facts["traffic"] == "generator"
    # A release that had only the standard tools stored no such fact.
    older_facts = {name: value for name, value in facts.items() if name != "traffic"}
    baseline = json.loads((RELEASED / "runs/floors/results.json").read_text())
    for stored_facts, traffic, other_traffic in (
        (older_facts, "tools", "generator"),
        (facts, "generator", "tools"),
    ):
        baseline["environment"] = {"subject": stored_facts}
        option = f"--baseline={suite.file(json.dumps(baseline), '.json')}"
        ran = suite.one_bridge(option, "--profile=smoke")
        assert ran.results["environment"]["subject"]["traffic"] == traffic
        refused = suite.run(option, "--traffic", other_traffic)
        assert f"its traffic is {traffic}, not {other_traffic}" in refused.output


def test_a_traffic_tool_that_dies_fails_its_test_and_the_run_goes_on(suite):
    # Only the first client of a long flow dies, since only it can make the folder.
    has_died = suite.folder / "died"
    body = f"""case "$*" in *"-t 600"*) mkdir '{has_died}' 2>/dev/null && kill -9 $$;; esac
        exec {programs.require("iperf3")} "$@" """
    environment = suite.stand_in("iperf3", body)
    chosen = ("-k", "ovs_chain and floor and not veth", "--bridges=1,2", "--traffic=tools")
    ran = suite.run(*chosen, suite.lax_limits, env=environment)
    # The two share their rounds, in a random order.
    assert (ran.status, sorted(ran.outcomes)) == (1, ["failed", "passed"])
    assert "iperf3 died: it was killed by signal 9" in ran.said
