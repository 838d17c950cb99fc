"""When sampling stops, what is sampled meanwhile, and what is judged, on scripted samples."""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import pytest
from scripted import HERE, NOISY, PLAN

from fabricbench.api import Bench, carries_its_workloads, is_no_slower, keeps, measure, throughput
from fabricbench.environments.timings import Timings
from fabricbench.errors import ClaimFailed, FabricError, Inconclusive
from fabricbench.model.existing import End, ExistingNetwork
from fabricbench.report.stored_text import worded
from topologies.namespace_link import linux_bridge, ovs_veth, veth


def ratio(script, top=linux_bridge, timings=None):
    """Return the single-core TCP rate of the `top` fabric, over that of a veth pair."""
    fabric, pair = script.fabrics(top, veth, timings=timings)
    return (throughput(fabric) / throughput(pair)).on_one_core()


def test_a_clear_pass_and_a_clear_failure_stop_at_the_first_look(script):
    assert ratio(script) >= 0.5
    with pytest.raises(ClaimFailed):
        assert ratio(script, ovs_veth) >= 2
    assert (script.verdicts, len(script.rounds)) == ([("pass", 3), ("fail", 3)], 6)


@pytest.mark.parametrize(("limit", "repeats"), [(0.92, 3), (0.96, 5), (0.975, 8), (0.99, 41)])
def test_a_closer_limit_takes_more_repeats_even_with_no_noise(script, limit, repeats):
    assert ratio(script) >= limit
    assert (script.verdicts, len(script.rounds)) == ([("pass", repeats)], repeats)


def test_what_stays_open_ends_inconclusive_at_the_last_look(script):
    script.gives("linux_bridge", *NOISY)
    with pytest.raises(Inconclusive):
        assert ratio(script) >= 1
    assert (script.verdicts, len(script.rounds)) == ([("inconclusive", 41)], 41)


@pytest.mark.parametrize(("seconds", "repeats"), [(3, 17), (5, 12), (10, 8), (100, 4)])
def test_the_round_in_which_a_claims_time_is_spent_is_the_last(script, seconds, repeats):
    script.gives("linux_bridge", *NOISY)
    script.seconds_a_round = seconds
    with pytest.raises(Inconclusive):
        assert ratio(script) >= 1
    assert script.verdicts == [("inconclusive", repeats)]


def test_the_instruction_clock_has_no_time_budget_but_stops_at_twelve_repeats(script):
    script.start(target=replace(HERE, clock="instructions"))
    script.gives("linux_bridge", *NOISY)
    script.seconds_a_round = 1e6
    with pytest.raises(Inconclusive):
        assert ratio(script) >= 1
    assert script.verdicts == [("inconclusive", 12)]


def test_a_failure_ends_the_sampling_and_is_all_that_is_said(script):
    script.gives("linux_bridge", 0.1)
    script.gives("linux_bridge", *NOISY, workload="udp")
    top, bottom = script.fabrics(linux_bridge, veth)
    ratios = [measure(top, metric) / measure(bottom, metric) for metric in ("tcp", "udp")]
    with pytest.raises(ClaimFailed) as raised:
        assert keeps(1, *ratios)
    assert script.verdicts == [("fail", 2), ("inconclusive", 2)]
    assert "udp" not in str(raised.value)


def test_a_later_test_is_judged_on_all_the_rounds_at_hand_and_not_on_a_lucky_start(script):
    script.gives("linux_bridge", 1, 1, 1, *[0.5] * 37)
    with pytest.raises(ClaimFailed):
        assert ratio(script) >= 0.99
    taken = len(script.rounds)
    with pytest.raises((ClaimFailed, Inconclusive)):
        assert ratio(script) >= 0.85  # which the first three rounds would pass
    _, repeats_of_the_later_test = script.verdicts[1]
    assert repeats_of_the_later_test >= taken > 3


def test_samples_are_shared_only_within_one_protocol(script):
    longer = Timings(turns_factor=2)
    for timings, rounds_so_far in ((None, 3), (None, 3), (longer, 6), (replace(longer), 6)):
        assert ratio(script, timings=timings) >= 0.5
        assert len(script.rounds) == rounds_so_far


@pytest.mark.parametrize(("tests", "stored"), [(1, 12), (9, 4), (100, 2)])
def test_a_floor_judges_two_repeats_and_stores_single_core_flows_for_a_baseline(
    script, tests, stored
):
    script.start(tests)
    (fabric,) = script.fabrics(veth)
    assert throughput(fabric).reaches(0.1)
    samples = {flow.form: len(flow.samples) for flow in script.run.results.measurements}
    assert (script.verdicts, samples) == ([("pass", 2)], {"peak": 2, "quiet": stored})
    assert len(script.rounds) == max(2, stored)


def test_many_tests_share_the_false_alarm_rate_and_so_fail_later(script):
    for tests, repeats in ((1, 3), (1000, 8)):
        script.start(tests)
        with pytest.raises(ClaimFailed):
            assert ratio(script) >= 1.2
        assert script.verdicts == [("fail", repeats)]


