"""Default floors follow a bare veth pair, and a user's do not."""

from contextlib import suppress
from dataclasses import replace

import pytest
from scripted import HERE

from fabricbench.api import Bench, measure
from fabricbench.cli.calibrate import limits_text
from fabricbench.environments import environment_of
from fabricbench.errors import ClaimFailed, DeadTraffic
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.registry.limits_reader import load_limits
from fabricbench.report.stored_text import worded
from fixtures.ovs_chain import chain_floor
from topologies.ovs_chain import chain

ONE_BRIDGE = chain(1, None)
SHARES = b"[floors]\novs_tcp_share = 0.4\n"


@pytest.fixture
def judged(script, with_overrides):
    """Return a function that judges one bridge's floor, given its rates and a bare pair's."""

    def judge(pair, fabric, metric="tcp", users_limits=b"", streams=1):
        script.gives("bare-veth", *pair)
        script.gives(ONE_BRIDGE.name, *fabric, workload=metric)
        limits = with_overrides(SHARES + users_limits)
        bench = Bench(script.run, "test")
        bench.add_yardstick(limits)
        figure = measure(bench.fabric(ONE_BRIDGE, streams), metric)
        with suppress(ClaimFailed):
            figure.reaches(limits.scaled_floor(metric, "ovs"))
        (check,) = worded(script.run.results).checks
        return check

    return judge


@pytest.mark.parametrize("speed", [0.2, 1, 5])
@pytest.mark.parametrize(("share_left", "verdict"), [(1, "pass"), (1 / 3, "fail")])
def test_a_fall_to_a_third_fails_on_a_slow_or_a_fast_machine(judged, speed, share_left, verdict):
    check = judged([20 * speed], [8 * speed * share_left])
    assert check.verdict == verdict
    assert (check.value, check.limit) == pytest.approx((8 * speed * share_left, 4 * speed))


def test_small_writes_follow_the_pairs_bulk_rate(judged):
    check = judged([20], [3], "nuttcp", users_limits=b"ovs_nuttcp_share = 0.1")
    assert check.limit == pytest.approx(1)
    assert check.detail == "the minimum is 0.0500 times a bare veth pair's 20.0 Gbit/s of tcp"


def test_a_metric_without_a_share_keeps_the_plain_limit(judged):
    assert judged([1000], [100], "latency").limit == 400


def test_a_machine_that_changes_speed_between_rounds_widens_no_interval(judged):
    check = judged([5, 80], [2, 32])
    assert (check.verdict, check.instances) == ("pass", 2)


def test_a_collapse_of_the_pair_too_still_fails(judged):
    check = judged([0.2], [0.08])
    assert (check.verdict, check.limit) == ("fail", 0.5)


def test_a_users_floor_is_absolute_and_needs_no_pair(judged, script):
    check = judged([1000], [8], users_limits=b"tcp_floor = 3")
    assert (check.verdict, check.limit, check.detail) == ("pass", 3, "")
    assert all(names == {ONE_BRIDGE.name} for names, _ in script.rounds)


def test_several_streams_keep_the_plain_floor(judged):
    assert judged([1000], [8], streams=4).limit == 2


def test_calibrating_gives_an_absolute_floor(judged, script):
    judged([20], [8])
    assert limits_text([script.run.results]).endswith("tcp_floor = 4.00\n")


def test_a_users_bound_on_a_hop_eases_the_scaled_floor(with_overrides):
    limits = with_overrides(SHARES + b"[ovs_chain]\nveth_hop_cost = 9\nbridge_cost = 0")
    assert chain_floor(limits, "tcp", True, 2, "veth").share == pytest.approx(0.02)


def test_the_instruction_clock_needs_no_scaling():
    regime = environment_of(replace(HERE, datapath="kernel", clock="instructions")).regime
    assert not load_limits(DEFAULT_LIMITS, None, regime).scaled_metrics(offloads=True)


@pytest.mark.parametrize("pair", [[None], [20, None]])
def test_a_pair_that_dies_is_dead_traffic(judged, pair):
    with pytest.raises(DeadTraffic):
        judged(pair, [8])
