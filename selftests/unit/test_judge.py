"""Seeded simulations: the judge keeps its stated error rates under unkind noise."""

import math
import random
from collections import Counter
from functools import partial

import pytest

from fabricbench.sampling.schedule import Schedule
from fabricbench.stats.judge import (
    COMPARISON_LOOKS,
    FALSE_ALARM,
    LOOKS,
    PEAK_LOOKS,
    SUSTAINED_LOOKS,
    WRONG_PASS,
    estimate,
    estimate_comparison,
    estimate_drifting,
    estimate_peak,
    estimate_sustained,
    judge,
)

LIMIT = 0.95
RUNS = 1000


def normal(rng, spread=0.03):
    while True:
        yield rng.gauss(0, spread)


def busy_machine(rng):
    return normal(rng, 0.3)


def heavy_tails(rng):
    """Student's t with two degrees of freedom, which has no finite variance."""
    while True:
        yield 0.02 * rng.gauss(0, 1) / math.sqrt(rng.expovariate(1))


def two_bands(rng):
    """One build in ten, on either side, is 7% slower for as long as it lives."""
    while True:
        yield rng.gauss(0, 0.005) + 0.07 * ((rng.random() < 0.1) - (rng.random() < 0.1))


def two_bands_on_one_side(rng):
    while True:
        yield rng.gauss(0, 0.005) - 0.07 * ((rng.random() < 0.1) - 0.1)


def drift(rng):
    """The machine's speed wanders and jumps while the sides take their turns in shuffled order."""
    speed = 0.0
    while True:
        done = [0.0, 0.0]
        for _ in range(8):
            for side in (0, 1) if rng.random() < 0.5 else (1, 0):
                speed += rng.gauss(-0.002, 0.01) + (rng.random() < 0.03) * rng.choice((-0.3, 0.3))
                done[side] += math.exp(speed)
        yield math.log(done[0] / done[1])


NOISES = [normal, busy_machine, heavy_tails, two_bands, two_bands_on_one_side, drift]


def verdict_of(
    noise, truth, checks=1, looks=LOOKS, estimator=lambda s: estimate(s, Schedule().least_spread)
):
    samples = []
    for look in looks:
        samples += [truth * math.exp(next(noise)) for _ in range(look - len(samples))]
        verdict = judge(estimator(samples), LIMIT, checks).verdict
        if verdict != "inconclusive":
            break
    return verdict


def shares(trial, runs=RUNS):
    rng = random.Random(1)
    counted = Counter(trial(rng) for _ in range(runs))
    return Counter({verdict: number / runs for verdict, number in counted.items()})


@pytest.mark.parametrize("noise", NOISES)
def test_at_the_limit_itself_both_errors_stay_within_their_rates(noise):
    found = shares(lambda rng: verdict_of(noise(rng), LIMIT))
    assert found["pass"] <= WRONG_PASS
    assert found["fail"] <= FALSE_ALARM


@pytest.mark.parametrize("noise", [normal, heavy_tails, two_bands, drift])
def test_clear_cases_are_decided_and_never_wrongly(noise):
    same = shares(lambda rng: verdict_of(noise(rng), 1.0), 300)
    slower = shares(lambda rng: verdict_of(noise(rng), 0.9), 300)
    assert (same["fail"], slower["pass"]) == (0, 0)
    assert min(same["pass"], slower["fail"]) >= 0.9


def comparison(noise, truth):
    return verdict_of(noise, truth, 1, COMPARISON_LOOKS, lambda s: estimate_comparison(s, 0.015))


@pytest.mark.parametrize("noise", [normal, heavy_tails, two_bands])
def test_a_comparison_of_two_targets_keeps_both_rates_at_the_limit(noise):
    found = shares(lambda rng: comparison(noise(rng), LIMIT))
    assert found["pass"] <= WRONG_PASS
    assert found["fail"] <= FALSE_ALARM


