"""Default limits stay clear of healthy machines, and an open check delays a run only once."""

from contextlib import suppress

import pytest
from scripted import NOISY

from fabricbench.api import Bench, measure
from fabricbench.errors import Inconclusive
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.registry.limits_reader import load_limits
from topologies.docker_network import NETWORKS, PATHS

CLEARANCE = 0.25
# The lowest healthy share of a bare veth pair's `tcp` on record, on the userspace datapath.
LOWEST_SHARES = [
    ("docker_network", "ovs", "tcp", 0.29),
    ("docker_network", "ovs", "nuttcp", 0.077),
    ("docker_network", "bridge", "nuttcp", 0.035),
    ("docker_network", "host", "nuttcp", 0.28),
    ("docker_network", "proxy", "tcp", 0.5),
    ("docker_network", "proxy", "nuttcp", 0.22),
    ("ovs_chain", "ovs", "tcp", 0.33),
    ("ovs_chain", "ovs", "nuttcp", 0.077),
]


@pytest.mark.parametrize(("experiment", "through", "metric", "healthy"), LOWEST_SHARES)
def test_a_scaled_minimum_is_clear_of_the_slowest_healthy_machine(
    experiment, through, metric, healthy
):
    limits = load_limits(DEFAULT_LIMITS, None, "userspace").section(experiment)
    assert limits.scaled_floor(metric, through).share <= (1 - CLEARANCE) * healthy


def test_open_checks_on_the_same_rounds_share_one_allowance_of_time(script):
    script.start(tests=48)
    script.seconds_a_round = 5
    script.gives("docker-ovs", *NOISY, workload="nuttcp")
    for path in PATHS:
        fabric = Bench(script.run, path.name).fabric(NETWORKS["ovs"]())
        with suppress(Inconclusive):
            measure(fabric, "nuttcp", path.name).reaches(1)
    assert [verdict for verdict, _ in script.verdicts] == ["inconclusive"] * len(PATHS)
    assert script.now <= 65  # the two repeats that a minimum needs, and 48 s of further ones
