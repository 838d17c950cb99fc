"""Two namespaces joined by a veth pair, a Linux bridge, or OVS with veth or internal ports."""

import pytest

from fabricbench.api import is_no_slower, measure, throughput

SWITCHES = {"veth": "veth", "linux_bridge": "bridge", "ovs_veth": "ovs", "ovs_internal": "internal"}


@pytest.mark.floor
@pytest.mark.chart("Full speed of each way to join two namespaces", x="wiring")
@pytest.mark.applies(
    lambda _, case: case["metric"] == "tcp" or not case.get("delay_ms"),
    unless="under --delay only tcp has a minimum",
)
def test_link_reaches_its_floor(
    namespace_link, wiring, offloads, delay_ms, metric, direction, limits
):
    floor = limits.scaled_floor(metric, SWITCHES[wiring], offloads)
    if delay_ms:
        floor = min(
            limits.floor(metric, offloads).scaled(0.5), limits.least_window.scaled(8 / delay_ms)
        )
    assert measure(namespace_link, metric, direction).reaches(floor)


def test_link_keeps_up_with_a_veth_pair(namespace_link, veth_pair, wiring, limits):
    assert throughput(namespace_link) / throughput(veth_pair) >= limits[f"{wiring}_over_veth"]


@pytest.mark.change
def test_link_is_no_slower(namespace_link):
    assert is_no_slower(namespace_link)
