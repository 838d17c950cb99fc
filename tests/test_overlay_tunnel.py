"""The kernel's VXLAN, Geneve, GRE and WireGuard, each beside the veth pair that it runs over."""

import pytest

from fabricbench.api import is_no_slower, keeps, measure

pytestmark = pytest.mark.on_request("not every kernel has these tunnels")


@pytest.mark.chart("Each tunnel over its underlay", x="tunnel")
def test_tunnel_keeps_up_with_its_underlay(
    overlay_tunnel, bare_veth, tunnel, metric, direction, limits
):
    inner = measure(overlay_tunnel, metric, direction)
    outer = measure(bare_veth, metric, direction)
    assert keeps(limits[f"{tunnel}_over_underlay"], inner / outer)


@pytest.mark.change
def test_tunnel_is_no_slower(overlay_tunnel):
    assert is_no_slower(overlay_tunnel)
