"""Walk all that the daemons of Open vSwitch and OVN declare, under detectors that know no bug.

Each script starts daemons of its own. A test's fabric shows that both sides forward at all.
"""

import pytest

from fabricbench.api import WALKS, has_ovn, is_no_slower
from topologies.ovs_chain import chain


def has_its_datapath(plan, case):
    datapaths = {target.datapath for target in plan.targets}
    return case["walk"] != "kernel_datapath" or datapaths == {"kernel"}


def walks_through(product):
    cases = []
    for name, walk in WALKS.items():
        if walk.product == product and not walk.needs_a_host:
            area = [pytest.mark.ovsdb] if name.startswith("database") else []
            cases.append(pytest.param(name, marks=[pytest.mark.metrics(name), *area]))
    return cases


pytestmark = [
    pytest.mark.change,
    pytest.mark.brief,
    pytest.mark.on_request("they are for a change of Open vSwitch or OVN"),
    pytest.mark.applies.with_args(has_its_datapath, unless="one walk needs the kernel datapath"),
]


@pytest.mark.upgrade(of="ovs")
@pytest.mark.applies(lambda plan, _: plan.changes != {"ovn"}, unless="only OVN has changed")
@pytest.mark.parametrize("walk", walks_through("ovs"))
def test_nothing_is_worse(bench, walk):
    assert is_no_slower(bench.fabric(chain(1)))


@pytest.mark.upgrade(of="ovn")
@pytest.mark.applies(lambda plan, _: plan.changes != {"ovs"}, unless="only OVS has changed")
@pytest.mark.applies(lambda plan, _: has_ovn(plan), unless="OVN is not installed")
@pytest.mark.parametrize("walk", walks_through("ovn"))
def test_nothing_in_ovn_is_worse(two_chassis, walk):
    assert is_no_slower(two_chassis)
