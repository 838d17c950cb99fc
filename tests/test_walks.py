"""Walk all that the daemons of Open vSwitch declare, under detectors that know no bug."""

import pytest

from fabricbench.api import WALKS, is_no_slower
from topologies.ovs_chain import chain


def runs_on_this_kernel(plan, case):
    return not any(target.kernel for target in plan.targets)


pytestmark = [
    pytest.mark.on_request("they are for a change of Open vSwitch"),
    pytest.mark.applies.with_args(runs_on_this_kernel, unless="the walks do not run in guests"),
]


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.upgrade(of="ovs")
@pytest.mark.parametrize(
    "walk", [pytest.param(name, marks=pytest.mark.metrics(name)) for name in WALKS]
)
def test_nothing_is_worse(bench, walk):
    """Each script starts daemons of its own. The bridge shows that both sides forward at all."""
    assert is_no_slower(bench.fabric(chain(1)))
