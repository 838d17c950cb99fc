"""Containers on the host's network, on Docker's bridge, on OVS, and behind a published port."""

import pytest

from fabricbench.api import is_no_slower, keeps, measure
from fixtures.docker_network import DIRECTIONS, published_ratio
from topologies.docker_network import NETWORKS, WAYS_TO_PUBLISH

pytestmark = [
    pytest.mark.metrics("tcp", "nuttcp"),
    pytest.mark.full_length(size=10**10, instances=5),
]
every_network = pytest.mark.parametrize("network", NETWORKS)
every_path = pytest.mark.parametrize("path", DIRECTIONS)
INBOUND = DIRECTIONS[0]


def ratio(fabrics, metric, path, network, over):
    figures = measure(fabrics[network], metric, path) / measure(fabrics[over], metric, path)
    return figures.beside(published_ratio(metric, path, network, over))


@every_path
@every_network
@pytest.mark.floor
@pytest.mark.chart("Full speed by network and direction", x="path", series="network")
@pytest.mark.chart("Round trip by network and direction", "path", "network", count="rtt_us")
def test_network_reaches_its_floor(docker_networks, network, path, metric, limits):
    floor = limits.scaled_floor(metric, through=network)
    assert measure(docker_networks[network], metric, path).reaches(floor)


@every_path
@pytest.mark.parametrize(("network", "over"), [("host", "bridge")])
@pytest.mark.chart("The host's network over Docker's bridge", x="path")
def test_host_is_no_slower_than_bridge(docker_networks, network, over, path, metric, limits):
    assert keeps(limits.host_over_bridge, ratio(docker_networks, metric, path, network, over))


@every_path
@pytest.mark.parametrize(("network", "over"), [("ovs", "bridge")])
@pytest.mark.chart("OVS over Docker's bridge", x="path")
def test_ovs_keeps_up_with_bridge(docker_networks, network, over, path, metric, limits):
    """The two are close on the kernel datapath. In userspace, the limit catches a collapse."""
    assert keeps(limits.ovs_over_bridge, ratio(docker_networks, metric, path, network, over))


@every_network
@pytest.mark.parametrize("path", DIRECTIONS[1:])
def test_directions_agree(docker_networks, network, path, metric, limits):
    fabric = docker_networks[network]
    directions = measure(fabric, metric, path) / measure(fabric, metric, INBOUND)
    assert directions.within(limits.direction_over_direction)


@pytest.mark.parametrize("through", WAYS_TO_PUBLISH)
@pytest.mark.floor
@pytest.mark.chart("Full speed of a published port", x="through")
def test_published_port_reaches_its_floor(published_ports, through, metric, limits):
    slowdown = 1 + (limits.proxy_cost if through == "proxy" else 0)
    floor = limits.scaled_floor(
        metric, "bridge" if through == "nat" else through, slowdown=slowdown
    )
    assert measure(published_ports[through], metric, INBOUND).reaches(floor)


@pytest.mark.metrics("tcp", "connect")
@pytest.mark.applies(
    lambda _, case: case["metric"] != "nuttcp",
    unless="the proxy gathers nuttcp's small writes into large ones, and so is the faster",
)
def test_nat_is_no_slower_than_the_proxy(published_ports, metric, limits):
    nat, proxy = (measure(published_ports[way], metric, INBOUND) for way in WAYS_TO_PUBLISH)
    assert keeps(limits.nat_over_proxy, nat / proxy)


@pytest.mark.change
@pytest.mark.metrics("tcp", with_usual=True)
@pytest.mark.slow_by(3)
def test_network_is_no_slower(docker_network):
    assert is_no_slower(docker_network)
