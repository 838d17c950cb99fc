"""`fabricbench compare`, on scripted samples."""

import random
from dataclasses import replace

import pytest
from scripted import HERE

from fabricbench.api import Bench, is_no_slower, load_results
from fabricbench.claims.baseline_files import load_baselines
from fabricbench.errors import BadInput, DeadTraffic, FabricError, MissingPrerequisite, OutOfTime
from fabricbench.model.plan import Candidate
from fabricbench.model.results import Ending
from fabricbench.report import markdown, page, terminal
from fabricbench.report.stored_text import worded
from topologies.namespace_link import veth


def start_with(script, *names, **plan):
    """Begin a comparison of candidates with these names."""
    candidates = tuple(Candidate(name, HERE) for name in names)
    script.start(reference=HERE, candidates=candidates, directions=("forward",), **plan)
    script.run.budget.start({})


def give(script, workload, *values):
    """Let the candidates read these values for a workload, in their order. None is dead."""
    for number, value in enumerate(values, start=1):
        script.gives("veth", value, workload=workload, target=f"candidate-{number}")


def compare(script, *workloads):
    """Rank the candidates on these workloads, and return the worded ranking."""
    assert is_no_slower(Bench(script.run, "test", workloads=workloads).fabric(veth()))
    return worded(script.run.results).rankings[0]


def places(ranking):
    return [(standing.place, standing.candidate) for standing in ranking.standings]


def test_candidates_are_ordered_by_speed_and_equal_ones_share_a_place(script):
    start_with(script, "expensive", "free", "cheap", "equal")
    give(script, "connect", 7.5, 10, 9, 10.1)
    ranking = compare(script, "connect")
    assert places(ranking) == [(1, "equal"), (1, "free"), (3, "cheap"), (4, "expensive")]
    (row,) = ranking.rows
    assert (row.base, row.value, row.instances) == ("expensive", pytest.approx(7.5), 8)
    assert row.gaps["cheap"].ratio == pytest.approx(1.2)
    assert ranking.findings[:2] == [
        "equal and free tie: no difference is real.",
        "Beside free, cheap is slower on 1 of 1, most on connect (by 10%).",
    ]


def test_a_longer_round_trip_is_slower_and_a_trade_off_is_named(script):
    start_with(script, "a", "b", families=(4,))
    give(script, "latency", 100, 125)
    give(script, "udp", 1, 2)
    ranking = compare(script, "udp", "latency")
    assert places(ranking) == [(1, "a"), (2, "b")]
    assert ranking.findings == [
        "Beside a, b is slower on 2 of 3, most on latency (by 20%); latency_p99 (by 20%). "
        "It is faster on 1 of 3, most on udp (by 100%)."
    ]


def test_a_candidate_that_kills_a_workload_comes_last_and_the_rest_are_compared_on_it(script):
    start_with(script, "b", "fast but deaf", "c", families=(4,))
    give(script, "connect", 1, 2, 1)
    give(script, "udp", 1, None, 0.5)
    give(script, "udp_gso", None, None, None)
    ranking = compare(script, "connect", "udp", "udp_gso")
    assert places(ranking) == [(1, "b"), (2, "c"), (3, "fast but deaf")]
    assert [(row.base, set(row.gaps)) for row in ranking.rows][1] == ("b", {"c"})
    assert ranking.findings[-1] == "No candidate carries udp_gso."


def test_a_workload_that_the_first_candidate_lacks_is_one_ordinary_win(script):
    start_with(script, "none", "offloads off", families=(4,))
    give(script, "connect", 1, 0.4)
    give(script, "udp", 1, 0.4)
    give(script, "udp_gso", None, 1)
    ranking = compare(script, "connect", "udp", "udp_gso")
    assert places(ranking) == [(1, "none"), (2, "offloads off")]


def test_a_killed_workload_puts_two_candidates_in_order_whatever_else_is_undecided(script):
    start_with(script, "none", "deaf", families=(4,))
    give(script, "udp", 1, 2)
    give(script, "udp_mtu", 1, None)
    script.gives("veth", 0.7, 1.4, workload="connect", target="candidate-2")
    ranking = compare(script, "udp", "udp_mtu", "connect")
    assert places(ranking) == [(1, "none"), (2, "deaf")]
    assert {row.instances for row in ranking.rows if row.metric == "connect"} == {8}


def test_candidates_that_carry_nothing_are_no_pass(script):
    start_with(script, "a", "b")
    give(script, "udp", None, None)
    with pytest.raises(DeadTraffic):
        compare(script, "udp")


@pytest.mark.parametrize(
    ("broken", "kind"), [("candidate-1", FabricError), ("candidate-3", MissingPrerequisite)]
)
def test_a_candidate_that_cannot_build_loses_no_others_results(script, broken, kind):
    errors = {broken: kind("the script ended with status 1")}
    script.breaks = lambda build: errors.get(build.target)
    start_with(script, "a", "b", "c")
    give(script, "connect", 3, 2, 1)
    with pytest.raises(FabricError, match="status 1"):
        compare(script, "connect")
    first, second, last = script.run.results.rankings[0].standings
    assert (first.place, second.place, last.place, last.site) == (1, 2, None, broken)
    assert "status 1" in last.error


def test_a_budget_that_cuts_workloads_off_keeps_the_rest_and_is_inconclusive(script):
    start_with(script, "a", "b", budget_seconds=14)
    script.seconds_a_round = 1
    with pytest.raises(OutOfTime):
        compare(script, "connect", "tcp_sustained")
    assert [row.metric for row in script.run.results.rankings[0].rows] == ["connect"]


def test_equal_candidates_are_seldom_told_apart(script):
    noise = random.Random(16)
    told_apart = 0
    script.reads = lambda *_: noise.lognormvariate(0, 0.03)
    for _ in range(40):
        start_with(script, "a", "b", "c", families=(4,))
        if any(place != 1 for place, _ in places(compare(script, "connect"))):
            told_apart += 1
    assert told_apart <= 1


def test_what_every_candidate_lacks_is_a_skip(script):
    script.breaks = lambda _: MissingPrerequisite("there is no ovs-vswitchd")
    start_with(script, "a", "b")
    with pytest.raises(MissingPrerequisite):
        compare(script, "connect")


def test_a_ranking_is_stored_and_shown_with_its_names_as_text_and_is_no_baseline(script, tmp_path):
    name = "<b>|$x$.sh"
    start_with(script, "none", name)
    give(script, "connect", 1, 0.5)
    compare(script, "connect")
    results = worded(script.run.results)
    results.tests = [Ending("test", "links", {}, "passed")]
    results.exit_status = 0
    (tmp_path / "results.json").write_text(results.as_json())
    stored = load_results(tmp_path)
    assert stored.rankings == [replace(results.rankings[0], neighbours=[])]
    shown = terminal.render(stored)
    assert ["2", name, "50%", "slower"] in map(str.split, shown)
    assert shown[-1] == "RANKED: on veth, none takes first place."
    assert name not in page.render(stored) + markdown.render(stored)
    assert "The candidates on veth" in page.render(stored)
    with pytest.raises(BadInput, match="no baseline"):
        load_baselines([tmp_path], HERE)
