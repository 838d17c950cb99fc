"""Pods attached by the standard CNI plugins, or as the file in --cni says."""

import pytest

from fabricbench.api import has_cni_plugins, has_link_kind, is_no_slower, measure, throughput
from topologies.cni_network import PROGRAMS

pytestmark = [
    pytest.mark.on_request(
        "they need the CNI plugins, and in a guest more modules",
        unless=lambda plan: (
            plan.target.cni or (has_cni_plugins(plan, *PROGRAMS) and not plan.target.kernel)
        ),
    ),
    pytest.mark.applies(
        lambda plan, case: "vlan" not in case["plugins"] or has_link_kind(plan, case["plugins"]),
        unless="this kernel lacks ipvlan or macvlan, which a distribution's under --kernel has",
    ),
]
standard = pytest.mark.applies.with_args(
    lambda plan, _: not plan.target.cni, unless="a file of your own may limit the rate on purpose"
)


@pytest.mark.floor
@pytest.mark.chart("Full speed of each way to attach a pod", x="plugins")
def test_pods_reach_their_floor(cni_network, plugins, metric, direction, limits):
    if plugins == "own_file":
        floor = limits.floor(metric, slowdown=limits.own_file_cost)
    else:
        floor = limits.scaled_floor(metric, "bridge")
    (way,) = cni_network.topology.directions([direction])
    assert measure(cni_network, metric, way).reaches(floor)


@standard()
def test_pods_keep_up_with_a_veth_pair(cni_network, bare_veth, plugins, limits):
    assert throughput(cni_network) / throughput(bare_veth) >= limits.over_veth


@pytest.mark.change
def test_pods_are_no_slower(cni_network):
    assert is_no_slower(cni_network)
