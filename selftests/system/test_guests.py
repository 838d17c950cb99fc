"""Runs in a real guest, on the kernel that FABRICBENCH_TEST_KERNEL names."""

import os
import subprocess

import pytest

from fabricbench.target.images.kernel import find_kernel

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")

pytestmark = pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb")


def test_a_suites_own_driver_works_in_a_guest(suite, example):
    ran = suite.run(example, f"--kernel={KERNEL}", "--profile=smoke")
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output


def test_a_guest_that_panics_is_an_error_with_its_console(suite):
    script = suite.script("echo c > /proc/sysrq-trigger")
    ran = suite.one_bridge(f"--kernel={KERNEL}", f"--tune={script}")
    assert (ran.status, ran.outcomes) == (1, ["error"])
    assert "Kernel panic" in ran.said


def test_tunnels_ovn_and_ipvlan_carry_traffic_on_a_distributions_kernel(suite):
    chosen = "overlay_tunnel or (ovn_network and its_floor) or (cni_network and floor and ipvlan)"
    ran = suite.run("-k", chosen, f"--kernel={KERNEL}", "--profile=smoke")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 10), ran.output


@pytest.mark.parametrize(("delay", "status", "failures"), [("0", 0, 0), ("20ms", 1, 1)])
def test_a_cap_on_the_window_is_red_only_with_delay(suite, delay, status, failures):
    script = suite.script("sysctl -qw net.ipv4.tcp_rmem='4096 131072 1048576'")
    chosen = ("-k", "namespace_link and linux_bridge", "--metrics=tcp", "--directions=forward")
    changed = (f"--tune={script}", "--against=tune=none", "--ip=4", "--explain=never")
    ran = suite.run(*chosen, *changed, f"--kernel={KERNEL}", f"--delay={delay}", "--gate")
    assert (ran.status, len(ran.failed_checks)) == (status, failures), ran.output


def test_extra_ct_actions_are_traced_to_ovs_in_the_kernel(suite):
    actions = ",".join(f"ct(commit,zone={zone})" for zone in range(1, 6))
    flow = f"priority=1,ip,actions={actions},normal"
    script = suite.script(f"[ $FABRICBENCH_ROLE != switch ] || ovs-ofctl add-flow br1 '{flow}'")
    chosen = ("--metrics=udp", "--directions=forward", "--ip=4", f"--kernel={KERNEL}")
    ran = suite.one_bridge(*chosen, f"--tune={script}", "--against=tune=none")
    assert "of the slowdown is in OVS's connection tracking" in str(ran.results["diagnoses"])


def test_the_ovs_chain_passes_its_gate_on_a_kernel_without_9p(suite):
    root = suite.folder / "like RHEL's"
    subprocess.check_call(["dpkg-deb", "--extract", KERNEL, root])
    for module in list(root.rglob("9p*.ko*")):
        module.unlink()
    assert find_kernel(str(root)).file_sharing == ("virtiofs",)
    ran = suite.run("-k", "ovs_chain", "--bridges=1,2", f"--kernel={root}", "--gate", timeout=1500)
    assert set(ran.outcomes) == {"passed"}, ran.output
