"""Steps and slides in seeded series, which share a drift and some bad nights."""

import math

import numpy as np
import pytest

from fabricbench.stats.steps import changes

DRIFT = 0.03
FALL = math.log(0.85)


def unchanged_series(seed, series, runs, spread=0.025):
    """Return rows of logarithms from one machine, which wanders and has a bad night in fifty."""
    chance = np.random.default_rng(seed)
    wander = np.zeros(runs)
    for run in range(1, runs):
        wander[run] = 0.8 * wander[run - 1] + chance.normal(0, 0.006)
    losses = chance.uniform(0.05, 0.4, runs)
    bad_nights = np.where(chance.random(runs) < 0.02, -losses, 0)
    return wander + bad_nights + chance.normal(0, spread, (series, runs))


def falls_in(values):
    """Return the falls of a series that is one of a history's fifty."""
    return [change for change in changes(values, DRIFT, how_many_series=50) if change.size < 0]


@pytest.mark.parametrize("good_runs", [30, 400])
def test_a_fall_of_15_percent_is_found_in_three_runs_and_placed_within_one(good_runs):
    times_found = 0
    for seed in range(20):
        (values,) = unchanged_series(seed, series=1, runs=good_runs + 3, spread=0.02)
        values[good_runs:] += FALL
        if any(abs(fall.first - good_runs) <= 1 for fall in falls_in(values)):
            times_found += 1
    assert times_found >= 18


def test_a_fall_that_was_mended_is_over_and_one_half_mended_is_not():
    (values,) = unchanged_series(seed=1, series=1, runs=90, spread=0.01)
    values[20:35] += FALL
    values[50:] += 3 * FALL
    values[70:] -= 2 * FALL
    mended, half_mended = falls_in(values)
    assert mended.first == 20
    assert not mended.lasts
    assert half_mended.first == 50
    assert half_mended.lasts
    low, high = mended.interval
    assert low < FALL < high


def test_a_slope_of_small_steps_is_one_slide():
    (values,) = unchanged_series(seed=2, series=1, runs=120)
    values[40:] -= 0.004 * np.arange(80)
    (slide,) = changes(values, DRIFT, how_many_series=50)
    assert abs(slide.first - 40) < 15
    assert slide.last > 100
    assert slide.size == pytest.approx(-0.32, abs=0.05)


def test_one_bad_night_is_no_step_wherever_it_falls():
    for night in range(30):
        values = np.random.default_rng(night).normal(0, 0.01, 30)
        values[night] -= 0.7
        assert changes(values, DRIFT, how_many_series=1) == []
