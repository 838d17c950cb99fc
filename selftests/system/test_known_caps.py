"""Commands and plugins that take several runs through a slow link of a known rate."""

import re
import tomllib

import pytest

PINGS = ("--metrics=pings", "--directions=forward")
ADD_A_CAP = "tc qdisc add dev eth0 root tbf rate 20mbit burst 16k latency 20ms"
CAP_THE_SENDER = f"[ $FABRICBENCH_NODE != left ] || {ADD_A_CAP}"


def test_the_examples_link_is_a_macvlan_and_its_metric_is_what_a_known_cap_allows(suite, example):
    cap = "tc qdisc add dev eth0 root tbf rate 2mbit burst 1600 latency 100ms"
    is_macvlan = "ip -d link show eth0 | grep 'macvlan mode'"
    script = suite.script(f"[ $FABRICBENCH_NODE != pod ] || {{ {is_macvlan} && {cap}; }}")
    (example / "limits.toml").write_text("[macvlan]\npings_floor = 1e6\n[tolerance]\npings = 0.9")
    ran = suite.run(example, "--gate", f"--tune={script}", "--against=self", *PINGS)
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output
    best = max(sample for flow in ran.results["measurements"] for sample in flow["samples"])
    assert best == pytest.approx(250 / 98, rel=0.05)  # thousands of 98-byte frames a second


def test_calibrate_sets_the_floor_of_an_own_suite_to_half_of_a_known_cap(suite, router):
    script = suite.script(CAP_THE_SENDER)
    done = suite.call("calibrate", router, "--runs=1", "--output=mine.toml", f"--tune={script}")
    assert "It passes" in done.stdout
    (of_this_datapath,) = tomllib.loads((suite.folder / "mine.toml").read_text())["router"].values()
    assert of_this_datapath == {"tcp_floor": pytest.approx(0.02 * 0.956 / 2, rel=0.15)}


def test_bisect_and_bisect_step_take_an_own_suite(suite, router):
    tests = router / "test_router.py"
    tests.write_text(tests.read_text().replace("veth", "ovs_veth"))
    for prefix in ("good", "next", "slow"):
        suite.copy_of_ovs(prefix)
    script = suite.script(f"case $FABRICBENCH_NODE$PATH in left*/slow/bin:*) {ADD_A_CAP};; esac")
    quick = (
        "--metrics=tcp",
        "--directions=forward",
        "--ip=4",
        "--tolerance=80%",
        "--explain=never",
        f"--tune={script}",
    )
    done = suite.call("bisect", router, *quick, "--ovs-prefixes", "good", "slow")
    assert done.returncode == 0, done.stdout
    assert "First slow: slow, confirmed" in done.stdout, done.stdout
    for new_prefix, status in (("next", 0), ("slow", 1)):
        step = suite.call(
            "bisect-step", router, *quick, "--ovs", new_prefix, "--against", "ovs=good"
        )
        assert step.returncode == status, step.stdout


def test_under_benchmark_compare_the_slower_run_is_the_one_that_fails(suite):
    slow = f"--tune={suite.script(CAP_THE_SENDER)}"
    compare = "--benchmark-compare-fail=mean:50%"
    assert suite.one_bridge(suite.lax_limits, "--benchmark-save=fast").status == 0
    slower = suite.one_bridge(
        suite.lax_limits, slow, "--benchmark-compare", compare, "--benchmark-save=slow"
    )
    assert (slower.status, slower.results["exit_status"]) == (1, 1)
    assert "performance has regressed" in slower.said
    assert suite.one_bridge(suite.lax_limits, "--benchmark-compare=0002", compare).status == 0


def test_a_tune_script_slows_the_fabric_and_not_the_pair_that_scales_its_floor(suite):
    slow = f"--tune={suite.script(CAP_THE_SENDER)}"
    no_backstop = f"--limits={suite.file('floors.least_of_floor = 0')}"
    ran = suite.run("-k", "namespace_link and floor and veth and not ovs", slow, no_backstop)
    (check,) = ran.failed_checks
    (pairs_rate,) = re.findall(
        r"the minimum is 0.500 times a bare veth pair's ([\d.]+) Gbit/s", check["detail"]
    )
    assert check["limit"] == pytest.approx(float(pairs_rate) / 2, rel=0.01)
