"""The gate goes red for real faults, and says why."""

import re
from pathlib import Path

import pytest

from selftests.common_options import ONE_WAY

AGAINST_UNTUNED = ("--against", "tune=none", "--gate")
# This is far more than the noise, and far less than these faults cost.
WIDE_TOLERANCE = "--tolerance=10%"
QUICK_PASS = (*ONE_WAY, "--metrics=udp", "--tolerance=90%")


def test_smaller_gso_is_red_with_its_reason_and_slows_a_single_core_flow_too(suite):
    ran = suite.one_bridge(
        suite.fault("smaller_gso"), *AGAINST_UNTUNED, WIDE_TOLERANCE, *ONE_WAY, "--metrics=tcp"
    )
    assert ran.status == 1
    (single_core,) = (check for check in ran.results["checks"] if check["form"] == "quiet")
    assert single_core["value"] < 1
    reason = "gso_max_size: 49152, was 65536"
    assert reason in ran.said
    assert any(reason in line for line in ran.failed_checks[0]["reasons"])


def test_an_improvement_passes_and_is_reported(suite):
    old_side = suite.fault("checksum_offload_off").removeprefix("--")
    ran = suite.one_bridge("--against", old_side, "--gate", *ONE_WAY, "--metrics=tcp")
    assert ran.status == 0
    assert re.search(r"one-bridge tcp \d+% faster .* improved", ran.said)


def test_dead_traffic_fails_and_names_the_cause(suite):
    ran = suite.one_bridge(
        suite.fault("small_mtu"), "--against=tune=none", "--metrics=tcp", *ONE_WAY
    )
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert "full MTU, 1500 bytes, vanish; host to-right has an MTU of 1000" in ran.said


def test_traffic_that_is_dead_on_both_sides_is_no_ratio_of_zeros(suite):
    rule = "table ip t { chain c { type filter hook input priority 0; udp dport > 0 drop; }; }"
    script = suite.script(f"nft '{rule}'")
    ran = suite.one_bridge(f"--tune={script}", "--against=self", "--metrics=udp", *ONE_WAY)
    assert (ran.status, ran.results["checks"]) == (1, [])
    assert "udp does not get through" in ran.said


@pytest.mark.parametrize(
    ("options", "status", "outcome"), [([], 0, "inconclusive"), (["--gate"], 1, "failed")]
)
def test_an_inconclusive_verdict_is_red_only_under_the_gate(suite, options, status, outcome):
    test = suite.folder / "test_own.py"
    test.write_text(
        "from fabricbench.errors import Inconclusive\n"
        "def test_close_call(bench):\n"
        "    raise Inconclusive('too close')\n"
    )
    ran = suite.run(test, *options)
    assert (ran.status, ran.outcomes) == (status, [outcome])
    assert "INCONCLUSIVE: too close" in ran.said


def test_a_script_that_did_nothing_is_pointed_out_with_what_it_wrote_to_stderr(suite):
    script = suite.script("echo chatter; echo tuning >&2; printf '\\033[2J' >&2")
    ran = suite.one_bridge(f"--tune={script}", *AGAINST_UNTUNED, *QUICK_PASS)
    assert ran.status == 0, ran.output
    for text in (ran.said, (ran.folder / "summary.md").read_text()):
        assert text.count("tune script (new) wrote to stderr: tuning") == 1
        assert "The change may have done nothing: on one-bridge" in text
        assert "chatter" not in text
        assert "\x1b" not in text


def test_a_pass_lists_what_differs_and_a_smaller_route_mtu_is_not_dead_traffic(suite):
    route = "ip route change 10.77.0.0/24 dev eth0 mtu 1400"
    script = suite.script(
        f"[ $FABRICBENCH_ROLE = switch ] || {{ {route}; sysctl -qw net.ipv4.tcp_sack=0; }}"
    )
    ran = suite.one_bridge(f"--tune={script}", *AGAINST_UNTUNED, *QUICK_PASS)
    assert ran.status == 0, ran.output
    assert "New differs from old on one-bridge in" in ran.said
    notes = " ".join(ran.results["notes"])
    assert re.search(r"routes added: 10.77.0.0/24 dev eth0 .*mtu 1400", notes)
    assert "sysctl net.ipv4.tcp_sack: 0, was 1 (in left, right)" in notes
    assert "do not differ" not in ran.said
    assert "stderr" not in ran.said


def test_a_tune_script_runs_once_in_each_namespace_with_its_variables(suite):
    log = suite.folder / "calls"
    facts = "$FABRICBENCH_NODE $FABRICBENCH_ROLE $FABRICBENCH_INTERFACE $(ovs-vsctl list-br)"
    devices = "$(ls /sys/class/net | grep -x -e eth0 -e to-left)"
    script = suite.script(f"echo {facts} {devices} >> '{log}'")
    assert suite.one_bridge(f"--tune={script}", "--profile=smoke").status == 0
    assert log.read_text().splitlines() == [
        "host switch br1 to-left",
        "left endpoint eth0 br1 eth0",
        "right endpoint eth0 br1 eth0",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo '<b>no luck</b>'; exit 3", "exited with status 3.*<b>no luck</b>"),
        ("sysctl -w net.ipv4.tcp_rmem=big; true", "did not take effect.*tcp_rmem"),
        ("echo thinking; sleep 600", "did not finish within 2 s.*thinking"),
    ],
)
def test_a_tune_script_that_fails_or_hangs_is_an_error_with_its_output(suite, body, message):
    ran = suite.one_bridge(f"--tune={suite.script(body)}", "--tune-timeout=2")
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert re.search(message, ran.said)
    assert "<b>" not in (ran.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("key", "command"),
    [
        ("vm/swappiness", "sysctl -w vm.swappiness={}"),
        ("vm/swappiness", "echo {} > /proc/sys/vm/swappiness; true"),
        ("net/core/netdev_max_backlog", "sysctl -w net.core.netdev_max_backlog={}; true"),
        ("net/core/rmem_max", "sysctl -w net.core.rmem_max={} >/dev/null 2>&1; true"),
    ],
)
def test_a_machine_wide_sysctl_is_refused(suite, key, command):
    setting = Path("/proc/sys", key)
    before = setting.read_text()
    script = suite.script(command.format(int(before) + 1))
    ran = suite.one_bridge(f"--tune={script}", *AGAINST_UNTUNED)
    assert setting.read_text() == before
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert "refused a machine-wide setting" in ran.said
