import pytest

from fabricbench.api import is_no_slower, measure

pytestmark = pytest.mark.metrics("pings")


def test_a_pod_reaches_its_floor(pod, limits):
    assert measure(pod, "pings").reaches(limits.floor("pings"))


@pytest.mark.change
def test_a_pod_is_no_slower(pod):
    assert is_no_slower(pod)
