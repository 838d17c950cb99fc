"""--budget, --precision, and the advice under an inconclusive check, on scripted samples."""

import re
from contextlib import suppress
from dataclasses import replace

import pytest
from scripted import HERE, NOISY

from fabricbench.api import Bench, is_no_slower, throughput
from fabricbench.environments.timings import MOST_REPEATS
from fabricbench.errors import ClaimFailed, FabricError, Inconclusive, OutOfTime
from fabricbench.report.stored_text import worded
from fabricbench.sampling.budget import SECONDS_AROUND_TESTS
from fabricbench.stats.sequential import half_width
from selftests.messages import raises_with_message
from topologies.namespace_link import linux_bridge, ovs_veth, veth


def ratio(script, top=linux_bridge):
    """Return the single-core TCP rate of the `top` fabric, over that of a veth pair."""
    fabric, pair = script.fabrics(top, veth)
    return (throughput(fabric) / throughput(pair)).on_one_core()


def gate(script, *workloads):
    """Compare the two sides of a veth pair on these workloads."""
    return is_no_slower(Bench(script.run, "test", workloads=workloads).fabric(veth()))


def start_with_budget(script, seconds, waiting=0, **plan):
    """Begin a run with `seconds` for its tests, of which a later test needs `waiting`."""
    script.start(budget_seconds=seconds + SECONDS_AROUND_TESTS, **plan)
    script.run.budget.start({"another test": waiting})
    script.seconds_a_round = 1


def test_a_budget_buys_more_repeats_than_the_usual_time_would(script):
    start_with_budget(script, 600)
    script.seconds_a_round = 10  # which would end after eight
    assert ratio(script) >= 0.99
    assert script.verdicts == [("pass", 40)]


@pytest.mark.parametrize("seconds", [5, 8, 12, 20, 33])
def test_a_check_that_stays_open_ends_within_the_budget_with_its_last_look(script, seconds):
    start_with_budget(script, seconds)
    script.gives("linux_bridge", *NOISY)
    with raises_with_message(Inconclusive, r"linux_bridge / veth: tcp is"):
        assert ratio(script) >= 1
    assert 0.5 * seconds < script.now <= seconds


def test_an_open_check_leaves_the_later_tests_their_first_look(script):
    start_with_budget(script, 20, waiting=10)
    script.gives("linux_bridge", *NOISY)
    with pytest.raises(Inconclusive):
        assert ratio(script) >= 1
    assert script.run.budget.left >= 10


def test_a_test_that_gets_no_look_is_inconclusive_and_never_a_pass(script):
    start_with_budget(script, 2)
    with pytest.raises(OutOfTime, match=r"^--budget ran out"):
        assert ratio(script) >= 0.1
    assert script.verdicts == []
    assert script.now <= 2


def test_a_gate_whose_sustained_part_is_cut_off_does_not_pass(script):
    start_with_budget(script, 12, reference=HERE)
    with pytest.raises(OutOfTime):
        gate(script, "udp", "tcp_sustained")
    assert set(script.verdicts) == {("pass", 8), ("pass", 4)}


def test_what_failed_before_the_budget_ran_out_stays_failed(script):
    start_with_budget(script, 6, reference=HERE)
    script.gives("veth", 0.5, workload="udp")
    with raises_with_message(ClaimFailed, r"udp is 50% slower"):
        gate(script, "udp", "tcp_sustained")


def test_a_load_that_dies_in_a_later_round_loses_its_earlier_pass(script):
    start_with_budget(script, 100, reference=HERE, families=(4,))
    script.gives("veth", *[1] * 8, None, workload="udp")
    script.gives("veth", 0.92, 1.01, workload="connect")  # which looks harmed, so udp goes first
    with raises_with_message(ClaimFailed, "udp no longer gets through"):
        gate(script, "udp", "connect")


@pytest.mark.parametrize("limit", [0.5, 2])
@pytest.mark.parametrize("precision", [0.1, 0.05])
def test_precision_is_reached_whatever_the_verdict_and_then_sampling_ends(script, limit, precision):
    script.start(precision=precision)
    script.gives("linux_bridge", *NOISY)
    script.seconds_a_round = 100
    try:
        passed = ratio(script) >= limit
    except ClaimFailed:
        passed = False
    (check,) = script.run.results.checks
    assert passed == (limit < 1)
    assert 0.75 * precision < half_width(check.interval) <= precision
    assert check.instances == len(script.rounds) > 40


def test_further_looks_widen_a_failures_interval_so_that_the_error_rates_hold(script):
    widths = []
    for precision in (None, 9):
        script.start(precision=precision)
        with pytest.raises(ClaimFailed):
            assert ratio(script) >= 10
        widths += [half_width(check.interval) for check in script.run.results.checks]
    assert 1.2 * widths[0] < widths[1]


def test_a_wide_precision_does_not_end_a_check_that_is_open(script):
    script.start(precision=0.5)
    assert ratio(script) >= 0.97
    assert script.verdicts == [("pass", 8)]


def test_a_precision_out_of_reach_ends_at_the_most_repeats_or_with_the_budget(script):
    script.start(precision=1e-5)
    assert ratio(script) >= 0.5
    assert script.verdicts == [("pass", MOST_REPEATS)]
    start_with_budget(script, 30, precision=1e-5)
    assert ratio(script, ovs_veth) >= 0.5
    assert script.verdicts == [("pass", 22)]


def test_a_precision_that_is_met_buys_no_more_repeats_for_a_verdict(script):
    script.start(target=replace(HERE, clock="instructions"), precision=0.9)
    script.gives("linux_bridge", *NOISY)
    with pytest.raises(Inconclusive):
        assert ratio(script) >= 1
    assert script.verdicts == [("inconclusive", 12)]


def check_of_gate(script, *values, **plan):
    """Return the worded check of a gate whose new side reads these values in turn."""
    script.start(reference=HERE, directions=("forward",), **plan)
    script.run.budget.start({})
    script.gives("veth", *values, workload="connect")
    with suppress(Inconclusive):
        gate(script, "connect")
    return worded(script.run.results).checks[0]


def test_the_advised_time_decides_the_check(script):
    script.seconds_a_round = 50
    values = (0.95, 1.053)
    check = check_of_gate(script, *values)
    assert (check.verdict, check.instances) == ("inconclusive", 9)
    advice = r"about ([\d.]+) min more would probably pass it \(--budget=(\d+)m\)"
    minutes, budget = re.fullmatch(advice, check.advice).groups()
    longer = check_of_gate(script, *values, budget_seconds=60 * int(budget))
    assert longer.verdict == "pass"
    assert longer.instances <= 9 + float(minutes) * 60 / 50


def test_a_check_that_needs_more_than_the_usual_repeats_is_advised_a_precision(script):
    values = (0.8, 1.25)
    check = check_of_gate(script, *values)
    (percent,) = re.findall(r"would probably pass it \(--precision=([\d.]+)%\)", check.advice)
    assert check_of_gate(script, *values, precision=float(percent) / 100).verdict == "pass"


def test_a_ratio_at_its_limit_is_told_that_time_may_not_help(script):
    script.gives("linux_bridge", *NOISY)
    with raises_with_message(Inconclusive, "its value is so close to the limit"):
        assert ratio(script) >= 1


def test_a_fault_is_not_lost_when_it_has_used_up_the_budget(script):
    def reads(build, _):
        if build.number != 10:
            return 1
        script.now += 1000
        return 0

    start_with_budget(script, 100, reference=HERE, precision=1e-5)
    script.reads = reads
    with pytest.raises(FabricError, match="gave 0"):
        gate(script, "connect", "latency")
