"""No operation passes without doing its work."""

import pytest

from fabricbench.api import OPERATIONS
from selftests.idle_operations import AREAS, unnoticed


@pytest.mark.parametrize("area", AREAS)
def test_each_operation_notices_a_turn_that_does_nothing(local_plan, tmp_path, area):
    names = [name for name in OPERATIONS[area] if name != "policer_rate"]  # few kernels have it
    assert unnoticed(local_plan, tmp_path, area, names) == {}
