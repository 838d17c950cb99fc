"""The error rates of the whole gate, on a scripted fabric. `-s` shows the counts."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "unit"))
scripted, whole_gate = map(import_module, ("scripted", "whole_gate"))
RUNS = 500


@pytest.fixture
def outcomes(monkeypatch, tmp_path):
    def run(scenario):
        found = whole_gate.outcomes(scripted.Script(tmp_path, monkeypatch), scenario, RUNS)
        print(scenario.__name__, dict(found))
        return found

    return run


def test_a_healthy_gate_is_green(outcomes):
    assert outcomes(whole_gate.Scenario)["green"] >= 0.99 * RUNS


@pytest.mark.parametrize("scenario", whole_gate.HARMFUL)
def test_harm_is_green_at_most_once_in_forty(outcomes, scenario):
    found = outcomes(scenario)
    assert found["green"] <= 0.025 * RUNS
    assert found["red"] >= 0.85 * RUNS or scenario is whole_gate.AgedLoadOnItsLimit
