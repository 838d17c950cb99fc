"""Several tests' fabrics in the same rounds, and the intervals of their chart."""

import math
import random
from itertools import product

import pytest

from fabricbench.api import Bench, measure
from fabricbench.errors import DeadTraffic, FabricError, MissingPrerequisite
from fabricbench.sampling import lineup, sampler
from fabricbench.sampling.rounds import Turns
from fabricbench.stats import levels
from topologies.ovs_chain import chain

CHAINS = [chain(n, "patch") for n in range(2, 8)]
NAMES = {each.name for each in CHAINS}


def lined_up(script, topology, groups=None):
    bench = Bench(script.run, topology.name)
    bench.line_up(groups or [[each] for each in CHAINS])
    return bench.fabric(topology)


def reaches_floor(script, topology, metric="tcp"):
    fabric = lined_up(script, topology)
    try:
        fabric.bench.build()
        return measure(fabric, metric).reaches(0.1)
    finally:
        fabric.bench.close()


@pytest.fixture
def breaks(script, monkeypatch):
    """Makes the builds of the named fabrics raise, so many times each."""
    script.start(tests=40)

    def break_them(names, kind, times=math.inf):
        left = dict.fromkeys(names, times)

        def build_all(builds):
            attempts.append(builds)
            for build in builds:
                if left.get(build.topology.name):
                    left[build.topology.name] -= 1
                    error = kind(f"{build.topology.name} is broken")
                    error.culprit = build
                    raise error

        monkeypatch.setattr(sampler, "build_all", build_all)
        return attempts

    attempts = []
    return break_them


def test_the_first_test_keeps_its_own_time_for_further_looks(script):
    script.start(tests=40)
    script.seconds_a_round = 15
    script.gives(CHAINS[0].name, 0.13, 0.7, *[0.3] * 20)
    assert reaches_floor(script, CHAINS[0])
    assert script.verdicts[0][1] > 3


def test_the_first_test_takes_the_samples_of_all_in_the_same_rounds(script):
    script.start(tests=40)
    assert all(reaches_floor(script, each) for each in CHAINS)
    assert [names for names, _ in script.rounds] == [NAMES] * 3
    assert len({tuple(each.rounds) for each in script.run.results.measurements}) == 1


def test_a_precision_that_the_budget_cannot_buy_still_leaves_every_test_its_verdict(script):
    script.start(tests=len(CHAINS), precision=1e-5, budget_seconds=120)
    script.run.budget.start({})
    script.seconds_a_round = 3
    assert all(reaches_floor(script, each) for each in CHAINS)
    assert 60 < script.now < 120


@pytest.mark.parametrize(("free_mib", "at_once"), [(100, 1), (1300, 2), (100_000, 3)])
def test_few_large_fabrics_stand_at_once_and_groups_stay_whole(
    script, monkeypatch, free_mib, at_once
):
    monkeypatch.setattr(lineup, "available_mib", lambda: free_mib)
    groups = [[chain(n, "patch"), chain(n, "veth")] for n in (30, 31, 32, 33)]
    batches = lined_up(script, groups[0][0], groups).bench.sampler.batches()
    found = sorted([side.topology.name for side in batch] for batch in batches)
    parts = (groups[first : first + at_once] for first in range(0, len(groups), at_once))
    assert found == [[k.name for group in part for k in group] for part in parts]


def test_a_change_is_judged_on_its_own_fabric(script):
    script.start(reference=script.run.plan.target)
    assert {side.topology for side in lined_up(script, CHAINS[0]).bench.sampler.sides} == {
        CHAINS[0]
    }


@pytest.mark.parametrize(
    ("kind", "times"),
    [*product((FabricError, DeadTraffic), (1, math.inf)), (MissingPrerequisite, math.inf)],
)
def test_a_fault_is_raised_in_its_own_fabrics_test_and_in_no_other(script, breaks, kind, times):
    breaks(["patch-4"], kind, times)
    for each in CHAINS:
        if each.name == "patch-4":
            with pytest.raises(kind, match="patch-4 is broken"):
                reaches_floor(script, each)
        else:
            assert reaches_floor(script, each)
    assert [names for names, _ in script.rounds] == [NAMES - {"patch-4"}] * 3
    assert bool(script.run.results.notes) == (kind is not MissingPrerequisite)


def test_a_fault_after_its_fabrics_test_has_run_is_not_lost(script, breaks):
    assert reaches_floor(script, CHAINS[0])
    breaks([CHAINS[0].name], FabricError)
    with pytest.raises(FabricError, match="patch-2 is broken"):
        reaches_floor(script, CHAINS[1], "udp")


def test_one_dead_workload_fails_only_the_test_of_that_workload(script, monkeypatch):
    def measure_once(turns, *_):
        monkeypatch.setattr(Turns, "measure", usual)
        error = DeadTraffic("udp does not get through")
        error.culprit = next(k for k in turns._builds.values() if k.topology == CHAINS[1])
        raise error

    usual = Turns.measure
    monkeypatch.setattr(Turns, "measure", measure_once)
    assert reaches_floor(script, CHAINS[0], "udp")
    assert reaches_floor(script, CHAINS[1], "tcp")
    with pytest.raises(DeadTraffic):
        reaches_floor(script, CHAINS[1], "udp")


def test_what_breaks_every_fabric_is_not_tried_on_each_in_each_test(script, breaks):
    attempts = breaks(NAMES, FabricError)
    for each in CHAINS:
        with pytest.raises(FabricError, match=each.name):
            reaches_floor(script, each)
    assert len(attempts) == len(CHAINS)


def test_the_machines_drift_moves_no_point_against_another_and_widens_no_bar():
    drift = {1: 1, 2: 0.5, 3: 2}
    points = [{number: level * each for number, each in drift.items()} for level in (8, 2)]
    points[0][4] = 1000  # a round that the other was not in
    assert levels.in_same_rounds(points) == [pytest.approx((k, k, k)) for k in (8, 2)]


def test_a_bar_holds_its_true_level_nineteen_times_in_twenty():
    noise, held = random.Random(16), []
    for _ in range(400):
        points = [{k: noise.lognormvariate(0, 0.2) for k in range(3)} for _ in range(5)]
        held += [low < 1 < high for _, low, high in levels.in_same_rounds(points)]
    assert sum(held) / len(held) == pytest.approx(0.95, abs=0.015)
