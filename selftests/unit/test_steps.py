"""Steps and slides in seeded series, with a shared drift and bad nights among them."""

import math

import numpy as np
import pytest

from fabricbench.stats.steps import changes

DRIFT, FALL = 0.03, math.log(0.85)


def history(seed, series, runs, spread=0.025):
    rng = np.random.default_rng(seed)
    wander = np.zeros(runs)
    for run in range(1, runs):
        wander[run] = 0.8 * wander[run - 1] + rng.normal(0, 0.006)
    bad_nights = -rng.uniform(0.05, 0.4, runs) * (rng.random(runs) < 0.02)
    return wander + bad_nights + rng.normal(0, spread, (series, runs))


def test_300_unchanged_series_have_a_finding_in_at_most_one_history_of_20():
    alarms = [any(changes(k, DRIFT, 300) for k in history(seed, 300, 30)) for seed in range(20)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("runs", [30, 400])
def test_a_fall_of_15_percent_is_found_in_three_runs_and_placed_within_one(runs):
    found = 0
    for seed in range(20):
        (values,) = history(seed, 1, runs + 3, spread=0.02)
        values[runs:] += FALL
        found += any(abs(k.first - runs) <= 1 and k.size < 0 for k in changes(values, DRIFT, 50))
    assert found >= 18


def test_a_fall_that_was_mended_is_over_and_one_half_mended_is_not():
    (values,) = history(1, 1, 90, spread=0.01)
    values[20:35] += FALL
    values[50:] += 3 * FALL
    values[70:] -= 2 * FALL
    found = changes(values, DRIFT, 50)
    assert [(k.first, k.size < 0, k.lasts) for k in found if k.size < 0] == [
        (20, True, False),
        (50, True, True),
    ]
    assert found[0].interval[0] < FALL < found[0].interval[1]


def test_a_slope_of_small_steps_is_one_slide():
    (values,) = history(2, 1, 120)
    values[40:] -= 0.004 * np.arange(80)
    (slide,) = changes(values, DRIFT, 50)
    assert (abs(slide.first - 40) < 15, slide.last > 100) == (True, True)
    assert slide.size == pytest.approx(-0.32, abs=0.05)


def test_one_bad_night_is_no_step_wherever_it_falls():
    for night in range(30):
        values = np.random.default_rng(night).normal(0, 0.01, 30)
        values[night] -= 0.7
        assert changes(values, DRIFT, 1) == []
