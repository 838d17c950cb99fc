"""What a run's schedule holds, and how the sampler follows it."""

from contextlib import suppress
from dataclasses import replace

import pytest
from scripted import HERE, NOISY, PLAN
from whole_gate import GATE, OF_THE_LOADED_SWITCH, TOPOLOGIES, run_gate

from fabricbench.agent.operations.tables.kinds import TABLES
from fabricbench.api import Bench, Metric, Probe, Reading, Workload, is_no_slower
from fabricbench.claims.deciding import ChecksFailed
from fabricbench.environments.timings import Timings
from fabricbench.errors import (
    ClaimFailed,
    DaemonDied,
    DeadTraffic,
    FabricbenchError,
    FabricError,
    Inconclusive,
    MissingPrerequisite,
)
from fabricbench.model.request import Request
from fabricbench.model.workloads import DIRECTIONS
from fabricbench.registry.bundled import bundled_registry
from fabricbench.report import schedule_text, wording
from fabricbench.schedule import duration
from fabricbench.schedule.making import make_schedule
from fabricbench.schedule.values import Outline
from topologies.linux_node import Interfaces, linux_node
from topologies.namespace_link import veth

REGISTRY = bundled_registry().sent_by("generator")
COMPARISON = replace(PLAN, reference=HERE, directions=DIRECTIONS)


def schedule_of_gate(change, **plan):
    plan = replace(COMPARISON, changes=frozenset({change}), **{"chooses_tests": True, **plan})
    return make_schedule(plan, REGISTRY, GATE)


def workloads_of(schedule):
    return {scheduled.load.workload for test in schedule.tests.values() for scheduled in test.loads}


def gate(script, *workloads, **plan):
    script.start(reference=HERE, families=(4,), **plan)
    with suppress(ClaimFailed, Inconclusive):
        is_no_slower(Bench(script.run, "test", workloads).fabric(veth()))
    return {check.metric: (check.verdict, check.instances) for check in script.run.results.checks}


def orders_of_workloads(script):
    """Return the workloads that each build of the new side ran."""
    return [
        [load.workload for load in build.ran] for build in script.builds.values() if build.is_new
    ]


@pytest.mark.parametrize(
    ("change", "left_out", "kept"),
    [
        ("tune", {"upgrade"}, {"restart", "nft_rules"}),
        ("kernel", {"upgrade"}, {"restart", "nft_rules"}),
        ("ovs", {"nft_rules"}, {"restart", "upgrade"}),
    ],
)
def test_a_gate_leaves_out_what_its_change_cannot_affect_and_lists_it(change, left_out, kept):
    schedule = schedule_of_gate(change)
    of_tests = [omission for test in schedule.tests.values() for omission in test.omissions]
    listed = {omission.workload for omission in (*schedule.omissions, *of_tests)}
    assert kept <= workloads_of(schedule)
    assert left_out <= listed - workloads_of(schedule)


@pytest.mark.parametrize(
    "plan", [{"chooses_tests": False}, {"request": Request(metrics=("upgrade",))}]
)
def test_what_the_user_selects_runs_whatever_the_change(plan):
    assert "upgrade" in workloads_of(schedule_of_gate("tune", **plan))


@pytest.mark.parametrize(("change", "place_of_traffic"), [("tune", 0), ("kernel", 1), ("ovs", -1)])
def test_the_likely_tests_come_first(change, place_of_traffic):
    assert list(schedule_of_gate(change).tests)[place_of_traffic] == "traffic"


def test_the_plan_gives_repeats_omissions_and_a_time_that_grows_with_a_soak():
    def printed(**plan):
        schedule = schedule_of_gate("tune", **plan)
        seconds = duration.seconds_by_test(schedule, COMPARISON, REGISTRY.workloads, slowness=1)
        return "\n".join(schedule_text.lines(schedule, seconds)), sum(seconds.values())

    text, seconds = printed()
    assert "  8 repeats: tcp, udp, latency, connect\n" in text
    assert "Left out, since this kind of change cannot affect it: upgrade" in text
    assert printed(soak_seconds=600)[1] == pytest.approx(seconds + 600)


def test_a_healthy_gate_takes_just_the_scheduled_repeats(script):
    script.start(outlines=GATE, reference=HERE, directions=DIRECTIONS)
    assert run_gate(script) == "green"
    scheduled = {
        (test_id, member.load): member.repeats.least
        for test_id, test in script.run.schedule.tests.items()
        for member in test.loads
    }
    measured = {
        (test_id, load): sum(load in build.ran for build in script.builds.values() if build.is_new)
        for test_id, load in scheduled
        if test_id == "traffic" and load.workload not in GATE[1].metrics
    }
    assert measured.items() <= scheduled.items()
    on_the_loaded_switch = [
        build for build in script.builds.values() if build.is_new and build.fabric == "linux_bridge"
    ]
    assert len(on_the_loaded_switch) == 1


def endings_of_brief_tests(script, outlines=OF_THE_LOADED_SWITCH):
    """Run these tests to their ends, and return the kind of error of each that does not pass."""
    script.start(outlines=outlines, reference=HERE)
    errors = {}
    for test in script.run.schedule.tests:
        try:
            is_no_slower(Bench(script.run, test).fabric(TOPOLOGIES["linux_bridge"]))
        except FabricbenchError as error:
            errors[test] = type(error)
    return errors


def test_tests_that_share_builds_each_get_their_own_verdict(script):
    script.gives("linux_bridge", 1000, workload="port_churn")
    assert endings_of_brief_tests(script) == {"churn": ChecksFailed}


