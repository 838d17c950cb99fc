"""The whole gate and a soak, with real packets. selftests/system has a fault for each workload."""

import json
import re
import signal
import subprocess
import time
from statistics import geometric_mean

import pytest

from fabricbench.registry.catalog import METRICS
from selftests.common_options import ONE_WAY, VETH_ONLY

SOAK = (*VETH_ONLY, "--metrics=udp,latency", *ONE_WAY)
LOAD_FIELDS = ("metric", "form", "direction", "ip", "stage")


def mean_of_samples(results, check, site):
    """Return the geometric mean of one side's samples in the repeats that a check was judged on."""
    (measurement,) = (
        measurement
        for measurement in results["measurements"]
        if measurement["site"] == site
        and all(measurement[field] == check[field] for field in LOAD_FIELDS)
    )
    return geometric_mean(measurement["samples"][: check["instances"]])


def test_every_workload_is_judged_fails_if_it_dies_or_is_listed_as_not_covered(suite):
    def dropping(*matches):
        rules = "".join(f"{match} drop; " for match in matches)
        chain = f"chain c {{ type filter hook input priority 0; {rules}}}"
        banned = "set banned { type ipv4_addr; flags dynamic; }"
        return suite.script(f"nft 'table inet t {{ {banned}; {chain}; }}'")

    # One large datagram ends all traffic in that repeat, which must not hide the later workloads.
    ban_after_fragments = "ip saddr @banned drop; udp length 10008 add @banned { ip saddr }"
    udp_over_ipv6 = "meta nfproto ipv6 meta l4proto udp"
    new = dropping(ban_after_fragments, udp_over_ipv6)
    old = dropping(ban_after_fragments)
    changes = (f"--tune={new}", f"--against=tune={old}")
    ran = suite.run(
        *VETH_ONLY, *changes, "--tolerance=99%", "--directions=reverse", "--explain=never"
    )
    assert (ran.status, ran.outcomes) == (1, ["failed"]), ran.output
    assert {(check["metric"], check["ip"], check["is_dead"]) for check in ran.failed_checks} == {
        (name, 6, True)
        for name in ("udp", "udp_fragments", "udp_multicast", "udp_multicast_faults")
    }
    page = (ran.folder / "report.html").read_text()
    assert "since the old side does not carry it: udp_fragments, reverse" in page
    not_reached = re.search(r"since a check had failed by then: (.*?)\.", page)[1]
    assert not_reached.replace(", reverse", "").split("; ") == [
        *("occasional_packet", "tcp_many", "tcp_sustained", "connect_sustained"),
        *("idle_tcp", "idle_udp", "idle_multicast"),
    ]
    assert {check["metric"] for check in ran.results["checks"]} >= {
        *("tcp", "tcp_streams", "udp", "udp_flows", "udp_mtu", "udp_gso"),
        *("latency", "latency_p99", "latency_loaded", "connect", "connect_exchange"),
        *("heartbeat", "idle_cpu", "idle_memory", "idle_packets"),
        *("tcp_transfers", "tcp_reconnect", "tcp_small_writes", "tcp_sendfile", "tcp_duplex"),
        *("tcp_split_request", "first_packet", "udp_delivery", "udp_sizes", "udp_new_flows"),
        *("udp_multicast", "udp_broadcast", "udp_marked"),
    }
    # That tolerance would pass anything, so each ratio of rates is worked out from the samples.
    results = ran.results
    for check in results["checks"]:
        is_rate = METRICS[check["metric"]].higher_is_better
        if is_rate and not (check["is_dead"] or check["pooled"]):
            new_rate = mean_of_samples(results, check, "subject")
            old_rate = mean_of_samples(results, check, "reference")
            assert check["value"] == pytest.approx(new_rate / old_rate)


def test_harm_that_no_short_flow_meets_is_red(suite):
    chosen = ("--metrics=connect_sustained", "--directions=forward", "--explain=never")
    ran = suite.run(*VETH_ONLY, suite.fault("narrow_port_range"), "--against=tune=none", *chosen)
    failed = {check["metric"] for check in ran.failed_checks}
    assert failed == {"connect_sustained", "connect_faults"}, ran.output


def test_sustained_traffic_is_followed_by_the_short_workloads_again(suite):
    chosen = ("--metrics=udp,tcp_sustained,connect_sustained", "--directions=reverse", "--ip=4")
    ran = suite.run(*VETH_ONLY, "--against=self", "--gate", "--tolerance=99%", "-v", *chosen)
    assert ran.status == 0, ran.output
    assert "10,000 connections reverse" in ran.said, ran.output
    assert [check["metric"] for check in ran.results["checks"] if check["stage"] == "aged"] == [
        "udp"
    ]


def test_a_stall_is_red_and_drawn_on_a_timeline(suite):
    script = suite.fault("periodic_stall")
    ran = suite.one_bridge(script, "--against=tune=none", "--metrics=heartbeat", "--explain=never")
    assert ran.status == 1, ran.output
    (new_side,) = (flow for flow in ran.results["measurements"] if flow["site"] == "subject")
    outages = [length for timeline in new_side["timelines"] for _, length in timeline["outages"]]
    assert max(outages) >= 0.05  # the script's stalls last 60 ms
    assert 'class="outage"' in (ran.folder / "report.html").read_text()


@pytest.mark.apart
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_soak_keeps_what_it_measured(suite, signal_number):
    stored = suite.folder / "soak/results.json"
    command = suite.command("run", *SOAK, "--against=self", "--tolerance=99%", "--soak=2 min")
    with subprocess.Popen([*command, f"--results={stored.parent}"], cwd=suite.folder) as run:
        while run.poll() is None and not (stored.exists() and "daemons" in stored.read_text()):
            time.sleep(0.1)
        run.send_signal(signal_number)
    (soak,) = json.loads(stored.read_text())["soaks"]
    assert run.returncode != 0
    assert soak["planned_seconds"] == 120
    assert all(len(series["values"]) >= len(soak["seconds"]) > 0 for series in soak["series"])
    suite.call("report", stored, "--output=again.html")
    assert "Soak of veth" in (suite.folder / "again.html").read_text()