@pytest.mark.parametrize("spread", [0.005, 0.015, 0.03])
def test_a_slowdown_of_one_build_in_three_is_seen_19_times_in_20(spread):
    def every_third(rng):
        while True:
            yield rng.gauss(0, spread) + math.log(0.7) * (rng.random() < 1 / 3)

    assert shares(lambda rng: comparison(every_third(rng), 1))["pass"] <= 0.05
    if spread < 0.02:  # which the looks of other claims would not do
        assert shares(lambda rng: verdict_of(every_third(rng), 1), 300)["pass"] > 0.05


def test_sustained_checks_keep_the_rates_up_to_their_assumed_spread():
    estimator = partial(estimate_sustained, spread=0.2)
    found = shares(lambda rng: verdict_of(normal(rng, 0.2), LIMIT, 1, SUSTAINED_LOOKS, estimator))
    assert found["pass"] <= WRONG_PASS
    assert found["fail"] <= FALSE_ALARM


def test_a_whole_run_of_checks_at_their_limits_keeps_the_false_alarm_rate():
    def run(rng, checks):
        return any(verdict_of(normal(rng), LIMIT, checks) == "fail" for _ in range(10))

    assert shares(lambda rng: run(rng, checks=10), 300)[True] <= FALSE_ALARM
    assert shares(lambda rng: run(rng, checks=1), 300)[True] > FALSE_ALARM  # without sharing


@pytest.mark.parametrize("spread", [0.1, 0.3])
def test_floors_keep_the_rates_up_to_the_assumed_spread(spread):
    found = shares(lambda rng: verdict_of(normal(rng, spread), LIMIT, 1, PEAK_LOOKS, estimate_peak))
    assert found["pass"] <= WRONG_PASS
    assert found["fail"] <= FALSE_ALARM


@pytest.mark.parametrize(
    ("baselines", "true_drift", "times_the_rate"),
    [(1, 0.025, 1), (3, 0.01, 1), (3, 0.03, 1), (5, 0.06, 2)],
)
def test_a_baseline_interval_covers_the_drift_between_runs(baselines, true_drift, times_the_rate):
    def trial(rng):
        today = math.log(LIMIT) + rng.gauss(0, true_drift)
        now = [today + rng.gauss(0, 0.02) for _ in range(9)]
        before = [rng.gauss(0, true_drift) for _ in range(baselines)]
        return judge(estimate_drifting(now, before, least_drift=0.03), LIMIT, 1).verdict

    found = shares(trial, 4000)
    assert found["pass"] <= WRONG_PASS * times_the_rate
    assert found["fail"] <= FALSE_ALARM * times_the_rate


@pytest.mark.parametrize(("baselines", "builds"), [(1, 1), (1, 2), (1, 12), (3, 1)])
def test_a_baseline_interval_covers_the_stored_runs_own_error(baselines, builds):
    def trial(rng, says_what_was_stored):
        def run(truth, count):
            middle = truth + rng.gauss(0, 0.025)
            return [middle + rng.gauss(0, 0.07) for _ in range(count)]

        stored = [run(0, builds) for _ in range(baselines)]
        before, now = [sum(each) / builds for each in stored], run(math.log(LIMIT), 9)
        found = estimate_drifting(now, before, 0.03, stored if says_what_was_stored else ())
        return judge(found, LIMIT, 1).verdict

    found = shares(lambda rng: trial(rng, True), 10_000 // baselines // builds)
    assert found["pass"] <= WRONG_PASS
    assert found["fail"] <= FALSE_ALARM
    if (baselines, builds) == (1, 1):
        assert shares(lambda rng: trial(rng, False))["pass"] > 2 * WRONG_PASS


def test_a_ceiling_is_a_floor_turned_over():
    found = estimate([100, 101, 99, 100], 0.01)
    assert judge(found, 150, 1, at_most=True).verdict == "pass"
    assert judge(found, 50, 1, at_most=True).verdict == "fail"
    assert judge(found, 100, 1, at_most=True).verdict == "inconclusive"
