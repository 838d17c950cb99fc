"""Two namespaces joined by a veth pair, a Linux bridge, or OVS with veth or internal ports."""

import pytest

from fabricbench.api import is_no_slower, measure, throughput


@pytest.mark.floor
@pytest.mark.chart("Peak of each way to join two namespaces", x="wiring")
def test_link_reaches_its_floor(namespace_link, offloads, metric, direction, limits):
    assert measure(namespace_link, metric, direction).reaches(limits.floor(metric, offloads))


def test_link_keeps_up_with_a_veth_pair(namespace_link, veth_pair, wiring, limits):
    assert throughput(namespace_link) / throughput(veth_pair) >= limits[f"{wiring}_over_veth"]


@pytest.mark.change
def test_link_is_no_slower(namespace_link):
    assert is_no_slower(namespace_link)
