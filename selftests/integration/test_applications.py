"""The workloads of applications read faults of a known size correctly."""

import json
import resource
import sys

import pytest
from traffic import one_reading

from fabricbench.model.workloads import Load
from selftests.common_options import VETH_ONLY
from topologies.namespace_link import linux_bridge, ovs_veth, veth

DELIVERY_DATAGRAMS = "udp length 1008"


def filter_at_the_receiver(fabric, rules):
    chain = f"chain c {{ type filter hook input priority 0; {rules}; }}"
    fabric.run("right", "nft", f"table inet t {{ {chain}; }}")


def single_core_reading(fabric, workload):
    return one_reading(fabric, Load(workload, "quiet"))


@pytest.mark.parametrize(
    ("workload", "rule", "faults_in_10_000"),
    [
        ("udp_delivery", f"{DELIVERY_DATAGRAMS} numgen inc mod 16 == 0 drop", {"udp_loss": 625}),
        (
            "udp_delivery",
            f"{DELIVERY_DATAGRAMS} numgen inc mod 16 == 0 @th,800,8 set 0",
            {"udp_corruption": 625},
        ),
        ("udp_delivery", f"{DELIVERY_DATAGRAMS} udp sport set 9", {"udp_ports_changed": 10_000}),
        ("udp_marked", "ip dscp ef drop", {"udp_marked_faults": 1250}),
        ("udp_marked", "ip ecn ect0 ip ecn set not-ect", {"udp_marks_changed": 2500}),
        ("udp_marked", "ip ecn ect0 ip ecn set ce", {}),
        (
            "udp_multicast",
            "pkttype multicast numgen inc mod 4 == 0 drop",
            {"udp_multicast_faults": 2500},
        ),
        (
            "udp_broadcast",
            "pkttype broadcast numgen inc mod 8 == 0 drop",
            {"udp_broadcast_faults": 1250},
        ),
    ],
)
def test_each_fault_of_delivery_has_its_own_figure(workbench, workload, rule, faults_in_10_000):
    fabric = workbench.fabric(veth())
    filter_at_the_receiver(fabric, rule)
    values = single_core_reading(fabric, workload).values
    faults = {metric: value for metric, value in values.items() if value and metric != workload}
    assert faults == faults_in_10_000


def test_tcp_many_holds_as_many_connections_as_a_firewall_allows(workbench):
    fabric = workbench.fabric(veth())
    filter_at_the_receiver(
        fabric, "tcp flags syn numgen inc mod 100000 >= 600 reject with tcp reset"
    )
    reading = single_core_reading(fabric, "tcp_many")
    held = reading.counts["connections_held"]
    assert 590 < held < 600  # the traffic check has made a few
    assert reading.values["tcp_many_lost"] == pytest.approx(1e4 * (1 - held / 3000))


@pytest.mark.parametrize("topology", [linux_bridge, ovs_veth])
def test_each_first_packet_needs_arp_and_an_upcall_again(workbench, topology):
    fabric = workbench.fabric(topology())
    receiver = fabric.topology.addressed_port("right").address.removesuffix("/24")
    fabric.run("left", "ping", "-c1", "-w10", receiver)  # which fills the caches
    counter = "chain c { type filter hook input priority 0; arp operation request counter; }"
    fabric.run("right", "nft", f"table arp t {{ {counter}; }}")
    build = workbench.sampler.next_build(fabric.side)

    reading = single_core_reading(fabric, "first_packet")

    ruleset = json.loads(build.run("right", "nft", "-j", "list", "ruleset"))["nftables"]
    arp_requests = ruleset[-1]["rule"]["expr"][-1]["counter"]["packets"]
    assert reading.carried["connection"] == 2
    assert arp_requests >= 2
    if "upcalls" in reading.counts:  # a Linux bridge has none
        assert reading.counts["upcalls"] >= 8  # for ARP and TCP, each way and each time


@pytest.mark.apart
def test_dport_moves_every_probe_and_a_low_open_file_limit_holds_fewer_connections(suite):
    def lower_the_open_file_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 516))

    chain = "type filter hook input priority 0; policy drop; ct state established accept"
    only_ssh = suite.script(f"nft 'table inet t {{ chain c {{ {chain}; th dport 22 accept; }}; }}'")
    traffic = ("--metrics=tcp_many,udp_delivery,tcp_transfers", "--ip=4", "--dport=22")
    sides = (f"--tune={only_ssh}", "--against=self", "--tolerance=99%")
    ran = suite.run(*VETH_ONLY, *sides, *traffic, preexec_fn=lower_the_open_file_limit)
    assert ran.status == 0, ran.output
    assert "500 connections at once" in str(ran.results["coverage"])


@pytest.mark.apart
def test_a_port_that_is_taken_is_named(suite):
    listen = (
        "import os, socket, time; s = socket.create_server(('', 443)); os.fork() or time.sleep(60)"
    )
    server = suite.script(f'{sys.executable} -c "{listen}" >/dev/null 2>&1')
    ran = suite.run(*VETH_ONLY, f"--tune={server}", "--dport=22,443", "--profile=smoke")
    assert ran.status == 1, ran.output
    assert "--dport: port 443 is taken in right" in ran.said, ran.output
