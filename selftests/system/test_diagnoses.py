"""The true cause of every fault is in the first three lines of its diagnosis."""

import os
import re
import sys
from pathlib import Path

import pytest

from selftests.common_options import VETH_ONLY
from selftests.integration.test_explaining import UDP, dropping_one_in, why_there_is_no_profile

ONE_BRIDGE = ("-k", "ovs_chain", "--bridges=1")
WITHOUT_TSO = (*ONE_BRIDGE, "--offloads=off", "--datapath=userspace")
HYBRID_PORT = ("-k", "vm_wiring and hybrid_veth", "--endpoints=namespace")
# Each fault has the workload that it harms, and a regular expression that names its cause.
CAUSES = {
    "bridge_loop": ("idle_cpu", "loop-[ab]"),
    "burst_credits": ("tcp_sustained", "tbf .*rate 500Mbit"),
    "checksum_offload_off": ("tcp", "tx-checksumming: off"),
    "checksums_unfilled": ("tcp", "tx-checksumming: on"),
    "flooding": ("udp", "actions=FLOOD"),
    "fragments_dropped": ("udp_fragments", "handling of fragments: drop"),
    "full_table": ("connect_sustained", r"set seen.*\[full\]|reject with tcp reset \[.*dropped"),
    "idle_rules": ("udp", "nft_do_chain"),
    "ipv6_dropped": ("latency", r"ipv6 actions=drop \[.*dropped"),
    "ipv6_slow_path": ("udp", "ip6 saddr 2001:db8"),
    "large_datagrams_dropped": ("udp_mtu", "udp length > 512 drop"),
    "lost_syns": ("connect_sustained", "numgen random mod 200"),
    "many_nat_rules": ("connect", "firewall rules: 10001"),
    "megaflows_off": ("connect", "megaflows"),
    "memory_hog": ("idle_cpu", "dd if=/dev/zero"),
    "narrow_port_range": ("connect_sustained", "ip_local_port_range: 50000 51999"),
    "one_way_slow": ("tcp", r"tx-checksumming: off.*\(in right\)"),
    "periodic_stall": ("heartbeat", "periodic_stall"),
    "polling_helper": ("idle_cpu", "polling_helper"),
    "queue_drops_all": ("tcp", "pfifo .*limit 0p"),
    "random_loss": ("tcp", "numgen random mod 100"),
    "sack_off": ("tcp", "tcp_sack: 0"),
    "short_backlog": ("connect_sustained", "somaxconn: 0"),
    "small_buffers": ("tcp", "tcp_[rw]mem: 4096 16384 16384"),
    "small_flow_table": ("udp_flows", r"set flows.*\[full\]|meta l4proto udp drop"),
    "small_mtu": ("tcp", "to-right mtu: 1000"),
    "smaller_gso": ("tcp", "gso_max_size: 49152"),
    "throttled_veth": ("tcp", "tbf .*rate 10Mbit"),
    "tracked_many_times": ("udp", "OVS's connection tracking"),
}
# The faults that harm an application's traffic also have the metrics that must turn red.
OF_APPLICATIONS = {
    "bare_acks_lost": ("tcp_split_request", {"tcp_split_request"}, "@waiting"),
    "broadcast_dropped": ("udp_broadcast", {"udp_broadcast"}, "ff:ff:ff:ff:ff:ff actions=drop"),
    "connection_cap": ("tcp_many", {"tcp_many_lost"}, "ct count over 1000"),
    "corrupted_datagrams": ("udp_delivery", {"udp_corruption"}, "numgen inc mod 300"),
    "ecn_cleared": ("udp_marked", {"udp_marks_changed"}, "ecn"),
    "first_datagram_lost": ("udp_new_flows", {"udp_new_flows_lost"}, "@seen"),
    "forgetful_firewall": ("idle_tcp,idle_udp", {"idle_tcp", "idle_udp"}, "ct state"),
    "half_duplex": ("tcp_duplex", {"tcp_duplex"}, "@talking"),
    "ipv6_fragments_dropped": ("udp_fragments", {"udp_fragments"}, "exthdr frag exists"),
    "membership_expires": ("idle_multicast", {"idle_multicast"}, "@joined"),
    "mirrored_twice": ("udp_delivery", {"udp_duplicates"}, "dup to"),
    "multicast_policed": ("udp_multicast", {"udp_multicast_faults"}, "239.0.0.0/8 limit"),
    "no_scatter_gather": ("tcp_sendfile", {"tcp_sendfile"}, "scatter-gather: off|segmentation"),
    "one_size_dropped": ("udp_sizes", {"udp_sizes_lost"}, "length 1496"),
    "reordering_queue": ("udp_delivery", {"udp_reordering"}, "htb|priority set"),
    "short_lived_flows": ("occasional_packet", {"occasional_upcalls"}, "max-idle: 500"),
    "slow_neighbours": ("first_packet", {"first_packet"}, "nd-neighbor-solicit"),
    "small_first_window": ("tcp_transfers", {"tcp_transfers"}, "initcwnd 1"),
    "small_packets_held": ("tcp_small_writes", {"tcp_small_writes"}, "htb|priority set"),
    "starved_class": ("udp_marked", {"udp_marked_faults"}, "dscp ef limit"),
    "used_ports_refused": ("tcp_reconnect", {"tcp_reconnect"}, "@used"),
}
CAUSES |= {fault: (workload, cause) for fault, (workload, _, cause) in OF_APPLICATIONS.items()}
# These faults need another fabric than one bridge, or another direction than forward.
FABRICS = {"checksums_unfilled": WITHOUT_TSO, "throttled_veth": HYBRID_PORT}
DIRECTIONS = {"one_way_slow": "reverse"}


