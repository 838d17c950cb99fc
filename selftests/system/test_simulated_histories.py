"""A large history in which nothing has changed seldom raises a false alarm."""

from fabricbench.stats.steps import changes
from selftests.unit.test_steps import DRIFT, unchanged_series


def test_300_unchanged_series_have_a_finding_in_at_most_one_history_of_20():
    false_alarms = 0
    for seed in range(20):
        history = unchanged_series(seed, series=300, runs=30)
        if any(changes(values, DRIFT, how_many_series=300) for values in history):
            false_alarms += 1
    assert false_alarms <= 1
