"""Several tests' fabrics in the same rounds, and the one rate that each has."""

import math
from itertools import product

import pytest

from fabricbench.api import Bench, measure, throughput
from fabricbench.errors import ClaimFailed, DeadTraffic, FabricError, MissingPrerequisite
from fabricbench.model.results import Chart, Ending
from fabricbench.report import charts
from fabricbench.sampling import fabric_group
from topologies.ovs_chain import chain

CHAINS = [chain(bridges, "patch") for bridges in range(2, 8)]
NAMES = {topology.name for topology in CHAINS}


def lined_up(script, topology, groups=None):
    """Return the fabric of one test of a chart. By default, the chart has all of CHAINS."""
    bench = Bench(script.run, topology.name)
    bench.line_up(groups or [[member] for member in CHAINS])
    return bench.fabric(topology)


def reaches_floor(script, topology, metric="tcp"):
    """Run one test of the chart, from its set-up to its end, against a floor of 0.1."""
    fabric = lined_up(script, topology)
    try:
        fabric.bench.build()
        return measure(fabric, metric).reaches(0.1)
    finally:
        fabric.bench.close()


@pytest.fixture
def breaks(script):
    """Return a function that makes the named fabrics fail to build, so many times each."""
    script.start(tests=40)

    def break_them(names, kind, times=math.inf):
        failures_left = dict.fromkeys(names, times)

        def error(build):
            if failures_left.get(build.fabric):
                failures_left[build.fabric] -= 1
                return kind(f"{build.fabric} is broken")
            return None

        script.breaks = error

    return break_them


def test_the_first_test_keeps_its_own_time_for_further_looks(script):
    script.start(tests=40)
    script.seconds_a_round = 15
    script.gives(CHAINS[0].name, 0.08, 0.5, *[0.2] * 20)
    assert reaches_floor(script, CHAINS[0])
    assert script.verdicts[0][1] > 3


def test_the_first_test_takes_the_samples_of_all_in_the_same_rounds(script):
    script.start(tests=40)
    assert all(reaches_floor(script, topology) for topology in CHAINS)
    assert [names for names, _ in script.rounds] == [NAMES] * 3
    assert len({tuple(flow.rounds) for flow in script.run.results.measurements}) == 1


def test_a_precision_that_the_budget_cannot_buy_still_leaves_every_test_its_verdict(script):
    script.start(tests=len(CHAINS), precision=1e-5, budget_seconds=120)
    script.run.budget.start({})
    script.seconds_a_round = 3
    assert all(reaches_floor(script, topology) for topology in CHAINS)
    assert 60 < script.now < 120


@pytest.mark.parametrize(("free_mib", "groups_at_once"), [(100, 1), (1300, 2), (100_000, 3)])
def test_few_large_fabrics_stand_at_once_and_groups_stay_whole(
    script, monkeypatch, free_mib, groups_at_once
):
    monkeypatch.setattr(fabric_group, "available_mib", lambda: free_mib)
    groups = [[chain(n, "patch"), chain(n, "veth")] for n in (30, 31, 32, 33)]
    everything = lined_up(script, groups[0][0], groups).bench.sampler.group
    batches = everything.batches(everything.sides)
    names_by_batch = sorted([side.topology.name for side in batch] for batch in batches)
    names = [topology.name for group in groups for topology in group]
    size = 2 * groups_at_once
    assert names_by_batch == [names[first : first + size] for first in range(0, len(names), size)]


def test_a_change_is_judged_on_its_own_fabric(script):
    script.start(reference=script.run.plan.target)
    sides = lined_up(script, CHAINS[0]).bench.sampler.group.sides
    assert {side.topology for side in sides} == {CHAINS[0]}


@pytest.mark.parametrize(
    ("kind", "times"),
    [*product((FabricError, DeadTraffic), (1, math.inf)), (MissingPrerequisite, math.inf)],
)
def test_a_fault_is_raised_in_its_own_fabrics_test_and_in_no_other(script, breaks, kind, times):
    breaks(["patch-4"], kind, times)
    for topology in CHAINS:
        if topology.name == "patch-4":
            with pytest.raises(kind, match="patch-4 is broken"):
                reaches_floor(script, topology)
        else:
            assert reaches_floor(script, topology)
    assert [names for names, _ in script.rounds] == [NAMES - {"patch-4"}] * 3


