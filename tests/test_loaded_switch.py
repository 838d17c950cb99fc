"""A busy hypervisor's switch: traffic through all of its stages, and operations beside traffic."""

import re

import pytest

from fabricbench.api import OPERATIONS, is_no_slower, measure
from topologies.loaded_switch import FLOATING, REMOTE, SERVICE, STAGES

pytestmark = [pytest.mark.on_request("they take minutes"), pytest.mark.slow_by(2)]
ON_OTHER_FABRICS = ["kernel", "ovn", "own_rules"]
ON_THE_SWITCH = [area for area in OPERATIONS if area not in ON_OTHER_FABRICS]


def ofctl(switch, *arguments):
    return switch.run("host", "ovs-ofctl", "-OOpenFlow13", *arguments)


def total_of(counter, listing):
    """Add up every value of a counter in the output of ovs-ofctl."""
    return sum(int(value) for value in re.findall(rf"{counter}[=:](\d+)", listing))


def bytes_sent_by_the_bond(switch):
    listing = "".join(ofctl(switch, "dump-ports", "br-ex", member) for member in ("up1", "up2"))
    return total_of(r"tx pkts=\d+, bytes", listing)


@pytest.mark.floor
def test_traffic_passes_every_stage_and_reaches_its_floor(loaded_switch, metric, limits):
    bytes_before = bytes_sent_by_the_bond(loaded_switch)
    for node, address in (("left", SERVICE), ("left", REMOTE), ("right", FLOATING)):
        loaded_switch.run(node, "ping", "-c10", "-i0.01", "-s1000", "-w10", address)
    loaded_switch.run("host", "ovs-appctl", "revalidator/purge")  # which hands in the counts

    hits = {}
    for stage, table in STAGES.items():
        listing = ofctl(loaded_switch, "dump-aggregate", "br-int", f"table={table}")
        hits[stage] = total_of("packet_count", listing)
    hits["group"] = total_of("packet_count", ofctl(loaded_switch, "dump-group-stats", "br-int"))
    hits["meter"] = total_of("packet_in_count", ofctl(loaded_switch, "meter-stats", "br-int"))
    # LACP's own frames come to far less than this.
    hits["bond"] = (bytes_sent_by_the_bond(loaded_switch) - bytes_before) // 10_000
    assert [stage for stage, packets in hits.items() if not packets] == []

    for path in loaded_switch.topology.directions(["forward"]):
        assert measure(loaded_switch, metric, path).reaches(limits.floor(metric))


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="ovs")
@pytest.mark.metrics("reachability")
def test_the_same_gets_through(loaded_switch):
    assert is_no_slower(loaded_switch)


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
@pytest.mark.upgrade(of="ovs")
@pytest.mark.parametrize(
    "area",
    [pytest.param(area, marks=pytest.mark.metrics(*OPERATIONS[area])) for area in ON_THE_SWITCH],
)
def test_operations_are_no_slower(loaded_switch, area):
    assert is_no_slower(loaded_switch)
