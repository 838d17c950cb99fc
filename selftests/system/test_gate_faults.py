"""The faults whose gates CI has no time for."""

import pytest

from selftests.integration import test_gate


@pytest.mark.parametrize(
    ("fault", "metric", "form", "reason"),
    [
        ("small_buffers", "tcp", "unconstrained", "net.ipv4.tcp_rmem: 4096 16384 16384"),
        ("megaflows_off", "connect", "quiet", "megaflows"),
        ("flooding", "latency", "quiet", "ports: 24, was 4"),
    ],
)
def test_a_slowdown_is_red_with_its_reason(suite, fault, metric, form, reason):
    options = (*test_gate.AGAINST, test_gate.GROSS, test_gate.FORWARD, test_gate.IPV4)
    ran = suite.one_bridge(suite.fault(fault), *options, f"--metrics={metric}")
    assert ran.status == 1
    (check,) = (c for c in ran.failed_checks if (c["metric"], c["form"]) == (metric, form))
    assert check["value"] < check["limit"] < 1
    assert any(reason in each for each in check["reasons"])


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("checksums_unfilled", ["--offloads=off", "--datapath=userspace"], "TCP.*bad checksum"),
        ("queue_drops_all", [], "dead traffic.*pfifo qdisc of left eth0 dropped"),
    ],
)
def test_dead_traffic_fails_and_names_the_cause(suite, fault, options, message):
    test_gate.test_dead_traffic_fails_and_names_the_cause(suite, fault, options, message)
