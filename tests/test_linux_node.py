"""A Linux node with no OVS: its pods, masquerading, a node port, services, and VXLAN."""

import pytest

from fabricbench.api import is_no_slower, measure

pytestmark = pytest.mark.on_request("they are for a change to a node")


@pytest.mark.floor
def test_each_path_reaches_its_floor(linux_node, metric, limits):
    for path in linux_node.topology.directions(["forward"]):
        assert measure(linux_node, metric, path).reaches(limits.floor(metric))


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="node")
@pytest.mark.metrics("reachability")
def test_the_same_gets_through(linux_node):
    assert is_no_slower(linux_node)


@pytest.mark.change
@pytest.mark.upgrade(of="node")
@pytest.mark.slow_by(2)
def test_node_is_no_slower(linux_node):
    assert is_no_slower(linux_node)
