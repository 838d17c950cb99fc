"""Two VMs, wired to their host in the seven ways that Neutron's history has known."""

import pytest

from fabricbench.api import is_no_slower, keeps, measure
from topologies.vm_wiring import DIRECTIONS, WIRINGS

pytestmark = [pytest.mark.full_length(seconds=30), pytest.mark.slow_by(5)]
every_path = pytest.mark.parametrize("path", DIRECTIONS)


def pairs(*names):
    return pytest.mark.parametrize(("wiring", "over"), names)


@every_path
@pytest.mark.parametrize("wiring", WIRINGS)
@pytest.mark.floor
@pytest.mark.chart("Full speed of each wiring", x="wiring", series="path")
def test_wiring_reaches_its_floor(vm_wirings, wiring, path, metric):
    floor = vm_wirings.limits.floor(metric)
    assert measure(vm_wirings.fabrics[wiring], metric, path).reaches(floor)


@every_path
@pairs(*((wiring, "linux_bridge") for wiring in WIRINGS if wiring != "linux_bridge"))
@pytest.mark.chart("Each wiring over the Linux bridge", x="wiring", series="path")
def test_wiring_keeps_up_with_the_linux_bridge(vm_wirings, wiring, over, path, metric):
    """OVS is as good as the Linux bridge, and further devices on the path matter little."""
    limit = vm_wirings.limits["ovs_over_bridge" if wiring == "ovs" else "long_path_over_bridge"]
    assert keeps(limit, vm_wirings.ratio(wiring, over, metric, path))


@every_path
@pairs(("hybrid_veth", "hybrid_internal"), ("neutron_veth", "neutron_internal"))
@pytest.mark.chart("The veth hybrid over the internal-port hybrid", x="wiring", series="path")
def test_veth_hybrid_does_not_collapse(vm_wirings, wiring, over, path, metric):
    assert keeps(vm_wirings.limits.veth_over_internal, vm_wirings.ratio(wiring, over, metric, path))


@pytest.mark.change
@pytest.mark.slow_by(12)
def test_wiring_is_no_slower(vm_wiring):
    assert is_no_slower(vm_wiring)
