"""--between, over real sshds and between namespaces. selftests/system has Docker's ends."""

from pathlib import Path

import pytest
from lab import FIRST_PATH, NAMESPACES, SECOND_PATH, comes_true, standing_lab
from traffic import TCP_PAYLOAD_SHARE

pytestmark = [
    pytest.mark.apart,
    pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="it needs openssh-server"),
]
ADDRESSES = f"--addresses={FIRST_PATH}"
FORWARD_TCP = ("--metrics=tcp", "--directions=forward")
SETTINGS = "sysctl -a 2>&- | grep '^net.' | grep -v conntrack_count; ip -d address; tc qdisc"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with standing_lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.cap(1, 100)
        lab.cap(2, 50)
        yield lab


def measured(ran, metric):
    """Return a run's first stored measurement of a metric."""
    measurements = ran.results["measurements"]
    return next(measurement for measurement in measurements if measurement["metric"] == metric)


def kinds_of_failed_checks(ran):
    return {check["kind"] for check in ran.failed_checks}


def test_over_ssh_a_cap_is_read_and_the_ends_are_left_as_they_were(suite, lab):
    state = (
        f'ip netns exec lab2 sh -c "{SETTINGS}"; ls -A /tmp /dev/shm | grep -F .fabricbench- || :'
    )
    before = lab.sh(state)
    ran = suite.run(lab.over_ssh, ADDRESSES, *FORWARD_TCP, "--gate", before=lab.enter)
    assert ran.status == 0, ran.output
    # A busy machine spoils some repeats, and a wrong method all of them.
    assert pytest.approx(0.1 * TCP_PAYLOAD_SHARE, rel=0.05) in measured(ran, "tcp")["samples"]
    assert ran.results["environment"]["subject"]["between"] == "ssh://lab-a and ssh://lab-b"
    assert comes_true(lambda: not lab.generators())
    assert lab.sh(state) == before


def test_a_slower_path_fails_against_the_other_and_against_its_own_baseline(suite, lab):
    slow = f"--addresses={SECOND_PATH}"
    against_fast = f"--against=addresses={FIRST_PATH}"
    paired = suite.run(NAMESPACES, slow, against_fast, *FORWARD_TCP, before=lab.enter)
    stored = suite.run(NAMESPACES, slow, *FORWARD_TCP, before=lab.enter)
    lab.cap(2, 20)
    later = suite.run(
        NAMESPACES, slow, f"--baseline={stored.folder}", *FORWARD_TCP, before=lab.enter
    )
    assert kinds_of_failed_checks(paired) == {"against"}, paired.output
    assert kinds_of_failed_checks(later) == {"baseline"}, later.output
    # The first failure ends a gate, so either IP version may still lack a verdict.
    assert {check["ip"] for check in paired.results["checks"] if check["value"] < 0.8} == {4, 6}
    other_ends = suite.run(lab.over_ssh, slow, f"--baseline={stored.folder}", before=lab.enter)
    assert other_ends.status == 4
    assert "not comparable: its between is" in other_ends.said


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_one_firewalled_port_is_an_error_that_names_the_end(suite, lab, protocol):
    with lab.firewall("lab2", f"{protocol} dport 5209 drop"):
        ran = suite.run(
            NAMESPACES, ADDRESSES, "--metrics=udp", "--directions=forward", before=lab.enter
        )
    assert ran.status == 1
    assert f"netns://lab2 does not answer netns://lab1 on {protocol.upper()} port 5209" in ran.said


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ("ssh://10.99.2.2:1?ssh_config={config}", "ssh://10.99.2.2:1 cannot be used: ssh: connect"),
        ("ssh://nobody@lab-b?ssh_config={config}", "ssh://lab-b cannot be used: "),
        ("netns://lab3", "netns://lab3 cannot be used: `ip netns` has no such namespace"),
        ("netns://lab2", "10.98.2.2 (data2)"),
        ("ssh://lab-a?ssh_config={config}", "the ends need addresses of their own"),
    ],
)
def test_an_unusable_end_is_an_error_that_names_it(suite, lab, second, complaint):
    second = second.format(config=lab.folder / "ssh_config")
    ran = suite.run(f"--between=netns://lab1,{second}", "--profile=smoke", before=lab.enter)
    assert set(ran.outcomes) == {"error"}, ran.output
    assert complaint in ran.said


def test_an_end_of_another_architecture_is_refused(suite, lab):
    uname = suite.script("echo Linux riscv64")
    lab.sh(f"mount --bind '{uname}' /usr/bin/uname")
    try:
        ran = suite.run(lab.over_ssh, ADDRESSES, "--profile=smoke", before=lab.enter)
    finally:
        lab.sh("umount /usr/bin/uname")
    assert "ssh://lab-a cannot be used: it is Linux riscv64" in ran.said


def test_nothing_stays_at_the_ends_after_kill_9(suite, lab):
    lab.kill_a_run(suite)
    assert comes_true(lambda: not lab.generators())
