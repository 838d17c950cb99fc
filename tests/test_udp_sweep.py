"""Full-size UDP between two subnets, at rising rates, through veth, OVS and VPP."""

import pytest

from fabricbench.api import delivers, is_no_slower, keeps, measure, sweep

pytestmark = [pytest.mark.metrics("pdr", with_usual=True), pytest.mark.slow_by(3)]
NAMESPACES = ("subnets-veth", "subnets-ovs", "subnets-vpp")
FEW_PACKETS = 0.0005  # Gbit/s, in the shortest offer
VPP = ("subnets-vpp", "subnets-vpp_vms")
lined_up = pytest.mark.usefixtures("subnets_lined_up")


@pytest.mark.floor
def test_fabric_delivers_a_low_rate(subnets, subnet_limits):
    assert delivers(subnets, subnet_limits.low_rate, subnet_limits.delivered_share)


@lined_up
@pytest.mark.full_length(instances=20)
@pytest.mark.chart("Between namespaces", x="offered", fabrics=NAMESPACES)
@pytest.mark.chart("VPP with namespaces and with VMs", x="offered", fabrics=VPP)
def test_received_never_exceeds_sent(subnets, rates, subnet_limits):
    """The offered rate is a known cap on both figures, and a low one is also their true value."""
    points = sweep(subnets, rates)
    assert [point for point in points if not 0 < point.received <= point.sent] == []
    offered = sorted({point.offered for point in points})
    for rate in offered:
        # A sender that was held up catches up, so the slowest repeat counts.
        least_sent = min(point.sent for point in points if point.offered == rate)
        assert least_sent <= 1.15 * rate + FEW_PACKETS
    if not rates and len(offered) > 1:
        lowest = offered[0]
        share = max(point.received for point in points if point.offered == lowest) / lowest
        assert share >= subnet_limits.delivered_share, "offered a tenth of what gets through"


@lined_up
@pytest.mark.floor
@pytest.mark.chart("Full speed of each fabric", x="joined_by")
def test_fabric_reaches_its_floor(subnets, metric, direction, subnet_limits):
    assert measure(subnets, metric, direction).reaches(subnet_limits.floor(metric))


@lined_up
def test_fabric_keeps_up_with_veth(subnets, subnets_by_veth, joined_by, limits):
    ratio = measure(subnets, "pdr") / measure(subnets_by_veth, "pdr")
    assert keeps(limits[f"{joined_by}_over_veth"], ratio)


@pytest.mark.change
def test_fabric_is_no_slower(subnets):
    assert is_no_slower(subnets)
