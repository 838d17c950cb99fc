"""What a comparison of two targets runs, when it passes, and what it says, on scripted samples."""

import math
from contextlib import suppress

import pytest
from scripted import HERE, PLAN
from whole_gate import EVERYTHING

from fabricbench.api import Bench, is_no_slower
from fabricbench.errors import ClaimFailed, DeadTraffic, Inconclusive
from fabricbench.model.workloads import DIRECTIONS
from fabricbench.registry.catalog import WORKLOADS
from fabricbench.report import coverage, page, terminal
from fabricbench.report.stored_text import worded
from fabricbench.topology.ipv6 import ipv6_address_for
from topologies.namespace_link import veth


@pytest.fixture
def gate(script):
    """Return a function that compares two sides on some workloads, and gives the checks."""

    def gate(*workloads, **plan):
        script.start(reference=HERE, **plan)
        with suppress(ClaimFailed, Inconclusive):
            is_no_slower(Bench(script.run, "test", workloads=workloads).fabric(veth()))
        return script.run.results.checks

    return gate


def outcome(checks, stage="fresh"):
    """Return the metric, verdict and number of repeats of each check of one stage."""
    return {
        (check.metric, check.verdict, check.instances) for check in checks if check.stage == stage
    }


def test_a_healthy_fabric_passes_on_eight_repeats_and_one_with_sustained_traffic(script, gate):
    checks = gate(*EVERYTHING, directions=DIRECTIONS)
    assert ({check.verdict for check in checks}, len(script.rounds)) == ({"pass"}, 9)
    once = {metric for metric, _, repeats in outcome(checks) if repeats == 1}
    twice = {metric for metric, _, repeats in outcome(checks) if repeats == 2}
    assert once == {
        *("tcp_sustained", "connect_sustained", "connect_faults", "tcp_many", "tcp_many_lost"),
        *("occasional_packet", "occasional_upcalls", "idle_tcp", "idle_udp", "idle_multicast"),
    }
    assert {check.metric for check in checks if check.ip == 6} == {
        *("tcp", "udp", "latency", "latency_p99", "udp_fragments", "first_packet"),
        *("udp_multicast", "udp_multicast_faults"),
    }
    one_way = {check.metric for check in checks} - {
        check.metric for check in checks if check.direction == "reverse"
    }
    assert one_way == {
        *("heartbeat", "idle_cpu", "idle_memory", "idle_packets"),
        *("occasional_packet", "occasional_upcalls"),
    }
    again = {check.metric for check in checks if check.stage == "aged"}
    assert again == {check.metric for check in checks} - once - twice - {"heartbeat"}


def test_applications_are_judged_also_after_another_failure(script, gate):
    script.gives("veth", 0.5, workload="udp")
    script.gives("veth", 2000, workload="first_packet")
    failed = {check.metric for check in gate("udp", "first_packet") if check.verdict == "fail"}
    assert failed == {"udp", "first_packet"}


def test_an_idle_flow_opens_before_the_others_and_speaks_after_them(script, gate):
    gate("idle_tcp", "tcp_sustained", families=(4,))
    assert script.opened[-4:] == ["idle_tcp"] * 2 + ["tcp_sustained"] * 2
    *_, last = script.builds.values()
    assert [load.workload for load in last.ran] == ["tcp_sustained", "idle_tcp"]


@pytest.mark.parametrize(("wait", "verdict"), [(1, "pass"), (2500, "fail")])
def test_a_soak_ends_with_the_idle_flows(script, gate, wait, verdict):
    def reads(build, load):
        is_woken = build.is_new and load.workload == "idle_tcp" and script.run.results.soaks
        return wait if is_woken else 1

    script.reads = reads
    checks = gate("udp", "idle_tcp", families=(4,), soak_seconds=8)
    assert ("idle_tcp", verdict, 1) in outcome(checks, "soaked")


def test_every_workload_of_the_gate_has_a_tolerance_of_its_own_or_the_default():
    stated = PLAN.limits.section("tolerance")
    metrics = [metric.name for name in EVERYTHING for metric in WORKLOADS[name].metrics]
    assert [name for name in metrics if stated.get(name) is None] == [
        "tcp",
        "udp",
        "latency",
        "connect",
    ]
    assert stated.tcp_unconstrained <= 0.15


