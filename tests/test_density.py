"""One tenant's routed and tunnelled traffic, as two Neutron compute nodes fill up."""

import pytest

from fabricbench.api import is_no_slower, keeps, measure
from fixtures.density_findings import METRICS, published_share

pytestmark = [pytest.mark.metrics(*METRICS, with_usual=True), pytest.mark.slow_by(3)]
PATH = "east_to_west"


@pytest.mark.floor
def test_testers_alone_reach_their_floor(testers_only, metric, limits):
    floor = limits.floor(metric, testers_only.topology.offloads)
    assert measure(testers_only, metric, PATH).reaches(floor)


@pytest.mark.usefixtures("findings")
@pytest.mark.chart("Each scenario over the testers alone", x="scenario")
def test_scenario_loses_no_more_than_its_bound(
    density, testers_only, scenario, metrics, least_share
):
    ratios = [
        (measure(density, metric, PATH) / measure(testers_only, metric, PATH)).beside(
            published_share(scenario, metric)
        )
        for metric in metrics
    ]
    assert keeps(least_share, *ratios)


@pytest.mark.change
@pytest.mark.slow_by(6)
def test_scenario_is_no_slower(density):
    assert is_no_slower(density)