def test_a_fault_after_its_fabrics_test_has_run_is_not_lost(script, breaks):
    assert reaches_floor(script, CHAINS[0])
    breaks([CHAINS[0].name], FabricError)
    with pytest.raises(FabricError, match="patch-2 is broken"):
        reaches_floor(script, CHAINS[1], "udp")


def test_one_dead_workload_fails_only_the_test_of_that_workload(script):
    script.gives(CHAINS[1].name, None, workload="udp")
    assert reaches_floor(script, CHAINS[0], "udp")
    assert reaches_floor(script, CHAINS[1], "tcp")
    with pytest.raises(DeadTraffic):
        reaches_floor(script, CHAINS[1], "udp")


def test_traffic_that_dies_after_its_fabrics_test_has_run_is_not_lost(script):
    script.start(tests=40)
    script.gives(CHAINS[0].name, 1, 1, 1, None)
    script.gives(CHAINS[1].name, 0.08, 0.5, *[0.2] * 20)
    assert reaches_floor(script, CHAINS[0])
    with pytest.raises(DeadTraffic):
        reaches_floor(script, CHAINS[1])
    assert reaches_floor(script, CHAINS[2])


def test_what_breaks_every_fabric_is_not_tried_on_each_in_each_test(script, breaks):
    breaks(NAMES, FabricError)
    for topology in CHAINS:
        with pytest.raises(FabricError, match=topology.name):
            reaches_floor(script, topology)
    assert len(script.builds) == len(CHAINS)


def test_a_ratio_is_the_quotient_of_the_rates_shown_though_it_took_further_rounds(script):
    script.start(tests=40)
    script.gives(CHAINS[0].name, 4, 5, 4.4, 5.5, 6)
    assert all(reaches_floor(script, topology) for topology in CHAINS[:2])
    top = lined_up(script, CHAINS[0])
    assert throughput(top) / throughput(top.bench.fabric(CHAINS[1])) >= 3.9
    of_top, of_bottom, ratio = script.run.results.checks
    assert of_top.instances == ratio.instances > 3
    assert ratio.value == pytest.approx(of_top.value / of_bottom.value)
    rates_shown = {flow.value for flow in script.run.results.measurements if flow.form == "peak"}
    assert sorted(rates_shown) == pytest.approx([of_bottom.value, of_top.value])


def test_the_chart_has_the_intervals_of_the_table(script, monkeypatch):
    script.start(tests=40)
    script.gives(CHAINS[0].name, 4, 5, 4.4)
    assert all(reaches_floor(script, topology) for topology in CHAINS)
    results = script.run.results
    drawn = []
    results.charts = [Chart("chains", "Peaks", "bridges")]
    results.tests = [
        Ending(topology.name, "chains", {"bridges": len(topology.nodes)}, "passed")
        for topology in CHAINS
    ]
    monkeypatch.setattr(charts, "_draw_by_number", lambda _, __, points: drawn.extend(points))
    assert len(list(charts.draw_all(results))) == 1
    assert [(point.value, (point.low, point.high)) for point in drawn] == [
        (check.value, check.interval) for check in results.checks
    ]


def test_a_floor_that_later_rounds_show_to_fail_is_not_left_green(script):
    script.start(tests=40)
    script.gives(CHAINS[0].name, 1, 1, 1, *[0.01] * 99)
    script.gives(CHAINS[1].name, 0.08, 0.125)
    assert reaches_floor(script, CHAINS[0])
    with pytest.raises(ClaimFailed, match=CHAINS[0].name):
        reaches_floor(script, CHAINS[1])
    assert script.verdicts[0][0] == "fail"


def test_a_fabric_that_broke_under_traffic_fails_its_claim_and_not_its_set_up(script):
    script.gives(CHAINS[1].name, 0)
    assert reaches_floor(script, CHAINS[0])
    fabric = lined_up(script, CHAINS[1])
    fabric.bench.build()
    with pytest.raises(FabricError, match="gave 0"):
        throughput(fabric).reaches(0.1)