@pytest.mark.parametrize(("families", "ips"), [((4,), {4}), ((6,), {6})])
def test_one_family_alone_carries_every_workload(gate, families, ips):
    checks = gate("tcp", "udp_mtu", "connect", families=families)
    assert ({check.ip for check in checks}, len(checks)) == (ips, 4)


def test_a_slow_repeat_that_comes_late_is_still_seen(script, gate):
    script.gives("veth", *[1] * 7, *[0.7] * 40, workload="connect")
    assert {check.verdict for check in gate("connect")} == {"fail"}


def test_a_sustained_sample_that_looks_worse_is_confirmed_before_it_fails(script, gate):
    script.gives("veth", 0.01, workload="tcp_sustained")
    assert outcome(gate("tcp_sustained")) == {("tcp_sustained", "fail", 2)}
    script.gives("veth", 0.7, 1, 1, 1, 1, workload="tcp_sustained")
    assert outcome(gate("tcp_sustained")) == {("tcp_sustained", "pass", 3)}


def test_a_slowdown_that_comes_with_age_fails_and_each_try_ages_its_build(script, gate):
    script.gives("veth", 0.5, workload="connect", stage="aged")
    checks = gate("connect", "tcp_sustained")
    assert outcome(checks, "aged") == {("connect", "fail", 2)}
    assert {verdict for _, verdict, _ in outcome(checks)} == {"pass"}
    assert all(("tcp_sustained", "unconstrained") in loads for _, loads in script.rounds[8:])


def test_a_red_test_sends_no_sustained_traffic_and_says_so(script, gate):
    script.gives("veth", 0.5, workload="connect")
    assert {check.metric for check in gate("connect", "tcp_sustained")} == {"connect"}
    text = coverage.statements(worded(script.run.results))
    assert "Not tested on veth, since a check had failed by then: tcp_sustained." in text


def test_plain_harm_in_slow_rounds_does_not_wait_for_eight_repeats(script, gate):
    script.seconds_a_round = 15
    script.gives("veth", 0.1, 0.12, workload="connect")
    assert outcome(gate("connect", "udp_mtu")) == {
        ("connect", "fail", 3),
        ("udp_mtu", "inconclusive", 3),
    }


@pytest.mark.parametrize(("forward", "reverse"), [(0.7, 0.7), (1, 0.5)])
def test_two_directions_fail_together_at_their_tolerance_and_alone_at_a_wider_one(
    script, gate, forward, reverse
):
    tails = {"forward": 1 / forward, "reverse": 1 / reverse}
    script.reads = lambda build, load: {
        "latency": 1,
        "latency_p99": tails[load.direction] if build.is_new and load.ip == 4 else 1,
    }
    checks = gate("latency", directions=DIRECTIONS, families=(4,))
    failed = [check for check in checks if check.verdict == "fail"]
    limits = {(check.limit, len(check.pooled_ways)) for check in failed}
    of_both_ways = (0.75, 2)
    of_one_way = (0.75 ** math.sqrt(2), 0)
    if forward == reverse:
        assert limits == {of_both_ways}
    else:
        assert limits == {of_both_ways, of_one_way}
        assert {check.direction for check in failed} == {"reverse"}


@pytest.mark.parametrize(("speed", "is_better"), [(1.04, False), (1.06, True)])
def test_only_what_is_surely_past_half_the_tolerance_is_improved(script, gate, speed, is_better):
    script.gives("veth", speed, workload="connect")
    assert [check.is_improvement for check in gate("connect")] == [is_better]


@pytest.mark.parametrize(("cost", "verdict"), [(0.5, "pass"), (30, "fail")])
def test_a_cost_near_zero_is_judged_by_what_it_adds(script, gate, cost, verdict):
    script.gives("veth", 0, workload="heartbeat", target="reference")
    script.gives("veth", cost, workload="heartbeat")
    (check,) = gate("heartbeat")
    assert (check.verdict, check.value) == (verdict, pytest.approx(50 / (50 + cost)))


@pytest.mark.parametrize("values", [[None], [1, 1, 1, None]])
def test_what_dies_on_the_new_side_fails_and_the_rest_is_still_judged(script, gate, values):
    script.gives("veth", *values, workload="udp_mtu")
    checks = gate("udp_mtu", "connect")
    assert outcome(checks) == {("udp_mtu", "fail", len(values)), ("connect", "pass", 8)}
    assert [check.metric for check in checks if check.is_dead] == ["udp_mtu"]


