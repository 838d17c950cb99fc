import pytest
from scripted import Script

from fabricbench.sampling import budget, rounds, sampler, stopping


@pytest.fixture
def script(monkeypatch, tmp_path):
    script = Script(tmp_path)
    monkeypatch.setattr(rounds.Turns, "measure", lambda own, *k: script.measure(own, *k))
    monkeypatch.setattr(sampler, "ask_all", lambda builds, _: {side: {} for side in builds})
    monkeypatch.setattr(sampler, "build_all", lambda _: None)
    for module in (budget, sampler, stopping):
        monkeypatch.setattr(module, "time", script)
    return script
