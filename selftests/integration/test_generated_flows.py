"""`--traffic generator`: its figures against known caps, in every kind of place, and its gate."""

import json
from dataclasses import replace
from functools import partial

import pytest
from traffic import TCP_PAYLOAD_SHARE, UDP_PAYLOAD_SHARE, assert_reads, shape

from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from selftests.released import RELEASED
from topologies.namespace_link import ovs_veth, veth

GATE = ("--traffic=generator", "--against=tune=none", "--gate", "--directions=forward")


@pytest.fixture(scope="module")
def shared_run(local_plan, tmp_path_factory):
    """For `workbench`."""
    run = Run(replace(local_plan, traffic="generator"), tmp_path_factory.mktemp("logs"))
    yield run
    run.close()


@pytest.mark.parametrize(
    ("workload", "form", "mbit", "burst", "expected", "within"),
    [
        ("tcp", "quiet", 200, "16k", 0.2 * TCP_PAYLOAD_SHARE, 0.03),
        ("tcp", "unconstrained", 200, "16k", 0.2 * TCP_PAYLOAD_SHARE, 0.03),
        ("tcp_streams", "unconstrained", 200, "16k", 0.2 * TCP_PAYLOAD_SHARE, 0.05),
        ("udp", "quiet", 8, "1600", 1e3 / 106, 0.03),  # kpps, of frames of 106 bytes
        ("udp_mtu", "quiet", 50, "16k", 0.05 * UDP_PAYLOAD_SHARE, 0.03),
        ("udp_gso", "quiet", 50, "16k", 0.05 * UDP_PAYLOAD_SHARE, 0.03),
        ("udp_fragments", "quiet", 50, "16k", 0.05 * 10_000 / 10_246, 0.03),
        ("latency", "quiet", 1, "400", 130 * 8, 0.03),  # µs for a request of 130 bytes
    ],
)
def test_a_figure_is_what_a_known_cap_allows(
    workbench, workload, form, mbit, burst, expected, within
):
    fabric = workbench.fabric(veth())
    cap = partial(shape, fabric, "left", "eth0", mbit, burst, "100ms" if mbit > 8 else "2ms")
    assert_reads(expected, within, fabric, Load(workload, form), cap)


def test_a_long_queue_that_never_blocks_the_sender_gives_its_rate(workbench):
    fabric = workbench.fabric(ovs_veth())
    cap = partial(shape, fabric, "host", "to-right", 10, "3000", "20ms")
    assert_reads(0.01 * UDP_PAYLOAD_SHARE, 0.08, fabric, Load("udp_mtu", "quiet"), cap)


def test_the_gate_judges_every_workload_or_says_that_it_is_not_covered(suite):
    drop = "type filter hook input priority 0; udp length 10008 drop;"
    script = suite.script(f"nft 'table ip t {{ chain c {{ {drop} }}; }}'")
    chosen = ("-k", "namespace_link and veth-streams and not ovs", f"--tune={script}")
    ran = suite.run(*chosen, *GATE[:1], "--against=self", *GATE[2:], "--tolerance=99%")
    assert ran.status == 0, ran.output
    assert {check["metric"] for check in ran.results["checks"]} == {
        *("tcp", "tcp_streams", "udp", "udp_flows", "udp_mtu", "udp_gso"),
        *("latency", "latency_p99", "connect", "connect_exchange"),
    }
    assert (
        "Not covered on veth, since the reference does not carry it: udp_fragments." in ran.output
    )


def test_a_workload_that_the_reference_carries_and_the_subject_does_not_is_red(suite):
    ran = suite.one_bridge(suite.fault("large_datagrams_dropped"), *GATE, "--metrics=udp,udp_mtu")
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "subject target: dead traffic from left to right: udp_mtu does not get" in ran.output


def test_a_gate_with_nothing_covered_is_red(suite):
    fault = suite.fault("large_datagrams_dropped")
    ran = suite.one_bridge(fault, "--traffic=generator", "--against=self", "--metrics=udp_mtu")
    assert (ran.status, ran.outcomes, ran.results["checks"]) == (1, ["failed"], [])


@pytest.mark.apart
def test_a_baseline_chooses_the_traffic_that_it_was_stored_with(suite):
    stored = suite.one_bridge(suite.lax, "--traffic=generator", "--profile=smoke").results
    assert stored["environment"]["subject"]["traffic"] == "generator"
    floors = json.loads((RELEASED / "runs/floors/results.json").read_text())
    old = floors | {"environment": {"subject": {**stored["environment"]["subject"]}}}
    del old["environment"]["subject"]["traffic"]
    new = floors | {"environment": stored["environment"]}
    for baseline, traffic, other in ((old, "tools", "generator"), (new, "generator", "tools")):
        given = f"--baseline={suite.file(json.dumps(baseline), '.json')}"
        ran = suite.one_bridge(given, "--profile=smoke")
        assert ran.results["environment"]["subject"]["traffic"] == traffic
        assert (
            f"its traffic is {traffic}, not {other}" in suite.run(given, "--traffic", other).output
        )