@pytest.mark.parametrize("side", ["subject", "reference"])
@pytest.mark.parametrize("error", [DaemonDied, FabricError, MissingPrerequisite, DeadTraffic])
def test_a_shared_build_that_breaks_just_once_is_the_fault_of_that_loads_test(script, side, error):
    errors = [error("it broke")]

    def dies(build, load, _):
        if (build.target, load.workload) == (side, "port_churn") and errors:
            script.next_error = errors.pop()
            return True
        return False

    script.dies = dies
    is_a_dead_check = (side, error) == ("subject", DeadTraffic)
    assert endings_of_brief_tests(script) == {"churn": ChecksFailed if is_a_dead_check else error}


def test_a_restart_comes_last_on_a_shared_build_whatever_the_order_of_the_tests(script):
    assert endings_of_brief_tests(script, OF_THE_LOADED_SWITCH[::-1]) == {}
    first_repeat = orders_of_workloads(script)[0]
    assert (first_repeat[0], first_repeat[-2:]) == ("tcp", ["restart", "upgrade"])


@pytest.mark.parametrize("metric", ["controller_restart", "own"])
def test_what_may_not_follow_other_workloads_has_builds_of_its_own(metric):
    registry = bundled_registry()
    registry.add_metric(Metric("own", "ms"), Unused)
    apart = replace(GATE[1], test="apart", metrics=(metric,))
    schedule = make_schedule(COMPARISON, registry, [*OF_THE_LOADED_SWITCH, apart])
    assert schedule.tests["apart"].shared_loads == ()
    assert metric not in {shared.load.workload for shared in schedule.tests["churn"].shared_loads}


def test_further_repeats_send_only_what_is_still_open(script):
    script.gives("veth", *NOISY, workload="connect")
    gate(script, "idle_cpu", "udp_mtu", "udp", "connect")
    orders = orders_of_workloads(script)
    assert orders[:4] == [["udp", "connect", "udp_mtu", "idle_cpu"]] * 4
    assert orders[4:8] == [["udp", "connect"]] * 4
    assert orders[-1] == ["connect"]


def test_a_load_that_looks_harmed_is_repeated_after_the_loads_that_may_harm_it(script):
    script.gives("veth", *(0.96 * value for value in (0.9, 1 / 0.9)), workload="connect")
    gate(script, "udp", "connect")
    assert orders_of_workloads(script)[8] == ["udp", "connect"]


def test_a_table_that_looks_harmed_is_repeated_without_the_tables_before_it():
    outline = Outline("tables", tuple(TABLES), Timings(), is_brief=True)
    tables = make_schedule(COMPARISON, REGISTRY, [outline]).tests["tables"]
    assert len({scheduled.section for scheduled in tables.loads}) == len(TABLES)


def test_a_side_path_has_fewer_repeats_and_no_tail(script):
    script.start(reference=HERE, families=(4,))
    bench = Bench(script.run, "test", ["latency"])
    placed = bench.fabric(linux_node(1, Interfaces())).along_its_paths(bench.scheduled.loads)
    by_path = {each.load.direction: (each.repeats.least, each.has_tail) for each in placed}
    assert (by_path["to_node"], by_path["service"]) == ((8, True), (4, False))


def test_a_gate_goes_straight_to_a_badly_harmed_load_and_ends_with_its_failure(script):
    script.gives("veth", 0.5, workload="udp")
    verdicts = gate(script, "udp", "connect", "udp_mtu", stops_at_failure=True)
    assert verdicts == {
        "udp": ("fail", 3),
        "connect": ("inconclusive", 1),
        "udp_mtu": ("inconclusive", 1),
    }
    verdicts = gate(script, "udp", "connect", "udp_mtu", stops_at_failure=False)
    assert (verdicts["connect"], verdicts["udp_mtu"]) == (("pass", 8), ("pass", 4))


class Unused(Probe):
    def peak(self, length):
        raise AssertionError("the script answers for it")


@pytest.mark.parametrize(
    ("new", "old", "verdict", "words"),
    [
        ({"a", "b"}, {"a", "b"}, "pass", ""),
        ({"a", "c"}, {"a", "b"}, "fail", "c"),
        (0, 0, "pass", ""),
        (1001, 1000, "fail", "1 port more"),
    ],
)
def test_an_exact_check_needs_one_repeat_and_allows_no_difference(script, new, old, verdict, words):
    def reads(build, load):
        figure = new if build.is_new else old
        if isinstance(figure, set):
            return Reading({}, sets={"open_ports": frozenset(figure)})
        return Reading({"open_ports": figure})

    metric = Metric("open_ports", "port", is_exact=True)
    script.registry.add_workload(Workload("open_ports", (metric,)), Unused)
    script.reads = reads
    assert gate(script, "open_ports") == {"open_ports": (verdict, 1)}
    assert len(script.rounds) == 1
    assert words in wording.sentence(script.run.results.checks[0])


def test_an_exact_metric_beside_a_measured_one_names_the_direction_that_differs(script):
    def reads(build, load):
        is_closed = build.is_new and load.direction == "reverse"
        return Reading({"scan": 1}, sets={"open_ports": frozenset() if is_closed else {"22"}})

    metrics = Metric("scan", "ms"), Metric("open_ports", "port", is_exact=True)
    script.registry.add_workload(Workload("scan", metrics), Unused)
    script.reads = reads
    gate(script, "scan", directions=DIRECTIONS)
    checks = script.run.results.checks
    assert [(check.metric, check.direction) for check in checks if check.verdict != "pass"] == [
        ("open_ports", "reverse")
    ]
