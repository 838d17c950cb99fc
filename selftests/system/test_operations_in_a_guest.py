"""Every operation on the kernel datapath, on the kernel that FABRICBENCH_TEST_KERNEL names."""

import os

import pytest

from fabricbench.api import OPERATIONS
from fabricbench.environments import environment_of
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.registry.limits_reader import load_limits
from fabricbench.target.images.kernel import find_kernel
from selftests.idle_operations import AREAS, unnoticed
from selftests.integration.test_kernel_tables import measure_all
from selftests.integration.test_operations import figures_of, out_of_bounds
from selftests.lasting_connections import least_seconds_left

KERNEL = os.environ.get("FABRICBENCH_TEST_KERNEL")

pytestmark = pytest.mark.skipif(not KERNEL, reason="set FABRICBENCH_TEST_KERNEL to a kernel .deb")
BOUNDS = {
    "ipv4_clients_flows": (0, 50),
    "client_macs_flows": (100, 300),
    "meter_rate_excess": (0, 50),
    "meter_rate_loss_4g": (0, 20),
    "policer_rate_excess": (0, 50),
}


@pytest.fixture(scope="session")
def local_plan():
    """Make this file's tests run in an emulated guest, on the instruction clock."""
    target = Target("kernel", kernel=find_kernel(KERNEL), clock="instructions", emulated=True)
    return Plan(target, load_limits(DEFAULT_LIMITS, None, environment_of(target).regime))


@pytest.mark.parametrize("area", AREAS)
def test_each_operation_costs_cpu_and_counts_what_it_should(workbench, area):
    figures = figures_of(workbench, area, list(OPERATIONS[area]))
    assert out_of_bounds(figures, BOUNDS) == {}


@pytest.mark.parametrize("area", AREAS)
def test_each_operation_notices_a_turn_that_does_nothing(local_plan, tmp_path, area):
    assert unnoticed(local_plan, tmp_path, area, list(OPERATIONS[area])) == {}


def test_every_table_of_the_kernel_is_measured_with_its_memory(workbench):
    figures, lacking = measure_all(workbench)
    assert lacking == {}
    assert figures["vxlan_macs_memory"] > 2 > figures["nft_jumps_memory"]
    # A packet walks a chain's rules, and finds an address in a set at once.
    assert figures["nft_rules_packet_growth"] > 3 * figures["nft_rules_packet"]
    assert figures["nft_hash_set_packet_growth"] < 1.2 * figures["nft_hash_set_packet"]


def test_connections_outlast_the_turns_of_a_slow_machine(local_plan, tmp_path):
    assert least_seconds_left(local_plan, tmp_path) > 600
