"""--between: containers, a lost connection, and how often a baseline raises a false alarm."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from fabricbench.host.cgroups import Janitor
from fabricbench.host.programs import require
from selftests.integration.lab import FIRST_PATH, NAMESPACES, comes_true, standing_lab
from selftests.integration.traffic import TCP_PAYLOAD_SHARE


@pytest.fixture
def lab(tmp_path):
    with standing_lab(tmp_path) as lab:
        lab.cap(1, 2000)
        yield lab


def test_a_cap_is_read_between_a_container_with_a_shell_and_one_without(suite):
    machine = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", suite.command()[0]]
    machine += [Path(__file__).parents[1] / "integration/container_ends.py", require("dockerd")]
    with closing(Janitor()) as janitor:
        ran = suite.run(
            "--between=docker://boxed,docker://c1",
            "--metrics=tcp,udp",
            before=machine,
            env=os.environ | {"USERS_CGROUP": janitor.cgroup},
        )
    assert ran.status == 0, ran.output
    (capped,) = (
        check
        for check in ran.results["checks"]
        if check["metric"] == "tcp" and check["direction"] == "forward"
    )
    assert capped["value"] == pytest.approx(0.2 * TCP_PAYLOAD_SHARE, rel=0.05)


def test_nothing_stays_at_the_ends_after_a_lost_connection(suite, lab):
    lab.kill_a_run(suite, before_the_kill="ip link set to1 down; ip link set to2 down")
    assert lab.generators()
    assert comes_true(lambda: not lab.generators())


def test_runs_in_a_row_never_crowd_one_port_with_connections_in_time_wait(suite, lab):
    chosen = (f"--addresses={FIRST_PATH}", "--metrics=connect_sustained", "--directions=forward")
    for _ in range(2):
        assert suite.run(NAMESPACES, *chosen, before=lab.enter).status == 0
    waiting = lab.sh("ip netns exec lab1 ss -Htn state time-wait").splitlines()
    by_destination = Counter(line.split()[-1] for line in waiting)
    assert 5_000 < max(by_destination.values()) < 12_000


def test_at_most_one_of_20_unchanged_runs_fails_against_three_baselines(suite, lab):
    path = (NAMESPACES, f"--addresses={FIRST_PATH}")
    baselines = [f"--baseline={suite.run(*path, before=lab.enter).folder}" for _ in range(3)]
    runs = [suite.run(*path, *baselines, before=lab.enter) for _ in range(20)]
    print(Counter(ran.status for ran in runs))
    without_alarm = [ran for ran in runs if ran.results["checks"] and not ran.failed_checks]
    assert len(without_alarm) >= 19


def test_max_rate_bounds_every_kind_of_traffic_and_says_what_it_hides(suite, lab):
    # This rule counts the packets that go beyond a rate just above --max-rate.
    police = "iifname data1 limit rate over 1300 kbytes/second burst 60 kbytes counter"
    metrics = "--metrics=tcp_streams,udp,udp_mtu,latency,connect,latency_loaded"
    with lab.firewall("lab2", police):
        options = (
            f"--addresses={FIRST_PATH}",
            "--max-rate=10 Mbit/s",
            metrics,
            "--directions=forward",
        )
        ran = suite.run(NAMESPACES, *options, before=lab.enter)
        assert "counter packets 0 " in lab.sh("ip netns exec lab2 nft list ruleset")
    assert ran.status == 0, ran.output
    assert "--max-rate held back existing" in (ran.folder / "report.html").read_text()


def test_a_workload_with_no_floor_must_still_get_through(suite, lab):
    options = (NAMESPACES, f"--addresses={FIRST_PATH}", "--metrics=udp_mtu", "--directions=forward")
    carried = suite.run(*options, before=lab.enter)
    with lab.firewall("lab2", "udp length > 512 drop"):
        dropped = suite.run(*options, before=lab.enter)
    assert (carried.status, dropped.status) == (0, 1), carried.output + dropped.output
    assert "A pass there means only that the traffic got through" in carried.said
