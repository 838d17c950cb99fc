"""The error rates of the whole gate, on a scripted fabric. `-s` shows the counts."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "unit"))
scripted, whole_gate = map(import_module, ("scripted", "whole_gate"))
RUNS = 200


@pytest.fixture
def outcomes(monkeypatch, tmp_path):
    def simulate(scenario):
        counts = whole_gate.outcomes(scripted.Script(tmp_path, monkeypatch), scenario, RUNS)
        print(scenario.__name__, dict(counts))
        return counts

    return simulate


def test_a_healthy_gate_is_green(outcomes):
    assert outcomes(whole_gate.Scenario)["green"] >= 0.99 * RUNS


@pytest.mark.parametrize("scenario", whole_gate.ON_THE_LIMIT + whole_gate.PAST_THE_LIMIT)
def test_harm_is_green_at_most_once_in_forty(outcomes, scenario):
    counts = outcomes(scenario)
    assert counts["green"] <= 0.025 * RUNS
    # After sustained traffic, a noisy check often runs out of its twelve repeats.
    assert counts["red"] >= 0.85 * RUNS or scenario is whole_gate.AgedLoadOnItsLimit