def test_no_fault_is_left_out():
    scripts = Path(__file__).parents[1].glob("faults/*")
    assert {script.stem for script in scripts} == CAUSES.keys()


@pytest.mark.parametrize("fault", CAUSES)
def test_the_cause_is_in_the_first_three_lines(suite, fault):
    workload, cause = CAUSES[fault]
    direction = DIRECTIONS.get(fault, "forward")
    fabric = FABRICS.get(fault, ONE_BRIDGE)
    traffic = (f"--metrics={workload}", f"--directions={direction}")
    ran = suite.run(*fabric, *traffic, suite.fault(fault), "--against=tune=none")
    assert ran.status == 1, ran.output
    if fault in OF_APPLICATIONS:
        _, must_be_red, _ = OF_APPLICATIONS[fault]
        assert {check["metric"] for check in ran.failed_checks} >= must_be_red
    diagnosis = ran.results["diagnoses"][0]
    first_lines = [diagnosis["inferred"], *diagnosis["observed"][:2]]
    assert re.search(cause, "\n".join(first_lines)), ran.output


@pytest.mark.parametrize(
    "fabric",
    [("-k", "namespace_link and linux_bridge"), ("-k", "docker_network and nat"), HYBRID_PORT],
    ids=["namespace_link", "docker_network", "vm_wiring"],
)
def test_identical_sides_differ_in_no_setting(suite, fabric):
    options = ("--directions=forward", "--ip=4", "--metrics=udp", "--tolerance=99%")
    ran = suite.run(*fabric, "--against=self", *options, "--explain=always")
    assert ran.results["diagnoses"], ran.output
    for diagnosis in ran.results["diagnoses"]:
        assert diagnosis["settings"] == []


def test_drops_are_counted_by_their_reason_for_each_unit_of_traffic(suite):
    tune = f"--tune={dropping_one_in(suite, 21)}"
    ran = suite.run(*VETH_ONLY, tune, *UDP, "--tolerance=99%", "--explain=always")
    counters = "\n".join(ran.results["diagnoses"][0]["counters"])
    drops = re.search(r"drops per 1,000 packets: NETFILTER_DROP in \w+ ([\d.]+), was 0", counters)
    assert float(drops[1]) == pytest.approx(1000 / 20, rel=0.25), counters


def test_without_root_the_verdict_and_the_settings_stand(suite):
    plain_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    assert "needs root" in why_there_is_no_profile(suite, plain_user)


def test_a_program_of_both_sides_that_holds_more_memory_is_named(suite):
    def holding(megabytes):
        """Return a tune script that starts a program with the same command line at any size."""
        program = 'import os, time; held = b"x" * int(os.environ["MB"]) * 10**6'
        program += "; os.fork() or time.sleep(600)"
        holder = f"MB={megabytes} {suite.folder}/holder -Sc '{program}'"
        return suite.script(f"[ $FABRICBENCH_NODE = left ] || exit 0; {holder}")

    (suite.folder / "holder").symlink_to(os.path.realpath(sys.executable))
    sides = (f"--tune={holding(60)}", f"--against=tune={holding(10)}")
    ran = suite.run(*VETH_ONLY, *sides, "--metrics=idle_cpu")
    (diagnosis,) = ran.results["diagnoses"]
    assert [check["metric"] for check in ran.failed_checks] == ["idle_memory"]
    assert diagnosis["inferred"] == "the likely cause is in the memory of holder", ran.output
    held = re.fullmatch(r"holder holds (\S+) MB, was (\S+)", diagnosis["observed"][0])
    assert float(held[1]) - float(held[2]) == pytest.approx(50, abs=3)
