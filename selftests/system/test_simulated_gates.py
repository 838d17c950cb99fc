"""The error rates of the whole gate, on a scripted fabric. `-s` shows the counts."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "unit"))
scripted, whole_gate = map(import_module, ("scripted", "whole_gate"))
RUNS = 200
# On its limit a check passes about 1.5% of the time, which fewer runs cannot tell from 2.5%.
RUNS_ON_THE_LIMIT = 1000


@pytest.fixture
def outcomes(monkeypatch, tmp_path):
    def simulate(scenario, runs):
        counts = whole_gate.outcomes(scripted.Script(tmp_path, monkeypatch), scenario, runs)
        print(scenario.__name__, dict(counts))
        return counts

    return simulate


def test_a_healthy_gate_is_green(outcomes):
    assert outcomes(whole_gate.Scenario, RUNS)["green"] >= 0.99 * RUNS


@pytest.mark.parametrize("scenario", whole_gate.ON_THE_LIMIT + whole_gate.PAST_THE_LIMIT)
def test_harm_is_green_at_most_once_in_forty(outcomes, scenario):
    runs = RUNS_ON_THE_LIMIT if scenario in whole_gate.ON_THE_LIMIT else RUNS
    counts = outcomes(scenario, runs)
    assert counts["green"] <= 0.025 * runs
    # After sustained traffic, a noisy check often runs out of its twelve repeats.
    assert counts["red"] >= 0.85 * runs or scenario is whole_gate.AgedLoadOnItsLimit
