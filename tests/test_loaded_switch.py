"""A busy hypervisor's switch: traffic through all of its stages, and operations beside traffic."""

import re

import pytest

from fabricbench.api import OPERATIONS, is_no_slower, measure
from topologies.loaded_switch import FLOATING, REMOTE, SERVICE, STAGES
from topologies.ovs_chain import chain

pytestmark = [pytest.mark.on_request("they take minutes"), pytest.mark.slow_by(2)]
OFF_THE_SWITCH, ONE_BRIDGE = ("ovsdb", "kernel"), chain(1)


def areas(*names):
    def marks(area):
        part = "kernel" if area == "kernel" else "ovs"
        return pytest.mark.metrics(*OPERATIONS[area]), pytest.mark.upgrade(of=part)

    return pytest.mark.parametrize("area", [pytest.param(k, marks=marks(k)) for k in names])


@pytest.mark.floor
def test_traffic_passes_every_stage_and_reaches_its_floor(loaded_switch, metric, limits):
    def count(name, node, *argv):
        return sum(map(int, re.findall(rf"{name}[=:](\d+)", loaded_switch.run(node, *argv))))

    def bytes_up():
        sent = (loaded_switch.run(*ofctl, "dump-ports", "br-ex", k) for k in ("up1", "up2"))
        return sum(map(int, re.findall(r"tx pkts=\d+, bytes=(\d+)", "".join(sent))))

    ofctl = ("host", "ovs-ofctl", "-OOpenFlow13")
    before = bytes_up()
    for node, address in (("left", SERVICE), ("left", REMOTE), ("right", FLOATING)):
        loaded_switch.run(node, "ping", "-c10", "-i0.01", "-s1000", "-w10", address)
    loaded_switch.run("host", "ovs-appctl", "revalidator/purge")  # which hands in the counts
    hits = {
        stage: count("packet_count", *ofctl, "dump-aggregate", "br-int", f"table={table}")
        for stage, table in STAGES.items()
    }
    hits["group"] = count("packet_count", *ofctl, "dump-group-stats", "br-int")
    hits["meter's band"] = count("packet_in_count", *ofctl, "meter-stats", "br-int")
    hits["bond"] = (bytes_up() - before) // 10_000  # LACP's own frames are far less
    assert [stage for stage, packets in hits.items() if not packets] == []
    for path in loaded_switch.topology.directions(["forward"]):
        assert measure(loaded_switch, metric, path).reaches(limits.floor(metric))


@pytest.mark.change
@pytest.mark.upgrade(of="soak")
def test_traffic_is_no_slower(loaded_switch):
    assert is_no_slower(loaded_switch)


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="ovs")
@pytest.mark.metrics("tcp", "udp", "latency", "connect", "udp_flows", "udp_fragments", "idle_cpu")
def test_traffic_is_not_much_slower(loaded_switch):
    assert is_no_slower(loaded_switch)


@pytest.mark.change
@pytest.mark.brief
@areas(*(each for each in OPERATIONS if each not in (*OFF_THE_SWITCH, "ovn", "own_rules")))
def test_operations_are_no_slower(loaded_switch, area):
    assert is_no_slower(loaded_switch)


@pytest.mark.change
@pytest.mark.brief
@areas(*OFF_THE_SWITCH)
def test_operations_off_the_switch_are_no_slower(bench, area):
    """Its load would only add noise, so one empty bridge carries the traffic beside them."""
    assert is_no_slower(bench.fabric(ONE_BRIDGE))
