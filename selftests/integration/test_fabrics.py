"""Real daemons and real packets, driven through the engine."""

from dataclasses import replace
from functools import partial

import pytest
from traffic import (
    A_FLOW,
    TCP_PAYLOAD_SHARE,
    assert_reads,
    bytes_crossing,
    bytes_in,
    one_reading,
    shape,
)

from fabricbench.claims.figures import throughput
from fabricbench.errors import ClaimFailed, DeadTraffic, FabricError
from fabricbench.model.messages import OpenFlow, WarmFlow
from fabricbench.model.workloads import DIRECTIONS, Load
from fabricbench.registry.catalog import GATE_WORKLOADS, WORKLOADS
from fabricbench.topology import Ruleset, TrafficPath
from selftests.messages import raises_with_message
from topologies.namespace_link import WIRINGS, linux_bridge, veth
from topologies.ovs_chain import chain


@pytest.mark.parametrize("offloads", [True, False])
@pytest.mark.parametrize("wiring", WIRINGS)
def test_each_wiring_carries_tcp_with_the_offloads_asked_for(workbench, wiring, offloads):
    topology = WIRINGS[wiring](offloads)
    fabric = workbench.fabric(topology)
    features = fabric.run("left", "ethtool", "-k", topology.addressed_port("left").interface)
    assert f"tx-checksumming: {'on' if offloads else 'off'}" in features
    moved = bytes_crossing(fabric, "forward")
    assert moved["right", topology.addressed_port("right").interface] > A_FLOW


@pytest.mark.parametrize("link", ["patch", "veth"])
def test_cutting_a_middle_link_kills_the_traffic(workbench, link):
    fabric = workbench.fabric(chain(5, link))
    workbench.sample([])
    fabric.run("host", "ovs-vsctl", "del-port", "br3-br4")
    with pytest.raises(DeadTraffic, match="ping gets no reply"):
        throughput(fabric).reaches(0)


def test_the_longest_chain_carries_traffic(workbench):
    moved = bytes_crossing(workbench.fabric(chain(64, "patch")), "forward")
    assert moved["right", "eth0"] > A_FLOW


@pytest.mark.parametrize("form", ["peak", "quiet"])
@pytest.mark.parametrize("probe", [*GATE_WORKLOADS, "nuttcp"])
def test_every_probe_gives_its_metrics_and_the_cpu_spent(workbench, probe, form):
    reading = one_reading(workbench.fabric(chain(1)), Load(probe, form, "reverse"))
    assert reading.values.keys() == {metric.name for metric in WORKLOADS[probe].metrics}
    assert min(reading.counts["cpu_sender"], reading.counts["cpu_receiver"]) > 0
    costs = [cost for name, cost in reading.counts.items() if "_ns_per_" in name]
    assert len(costs) == 1
    assert costs[0] > 0


def test_no_packet_of_the_warm_up_is_left_to_arrive_in_a_slice(workbench):
    side = workbench.fabric(chain(16, "veth")).side
    build = workbench.sampler.next_build(side)
    for request in (OpenFlow, WarmFlow):
        build.send(request(Load("udp", "quiet"))).result()
    read_twice = "for n in 1 2; do grep Udp: /proc/net/snmp; sleep 0.2; done"
    counters = build.run("right", "sh", "-c", read_twice)
    assert len(set(counters.splitlines())) == 2  # One line has the names, and one the values.


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_bytes_flow_in_the_direction_asked_for(workbench, direction):
    fabric = workbench.fabric(veth())
    build = workbench.sampler.next_build(fabric.side)
    one_reading(fabric, Load("tcp", "quiet", direction))
    right_received_more = bytes_in(build, "right", "eth0") > bytes_in(build, "left", "eth0")
    assert right_received_more == (direction == "forward")


@pytest.mark.parametrize("streams", [1, 2])
@pytest.mark.parametrize("form", ["peak", "quiet", "unconstrained"])
def test_tcp_reads_the_rate_of_a_known_cap(workbench, form, streams):
    fabric = workbench.fabric(veth(), streams)
    load = Load("tcp", form, streams=streams)
    cap = partial(shape, fabric, "left", "eth0", 200)
    assert_reads(0.2 * TCP_PAYLOAD_SHARE, 0.04, fabric, load, cap)


def test_64_streams_get_through_a_switch_that_one_can_saturate(workbench):
    reading = one_reading(workbench.fabric(chain(1), 64), Load("tcp", "peak", streams=64))
    assert reading.values["tcp"] > 0.01


def test_many_streams_together_read_no_more_than_the_cap(workbench):
    fabric = workbench.fabric(veth(), 32)
    load = Load("tcp", "peak", streams=32)
    cap = partial(shape, fabric, "left", "eth0", 500)
    assert_reads(0.5 * TCP_PAYLOAD_SHARE, 0.04, fabric, load, cap)


