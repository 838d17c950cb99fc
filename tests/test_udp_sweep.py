"""Full-size UDP between two subnets, at rising rates, through veth, OVS and VPP."""

import pytest

from fabricbench.api import delivers, is_no_slower, keeps, measure, sweep

pytestmark = pytest.mark.metrics("pdr")
NAMESPACES = ("subnets-veth", "subnets-ovs", "subnets-vpp")
VPP = ("subnets-vpp", "subnets-vpp_vms")


@pytest.mark.floor
def test_fabric_delivers_a_low_rate(subnets, subnet_limits):
    assert delivers(subnets, subnet_limits.low_rate, subnet_limits.delivered_share)


@pytest.mark.full_length(instances=20)
@pytest.mark.chart("Between namespaces", x="offered", fabrics=NAMESPACES)
@pytest.mark.chart("VPP with namespaces and with VMs", x="offered", fabrics=VPP)
def test_received_never_exceeds_sent(subnets, rates):
    assert [point for point in sweep(subnets, rates) if point.received > point.sent] == []


@pytest.mark.floor
@pytest.mark.chart("Peak of each fabric", x="joined_by")
def test_fabric_reaches_its_floor(subnets, metric, direction, subnet_limits):
    assert measure(subnets, metric, direction).reaches(subnet_limits.floor(metric))


def test_fabric_keeps_up_with_veth(subnets, subnets_by_veth, joined_by, limits):
    ratio = measure(subnets, "pdr") / measure(subnets_by_veth, "pdr")
    assert keeps(limits[f"{joined_by}_over_veth"], ratio)


@pytest.mark.change
def test_fabric_is_no_slower(subnets):
    assert is_no_slower(subnets)
