"""Each kind of harm fails the check that is there for it, at the default tolerances."""

import json

import pytest

from selftests.integration.test_wide_gate_runs import SOAK


@pytest.mark.parametrize(
    ("fault", "workloads", "metric", "ip"),
    [
        ("bridge_loop", "idle_cpu", "idle_packets", 4),
        ("burst_credits", "tcp_sustained", "tcp_sustained", 4),
        ("fragments_dropped", "udp_fragments", "udp_fragments", 4),
        ("full_table", "connect_sustained", "connect_sustained", 4),
        ("ipv6_dropped", "latency", "latency", 6),
        ("ipv6_slow_path", "udp", "udp", 6),
        ("large_datagrams_dropped", "udp_mtu", "udp_mtu", 4),
        ("lost_syns", "connect_sustained", "connect_sustained", 4),
        ("megaflows_off", "connect", "connect", 4),
        ("periodic_stall", "heartbeat", "heartbeat", 4),
        ("polling_helper", "idle_cpu", "idle_cpu", 4),
        ("random_loss", "tcp", "tcp", 4),
        ("short_backlog", "connect_sustained", "connect_sustained", 4),
        ("small_flow_table", "udp_flows", "udp_flows", 4),
    ],
)
def test_a_harm_fails_the_check_that_is_there_for_it(suite, fault, workloads, metric, ip):
    chosen = (f"--metrics={workloads}", "--directions=forward")
    ran = suite.one_bridge(suite.fault(fault), "--against=tune=none", *chosen)
    assert (metric, ip) in {(check["metric"], check["ip"]) for check in ran.failed_checks}, (
        ran.output
    )


def test_a_stall_is_red_on_a_fabric_that_cannot_answer_a_ping_each_millisecond(suite):
    slow = ("-k", "ovs_chain and veth", "--bridges=9", "--metrics=heartbeat")
    ran = suite.run(*slow, suite.fault("periodic_stall"), "--against=tune=none")
    assert [check["metric"] for check in ran.failed_checks] == ["heartbeat"], ran.output


def test_with_the_standard_tools_a_gate_has_the_checks_of_the_first_release(suite):
    ran = suite.one_bridge("--against=self", "--gate", "--tolerance=99%", "--traffic=tools")
    assert ran.status == 0, ran.output
    single_core = [(name, "quiet") for name in ("tcp", "udp", "latency", "latency_p99", "connect")]
    assert {
        (check["metric"], check["form"], check["direction"]) for check in ran.results["checks"]
    } == {
        (metric, form, direction)
        for metric, form in (*single_core, ("tcp", "unconstrained"))
        for direction in ("forward", "reverse")
    }


@pytest.mark.parametrize(
    ("chosen", "must_fail"),
    [([], set()), (["--metrics=tcp_sustained"], {"tcp_sustained"})],
    ids=["all", "sustained"],
)
def test_a_bandwidth_plugin_with_a_huge_burst_fails_against_the_file_without_it(
    suite, chosen, must_fail
):
    """On a fast machine, short flows use up the burst and fail before the sustained one runs."""
    bridge = {"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.9.0.0/24"}}
    limit = {"type": "bandwidth", "ingressRate": 200_000_000, "ingressBurst": 2**32 - 1}
    network = {"cniVersion": "0.4.0", "name": "n"}
    new = suite.file(json.dumps(network | {"plugins": [bridge, limit]}), ".conflist")
    old = suite.file(json.dumps(network | {"plugins": [bridge]}), ".conflist")
    ran = suite.run("-k", "cni_network", f"--cni={new}", f"--against=cni={old}", *chosen)
    assert ran.status == 1, ran.output
    failed = {check["metric"] for check in ran.failed_checks}
    assert failed
    assert failed >= must_fail
    assert "tbf" in " ".join(ran.results["diagnoses"][0]["observed"][:3])


def test_a_soak_fails_a_fabric_that_slows_down_later_and_draws_it(suite):
    # The cap falls five seconds after the first datagrams, when only a soak's fabric is still up.
    cap = "tc qdisc add dev eth0 root tbf rate 20mbit burst 1600 latency 2ms"
    sent = "grep -q 'Udp: [0-9]* [0-9]* [0-9]* [0-9]\\{4\\}' /proc/net/snmp"
    later = f"until {sent}; do sleep 0.2; done; sleep 5"
    slower = cap.replace("add", "change").replace("20mbit", "2mbit")
    script = suite.script(f"[ $FABRICBENCH_NODE = left ] || exit 0; {cap}; ({later}; {slower}) &")
    ran = suite.run(*SOAK, f"--tune={script}", "--against=self", "--soak=12s", "--tolerance=50%")
    assert ("udp", "decay") in {(check["metric"], check["stage"]) for check in ran.failed_checks}, (
        ran.output
    )
    assert "daemons' memory, MB" in (ran.folder / "report.html").read_text()


def test_throttled_veth_pairs_turn_the_hybrid_claim_red(suite):
    chosen = "collapse and hybrid_veth and vm_to_vm"
    ran = suite.run("-k", chosen, "--endpoints=namespace", suite.fault("throttled_veth"))
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    (check,) = ran.failed_checks
    assert check["published"] == pytest.approx(3.43 / 21.2)
    assert "Namespaces stood in for the VMs" in ran.said


def test_a_sweep_that_loses_half_at_every_rate_is_red(suite):
    rule = "type filter hook input priority 0; udp length 1480 numgen inc mod 2 == 0 drop;"
    script = suite.script(f"nft 'table ip t {{ chain c {{ {rule} }}; }}'")
    ran = suite.run("-k", "udp_sweep and exceeds and veth", f"--tune={script}")
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "a tenth of what gets through" in ran.said