@pytest.mark.parametrize(
    ("workload", "mbit", "burst", "expected", "within"),
    [
        ("nuttcp", 50, "16k", 0.05 * TCP_PAYLOAD_SHARE, 0.04),
        ("udp", 8, "1600", 1e3 / 106, 0.05),  # kpps, of frames of 106 bytes
        ("latency", 1, "400", 130 * 8, 0.04),  # µs for a request of 130 bytes
        ("connect", 2, "400", 250 / (74 + 3 * 66), 0.1),  # kconn/s: SYN, ACK, FIN and ACK
    ],
)
def test_the_other_workloads_at_full_speed_read_what_a_known_cap_allows(
    workbench, workload, mbit, burst, expected, within
):
    fabric = workbench.fabric(veth())
    queue_length = "20ms" if mbit > 8 else "2ms"
    cap = partial(shape, fabric, "left", "eth0", mbit, burst, queue_length)
    assert_reads(expected, within, fabric, Load(workload, "peak"), cap)


@pytest.mark.parametrize("streams", [1, 2])
def test_full_speed_tcp_uses_the_senders_congestion_control_and_counts_its_retransmits(
    workbench, streams
):
    fabric = workbench.fabric(veth(), streams)
    fabric.run("left", "sysctl", "-w", "net.ipv4.tcp_congestion_control=reno")
    lossy = "type filter hook input priority 0; meta length > 1000 numgen inc mod 200 == 0 drop;"
    fabric.run("right", "nft", f"table ip t {{ chain c {{ {lossy} }}; }}")
    reading = one_reading(fabric, Load("tcp", "peak", streams=streams))
    assert reading.settings["congestion"] == "reno"
    assert reading.counts["retransmits"] > 0


def test_a_tunnel_that_lowers_the_path_mtu_is_not_dead_traffic(workbench):
    fabric = workbench.fabric(linux_bridge())
    for node, local, peer in (("left", 1, 2), ("right", 2, 1)):
        steps = f"""ip address flush dev eth0; ip address add 10.78.0.{local}/24 dev eth0
            ip link add vx type vxlan id 7 dev eth0 remote 10.78.0.{peer} dstport 4789
            ip address add 10.77.0.{local}/24 dev vx; ip link set vx up"""
        fabric.run(node, "sh", "-ec", steps)
    build = workbench.sampler.next_build(fabric.side)
    workbench.sample([])
    assert bytes_in(build, "right", "vx") > A_FLOW


def test_a_firewall_rule_is_an_error_only_where_it_is_forbidden(workbench):
    rules = (Ruleset("right", "table inet t { chain c { tcp dport 9 drop; }; }\n"),)
    workbench.fabric(replace(veth(), rulesets=rules, forbids_firewall=False))
    workbench.sample([])
    workbench.fabric(replace(veth(), name="strict", rulesets=rules))
    with pytest.raises(FabricError, match=r"strict.*right holds 1 firewall rules"):
        workbench.build()


@pytest.mark.parametrize("daemon", ["ovs-vswitchd", "ovsdb-server"])
def test_a_dead_daemon_is_named_with_its_log(workbench, daemon):
    fabric = workbench.fabric(chain(1))
    pid = fabric.run("host", "cat", f"/run/openvswitch/{daemon}.pid").strip()
    fabric.run("host", "kill", "-9", pid)
    with pytest.raises(FabricError, match=rf"(?s){daemon} died.*signal 9.*\|INFO\|"):
        throughput(fabric).reaches(0)


def test_a_lost_target_fails_one_test_and_starts_again(workbench):
    fabric = workbench.fabric(veth())
    workbench.build()
    fabric.side.connection.start()._transport._process.kill()
    with pytest.raises(FabricError, match="target ended"):
        throughput(fabric).reaches(0)
    assert throughput(workbench.fabric(veth())).reaches(0)


def test_a_named_path_is_compared_with_a_fabric_that_lacks_it(workbench):
    named = replace(veth(), name="named", paths=(TrafficPath("down", "right", "left"),))
    with_path = workbench.fabric(named)
    without_path = workbench.fabric(veth())
    assert (throughput(with_path, "down") / throughput(without_path)).within(1e-3)
    last_two = workbench.run.results.measurements[-2:]
    measured = {(measurement.fabric, measurement.direction) for measurement in last_two}
    assert measured == {("named", "down"), ("veth", "forward")}


def test_an_impossible_ratio_fails_with_its_figures(workbench):
    direct = workbench.fabric(veth())
    bridged = workbench.fabric(chain(1))
    with raises_with_message(
        ClaimFailed, r"is [\d.]+ times \(.*\); it must be at least 1000.*Gbit/s"
    ):
        assert throughput(bridged) / throughput(direct) >= 1000
