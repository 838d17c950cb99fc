"""Your own host: its bridges and rules, with traffic through them and operations on them."""

import pytest

from fabricbench.api import OPERATIONS, is_no_slower, measure

pytestmark = [pytest.mark.replay, pytest.mark.slow_by(2)]
AREAS = [area for area in OPERATIONS if area not in ("kernel", "ovn")]


@pytest.mark.floor
def test_twin_carries_traffic(host_replay, metric, limits):
    assert measure(host_replay, metric, "forward").reaches(limits.floor(metric))


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.metrics("reachability")
def test_the_same_gets_through(host_replay):
    assert is_no_slower(host_replay)


def can_be_walked(plan, case):
    has_rules = any(bridge.text("flows") for bridge in plan.replay.host.bridges)
    return has_rules and not any(target.kernel for target in plan.targets)


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.metrics("own_pipelines")
@pytest.mark.applies.with_args(can_be_walked, unless="a walk needs dumped rules, and no guest")
def test_no_rule_is_worse(host_replay):
    assert is_no_slower(host_replay)


@pytest.mark.change
def test_traffic_is_no_slower(host_replay):
    assert is_no_slower(host_replay)


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.parametrize(
    "area", [pytest.param(area, marks=pytest.mark.metrics(*OPERATIONS[area])) for area in AREAS]
)
def test_operations_are_no_slower(host_replay, area):
    assert is_no_slower(host_replay)


@pytest.mark.change
@pytest.mark.brief
@pytest.mark.metrics(*OPERATIONS["ovn"])
@pytest.mark.applies(lambda plan, _: plan.replay.has_ovn, unless="there is no northbound database")
def test_ovn_operations_are_no_slower(host_replay):
    assert is_no_slower(host_replay)
