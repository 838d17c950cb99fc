"""What applications send, against faults whose size is known. selftests/faults has the gates."""

import json
import resource
import sys

import pytest
from traffic import one_reading

from fabricbench.model.workloads import Load
from topologies.namespace_link import linux_bridge, ovs_veth, veth

VETH = ("-k", "namespace_link and veth-streams and not ovs")
OURS = "udp length 1008"


def filtering(fabric, rules, hook="input"):
    chain = f"chain c {{ type filter hook {hook} priority 0; {rules}; }}"
    fabric.run("right", "nft", f"table inet t {{ {chain}; }}")


def quiet_reading(fabric, workload):
    return one_reading(fabric, Load(workload, "quiet"))


@pytest.mark.parametrize(
    ("workload", "rule", "shares"),
    [
        ("udp_delivery", f"{OURS} numgen inc mod 16 == 0 drop", {"udp_loss": 625}),
        ("udp_delivery", f"{OURS} numgen inc mod 16 == 0 @th,800,8 set 0", {"udp_corruption": 625}),
        ("udp_delivery", f"{OURS} udp sport set 9", {"udp_ports_changed": 10_000}),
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
def test_each_fault_of_delivery_has_its_own_figure(workbench, workload, rule, shares):
    fabric = workbench.fabric(veth())
    filtering(fabric, rule)
    values = quiet_reading(fabric, workload).values
    assert {name: k for name, k in values.items() if k and name != workload} == shares


def test_a_cap_on_connections_is_what_is_held(workbench):
    fabric = workbench.fabric(veth())
    filtering(fabric, "tcp flags syn numgen inc mod 100000 >= 600 reject with tcp reset")
    reading = quiet_reading(fabric, "tcp_many")
    held = reading.counts["connections_held"]
    assert 590 < held < 600  # the traffic check has made a few
    assert reading.values["tcp_many_lost"] == pytest.approx(1e4 * (1 - held / 3000))


@pytest.mark.parametrize("topology", [linux_bridge, ovs_veth])
def test_each_first_packet_finds_no_neighbour_and_no_mac(workbench, topology):
    fabric = workbench.fabric(topology())
    fabric.run("left", "ping", "-c1", "-w10", fabric.topology.addressed_port("right").address[:-3])
    counter = "chain c { type filter hook input priority 0; arp operation request counter; }"
    fabric.run("right", "nft", f"table arp t {{ {counter}; }}")
    build = workbench.sampler.next_build(fabric.side)
    reading = quiet_reading(fabric, "first_packet")
    requests = json.loads(build.run("right", "nft", "-j", "list", "ruleset"))["nftables"][-1]
    assert requests["rule"]["expr"][-1]["counter"]["packets"] >= reading.carried["connection"] == 2
    assert reading.counts.get("upcalls", 8) >= 8  # of ARP and TCP, each way and each time


@pytest.mark.apart
def test_dport_moves_every_probe_and_few_descriptors_hold_few_connections(suite):
    chain = "type filter hook input priority 0; policy drop; ct state established accept"
    only_ssh = suite.script(f"nft 'table inet t {{ chain c {{ {chain}; th dport 22 accept; }}; }}'")
    chosen = ("--metrics=tcp_many,udp_delivery,tcp_transfers", "--tolerance=99%", "--ip=4")
    ran = suite.run(
        *(*VETH, f"--tune={only_ssh}", "--against=self", "--dport=22", *chosen),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (300, 516)),
    )
    assert (ran.status, "500 connections at once" in str(ran.results["coverage"])) == (0, True), (
        ran.output
    )


@pytest.mark.apart
def test_a_port_that_is_taken_is_named(suite):
    listen = (
        "import os, socket, time; s = socket.create_server(('', 443)); os.fork() or time.sleep(60)"
    )
    server = suite.script(f'{sys.executable} -c "{listen}" >/dev/null 2>&1')
    ran = suite.run(*VETH, f"--tune={server}", "--dport=22,443", "--profile=smoke")
    assert (ran.status, "--dport: port 443 is taken in right" in ran.said) == (1, True), ran.output