def test_what_the_old_side_never_carried_is_not_covered_but_what_it_loses_is_red(script, gate):
    script.gives("veth", None, workload="udp_mtu", target="reference")
    assert outcome(gate("udp_mtu", "connect")) == {("connect", "pass", 8)}
    text = coverage.statements(worded(script.run.results))
    assert "Not tested on veth, since the old side does not carry it: udp_mtu." in text
    with pytest.raises(DeadTraffic):
        gate("udp_mtu")
    script.gives("veth", 1, None, workload="udp_mtu", target="reference")
    with pytest.raises(DeadTraffic):
        gate("udp_mtu", "connect")


def test_a_load_that_wrecks_its_fabric_does_not_keep_the_others_from_being_judged(script, gate):
    wrecked = []

    def dies(build, load, _):
        if load.workload == "udp_gso":
            wrecked.append(build)
        return any(build is wreck for wreck in wrecked)

    script.dies = dies
    assert outcome(gate("udp_gso", "udp_mtu")) == {("udp_mtu", "pass", 4)}


@pytest.mark.parametrize("render", [page.render, terminal.render_details])
def test_the_report_and_the_verbose_ending_say_what_it_covered(script, gate, render):
    gate("connect", "tcp_sustained", families=(4,))
    text = "".join(render(worded(script.run.results))).replace("\\", "")
    for words in (
        "forward: connect within 5%; tcp_sustained within 45%",
        "8 repeats, which carried 10.0 GB in 10 s",
        "in 1 repeat: 1.00 GB forward in 1 s, short of 1.30 GB; then 1 of the short checks again",
        "--metrics leaves it out: tcp; udp; latency;",
        "--ip leaves it out: IPv6",
        "--directions leaves it out: reverse",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("10.77.0.1/24", "fdfb::a4d:1/120"),
        ("10.77.0.1/32", "fdfb::a4d:1/128"),
        ("10.77.0.1", "fdfb::a4d:1"),
        ("default", "fdfb::/96"),
        ("127.0.0.1", "::1"),
    ],
)
def test_an_address_has_an_ipv6_address_of_the_same_shape(address, expected):
    assert ipv6_address_for(address) == expected


@pytest.mark.parametrize(
    ("speeds", "soaked", "verdict"),
    [
        ([2, *[1] * 99], 0.97, "pass"),
        ([2, *[1] * 99], 0.7, "fail"),
        ([2, 1, 1, 1], 0.97, "inconclusive"),
    ],
)
def test_one_disturbed_repeat_does_not_blur_a_soak_but_repeats_of_two_speeds_do(
    script, gate, speeds, soaked, verdict
):
    def reads(build, _):
        usual = soaked if script.run.results.soaks else speeds[build.number % len(speeds)]
        return usual if build.is_new else 1

    script.reads = reads
    checks = gate("udp", families=(4,), soak_seconds=8)
    assert ("udp", verdict, 1) in outcome(checks, "soaked")


def test_an_early_failure_stands_whatever_the_later_repeats_read(script, gate):
    script.gives("veth", *[0.3] * 3, *[1] * 99, workload="connect")
    assert outcome(gate("connect")) == {("connect", "fail", 3)}


def test_one_collapsed_period_of_a_long_soak_is_not_trimmed_away(script, gate):
    def reads(build, _):
        soaks = script.run.results.soaks
        return 0.01 if build.is_new and soaks and len(soaks[0].seconds) == 40 else 1

    script.reads = reads
    checks = gate("udp", families=(4,), soak_seconds=72)
    assert ("udp", "inconclusive", 1) in outcome(checks, "soaked")


def test_the_build_that_a_command_acted_on_outlasts_the_preflight(script, gate):
    script.start(reference=HERE)
    fabric = Bench(script.run, "test", workloads=["udp"]).fabric(veth())
    fabric.run("left", "true")
    (first,) = (build for build in script.builds.values() if build.is_new)
    assert is_no_slower(fabric)
    assert first.ran


def test_a_fabric_that_carries_nothing_does_not_pass_by_idling(script, gate):
    script.dies = lambda _, load, __: load.ip == 6
    with pytest.raises(DeadTraffic):
        gate("tcp", "idle_cpu", families=(6,))


def test_a_soak_with_nothing_to_send_is_red(script, gate):
    script.gives("veth", None, workload="udp", target="reference")
    with pytest.raises(DeadTraffic, match="soak"):
        gate("udp", "udp_mtu", soak_seconds=8)
