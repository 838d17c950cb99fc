"""Seeded simulations of the real loop: it keeps its stated error rates under unkind noise.

selftests/system/test_simulated_gates.py runs many more of the whole gate.
"""

import math
import random
from collections import Counter
from contextlib import suppress

import pytest
from scripted import HERE
from whole_gate import PAST_THE_LIMIT, OneCheckOnItsLimit, OneSlice, Scenario, outcomes

from fabricbench.api import Bench, is_no_slower, throughput
from fabricbench.errors import ClaimFailed, Inconclusive
from fabricbench.model.verdicts import judge_estimate
from fabricbench.report import wording
from fabricbench.stats.sequential import FALSE_ALARM, WRONG_PASS, Looks, Prior, estimate
from topologies.namespace_link import veth

LIMIT = 0.95
VETH = veth()


def normal(rng, deviation=0.03):
    return rng.gauss(0, deviation)


def heavy_tails(rng):
    """Student's t with two degrees of freedom, which has no finite variance."""
    return 0.02 * rng.gauss(0, 1) / math.sqrt(rng.expovariate(1))


def two_bands(rng):
    """One build in ten, on either side, is 7% slower for as long as it lives."""
    return rng.gauss(0, 0.005) + 0.07 * ((rng.random() < 0.1) - (rng.random() < 0.1))


def every_third(rng):
    return rng.gauss(0, 0.015) + math.log(0.7) * (rng.random() < 1 / 3)


def shares(script, claim, runs, **plan):
    found = Counter()
    for _ in range(runs):
        script.start(**plan)
        fabric = Bench(script.run, "test", workloads=["connect"], timings=OneSlice()).fabric(VETH)
        with suppress(ClaimFailed, Inconclusive):
            claim(fabric)
        found[script.verdicts[0][0]] += 1 / runs
    return found


def gates(script, noise, truth, runs):
    rng = random.Random(1)
    script.reads = lambda build, _: truth * math.exp(noise(rng)) if build.is_new else 1
    return shares(script, is_no_slower, runs, reference=HERE)


@pytest.mark.parametrize("noise", [normal, heavy_tails, two_bands])
def test_a_value_on_its_limit_seldom_passes_and_all_but_always_ends(script, noise):
    found = gates(script, noise, LIMIT, 200)
    assert (found["pass"] <= WRONG_PASS, found["inconclusive"] <= 0.02) == (True, True), found


@pytest.mark.parametrize("noise", [normal, heavy_tails])
def test_a_value_at_half_its_tolerance_seldom_fails(script, noise):
    assert gates(script, noise, math.sqrt(LIMIT), 150)["fail"] <= FALSE_ALARM


@pytest.mark.parametrize("noise", [normal, heavy_tails, two_bands])
def test_clear_cases_are_decided_and_never_wrongly(script, noise):
    assert gates(script, noise, 1, 50).keys() == {"pass"}
    assert gates(script, noise, 0.9, 50).keys() == {"fail"}


def test_a_slowdown_of_one_build_in_three_is_seen_19_times_in_20(script):
    assert gates(script, every_third, 1, 120)["pass"] <= 0.05 + 1e-9


def test_a_floor_keeps_both_rates_at_the_deviation_that_it_assumes(script):
    rng = random.Random(1)
    script.reads = lambda *_: rng.lognormvariate(0, 0.2)
    found = shares(script, lambda fabric: throughput(fabric).reaches(1), 150, tests=36)
    assert max(found["pass"], found["fail"]) <= WRONG_PASS, found


@pytest.mark.parametrize(("baselines", "builds"), [(1, 1), (3, 12)])
def test_a_baselines_interval_covers_the_drift_and_the_stored_runs_own_error(
    script, baselines, builds
):
    rng, passed = random.Random(1), 0

    def today(level):
        level *= rng.lognormvariate(0, 0.025)
        script.reads = lambda *_: level * rng.lognormvariate(0, 0.07)

    def stored():
        today(1)
        script.start(tests=36 // builds)
        assert throughput(Bench(script.run, "test", timings=OneSlice()).fabric(VETH)).reaches(0.01)
        return script.run.results

    for _ in range(runs := 120 // baselines):
        script.start(baselines={str(n): stored() for n in range(baselines)})
        today(0.87)
        with suppress(ClaimFailed, Inconclusive):
            passed += is_no_slower(Bench(script.run, "test", timings=OneSlice()).fabric(VETH))
    assert passed / runs <= WRONG_PASS


def test_a_healthy_whole_gate_is_green(script):
    assert outcomes(script, Scenario, 3) == {"green": 3}


@pytest.mark.parametrize("scenario", PAST_THE_LIMIT)
def test_a_gate_with_harm_past_its_limit_is_red(script, scenario):
    assert outcomes(script, scenario, 2) == {"red": 2}


def test_a_value_on_its_limit_says_that_it_is_borderline_and_leaves_most_of_the_builds(script):
    assert outcomes(script, OneCheckOnItsLimit, 1) == {"red": 1}
    (check,) = (each for each in script.run.results.checks if each.verdict == "fail")
    assert (check.is_borderline, "borderline" in wording.sentence(check)) == (True, True)
    assert check.instances <= 41


@pytest.mark.parametrize("looks", [Looks.between(8, 93), Looks.between(1, 12), Looks.once(9)])
def test_the_looks_spend_just_the_error_rates(looks):
    spent = map(sum, zip(*map(looks.risks, looks.counts), strict=True))
    assert list(spent) == pytest.approx([WRONG_PASS, FALSE_ALARM])


def test_an_interval_is_students():
    found = estimate([math.log(each) for each in (9, 10, 11, 12)], Prior())
    assert found.interval(0.025) == pytest.approx((8.5726, 12.7144), abs=1e-3)


def test_a_ceiling_is_a_floor_turned_over():
    found = estimate([math.log(each) for each in (100, 101, 99, 100)], Prior())
    verdicts = [
        judge_estimate(found, k, (0.025, 0.025), at_most=True).verdict for k in (150, 50, 100)
    ]
    assert verdicts == ["pass", "fail", "inconclusive"]
