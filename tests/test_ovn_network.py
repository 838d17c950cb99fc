"""Pods on OVN: on one chassis, on two, and through a router, stateful ACLs or a load balancer."""

import pytest

from fabricbench.api import OPERATIONS, has_ovn, is_no_slower, keeps, measure

pytestmark = [
    pytest.mark.on_request(
        "they need OVN, and in a guest more modules",
        unless=lambda plan: has_ovn(plan) and not plan.target.kernel,
    ),
    pytest.mark.slow_by(3),
]


def along(fabric, metric, direction):
    """Return the figure of the fabric's one named path, forward or in reverse."""
    (way,) = fabric.topology.directions([direction])
    return measure(fabric, metric, way)


@pytest.mark.floor
@pytest.mark.chart("Full speed of each path through OVN", x="ovn_path")
def test_path_reaches_its_floor(ovn_network, metric, direction, limits):
    floor = limits.floor(metric, ovn_network.topology.offloads)
    assert along(ovn_network, metric, direction).reaches(floor)


@pytest.mark.chart("Each path over two pods on one chassis", x="ovn_path")
def test_path_keeps_up_with_one_chassis(ovn_network, one_chassis, metric, limits):
    ratio = along(ovn_network, metric, "forward") / measure(one_chassis, metric, "forward")
    assert keeps(limits.over_one_chassis, ratio)


@pytest.mark.floor
@pytest.mark.metrics("port_up")
@pytest.mark.chart("From adding a port to its first packet", x="ovn_path")
def test_a_new_port_comes_up_in_time(ovn_network, limits):
    central = ovn_network.topology.by_name["ovn"]
    slowdown = 1 + (len(central.acls) + len(central.services)) * limits.port_up_cost
    assert along(ovn_network, "port_up", "forward").reaches(limits.floor("port_up", True, slowdown))


@pytest.mark.change
@pytest.mark.metrics("tcp", "port_up", with_usual=True)
def test_path_is_no_slower(ovn_network):
    assert is_no_slower(ovn_network)


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="ovn")
@pytest.mark.metrics(*OPERATIONS["ovn"])
def test_operations_are_no_slower(two_chassis):
    assert is_no_slower(two_chassis)