@pytest.mark.parametrize(("workload", "value"), [("tcp", 0.8), ("latency", 1.25)])
def test_a_change_for_the_worse_is_below_one_whatever_the_metric(script, workload, value):
    script.start(reference=HERE)
    script.gives("veth", value, workload=workload)
    fabric = Bench(script.run, "test", workloads=[workload]).fabric(veth())
    with pytest.raises(ClaimFailed):
        is_no_slower(fabric)
    first = script.run.results.checks[0]
    assert (first.verdict, first.value, first.limit) == ("fail", pytest.approx(0.8), 0.95)


@pytest.mark.parametrize(
    ("rate", "core_microseconds", "change", "verdict"),
    [(4, 100, 1, "pass"), (3, 100, 0.75, "fail"), (2, 200, 1, "pass"), (4, 75, 0.75, "fail")],
)
def test_a_baseline_at_its_own_tolerance_tells_a_slow_fabric_from_a_slow_core(
    script, rate, core_microseconds, change, verdict
):
    script.gives("veth", 4)
    assert throughput(*script.fabrics(veth)).reaches(0.1)
    script.start(baselines={"before": script.run.results})
    script.gives("veth", rate)
    script.core_microseconds = core_microseconds
    with suppress(ClaimFailed):
        is_no_slower(*script.fabrics(veth))
    (check,) = script.run.results.checks
    assert (check.value, check.limit, check.verdict) == (pytest.approx(change), 0.87, verdict)


@pytest.mark.parametrize("stalled", ["before", "after"])
def test_one_stalled_repeat_hides_no_halving_from_a_baseline(script, stalled):
    rates = {"before": [4] * 9, "after": [2] * 9}
    rates[stalled][-1] /= 100
    script.gives("veth", *rates["before"])
    assert throughput(*script.fabrics(veth)).reaches(0.001)
    script.start(baselines={"before": script.run.results})
    script.gives("veth", *rates["after"])
    with pytest.raises(ClaimFailed):
        is_no_slower(*script.fabrics(veth))
    assert script.run.results.checks[0].value == pytest.approx(0.5, rel=0.1)


def test_stalled_repeats_never_pass_against_a_baseline_for_being_damped(script):
    assert throughput(*script.fabrics(veth)).reaches(0.001)
    script.start(baselines={"before": script.run.results}, tolerance=0.5)
    script.gives("veth", 1, 1, 1, 0.001)
    with pytest.raises(Inconclusive):
        is_no_slower(*script.fabrics(veth))


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf])
def test_a_reading_that_is_no_positive_number_gives_no_verdict(script, value):
    script.gives("linux_bridge", 1, value)
    with pytest.raises(FabricError, match=f"linux_bridge.* gave {value} for tcp"):
        assert ratio(script) >= 0
    assert script.verdicts == []


def test_the_smoke_profile_checks_traffic_once_and_judges_nothing(script):
    script.start(profile="smoke")
    assert ratio(script) >= 1e9
    assert ratio(script) >= 1e9
    assert (script.verdicts, script.rounds) == ([], [({"linux_bridge", "veth"}, set())])


def test_published_instances_are_the_least_repeats(script):
    (fabric,) = script.fabrics(veth, timings=Timings().as_published(instances=20))
    assert throughput(fabric).reaches(0.1)
    assert script.verdicts == [("pass", 20)]


def test_a_baseline_whose_tcp_wrote_more_at_a_time_is_measured_in_its_own_way(script):
    assert throughput(*script.fabrics(veth)).reaches(0.1)
    new = script.run.results
    old = deepcopy(new)
    for measurement in old.measurements:
        measurement.settings = {}  # an older release did not store the size of its writes
        measurement.value = 50
    for baselines, long_writes in (({"old": old}, True), ({"old": old, "new": new}, False)):
        script.start(baselines=baselines)
        script.gives("veth", 50 if long_writes else 1)
        assert is_no_slower(*script.fabrics(veth))
        assert script.run.new.target.long_writes == long_writes
        assert script.run.results.checks[0].value == pytest.approx(1)


@pytest.mark.parametrize(("waits", "verdict"), [((1, 1, 900), "pass"), ((1, 900, 900), "fail")])
def test_an_existing_path_is_judged_by_its_median_visit_on_what_its_baseline_has(
    script, waits, verdict
):
    def path(*workloads):
        return Bench(script.run, "test", workloads=workloads).fabric(veth())

    network = ExistingNetwork((End("netns", "a"), End("netns", "b")))
    target = replace(HERE, existing=network)
    script.start(target=target)
    assert carries_its_workloads(path("first_packet"), "forward", PLAN.limits)
    script.start(target=target, baselines={"before": script.run.results})
    script.gives("veth", *waits, workload="first_packet")
    with suppress(ClaimFailed):
        is_no_slower(path("first_packet", "idle_tcp"))
    assert script.verdicts == [(verdict, 3)]
    assert worded(script.run.results).coverage[0].left_out["no baseline has it"] == ["idle_tcp"]
