"""The faults whose gates CI has no time for."""

import re

import pytest

from selftests.common_options import ONE_WAY
from selftests.integration.test_gate import AGAINST_UNTUNED, WIDE_TOLERANCE


@pytest.mark.parametrize(
    ("fault", "metric", "form", "reason"),
    [
        ("small_buffers", "tcp", "unconstrained", "net.ipv4.tcp_rmem: 4096 16384 16384"),
        ("megaflows_off", "connect", "quiet", "megaflows"),
        ("flooding", "latency", "quiet", "ports: 24, was 4"),
    ],
)
def test_a_slowdown_is_red_with_its_reason(suite, fault, metric, form, reason):
    options = (*AGAINST_UNTUNED, WIDE_TOLERANCE, *ONE_WAY, f"--metrics={metric}")
    ran = suite.one_bridge(suite.fault(fault), *options)
    assert ran.status == 1
    of_metric = [check for check in ran.failed_checks if check["metric"] == metric]
    (check,) = (check for check in of_metric if check["form"] == form)
    assert check["value"] < check["limit"] < 1
    assert any(reason in line for line in check["reasons"])


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("checksums_unfilled", ["--offloads=off", "--datapath=userspace"], "TCP.*bad checksum"),
        ("queue_drops_all", [], "dead traffic.*pfifo qdisc of left eth0 dropped"),
    ],
)
def test_dead_traffic_fails_and_names_the_cause(suite, fault, options, message):
    ran = suite.one_bridge(suite.fault(fault), *options, "--against=tune=none")
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert re.search(message, ran.said)


def test_a_fault_in_one_direction_fails_that_direction(suite):
    options = ("--tolerance=40%", "--ip=4", "--metrics=tcp", "--explain=never")
    ran = suite.one_bridge(suite.fault("one_way_slow"), *AGAINST_UNTUNED, *options)
    assert {check["direction"] for check in ran.failed_checks} == {"reverse"}
