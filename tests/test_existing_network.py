"""A network that we did not build, between two hosts, containers or namespaces."""

import pytest

from fabricbench.api import carries_its_workloads, is_no_slower

pytestmark = [pytest.mark.existing, pytest.mark.slow_by(3)]


@pytest.mark.floor
@pytest.mark.chart("Each way over the existing path", x="direction")
def test_path_carries_its_workloads(existing_network, direction, metrics, limits):
    assert carries_its_workloads(existing_network, direction, limits)


@pytest.mark.change
def test_path_is_no_slower(existing_network):
    assert is_no_slower(existing_network)
