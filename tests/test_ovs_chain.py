"""Two namespaces joined by OVS bridges in a row, linked by patch ports or by veth pairs."""

import pytest

from fabricbench.api import is_no_slower, measure, throughput
from fixtures.ovs_chain import chain_floor, while_hops_cost_alike


@while_hops_cost_alike
@pytest.mark.floor
@pytest.mark.chart("Full speed against chain length", x="bridges", series="link")
def test_chain_reaches_its_floor(ovs_chain, bridges, link, offloads, metric, direction, limits):
    floor = chain_floor(limits, metric, offloads, bridges, link)
    assert measure(ovs_chain, metric, direction).reaches(floor)


def test_patch_chain_keeps_the_rate_of_one_bridge(chains, bridges, limits):
    """Each bridge may add `bridge_cost`, since the userspace datapath polls its own port."""
    ratio = throughput(chains.patch) / throughput(chains.single)
    assert ratio >= limits.patch_over_single.scaled(limits.bridge_cost.rate_after(bridges - 1))


def test_patch_is_no_slower_than_veth(chains, limits):
    ratio = throughput(chains.patch) / throughput(chains.veth)
    assert ratio >= limits.patch_over_veth


@while_hops_cost_alike
def test_veth_hop_costs_no_more_than_its_bound(chains, bridges, limits):
    """Each hop may add `veth_hop_cost` of the time that a byte takes over one bridge."""
    ratio = throughput(chains.veth) / throughput(chains.single)
    assert ratio >= limits.veth_hop_cost.rate_after(bridges - 1)


@pytest.mark.change
def test_chain_is_no_slower(ovs_chain):
    assert is_no_slower(ovs_chain)
