import pytest
from scripted import Script

from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.limits_reader import load_limits
from fabricbench.sampling import budget, rounds, sampler, stopping


@pytest.fixture
def script(monkeypatch, tmp_path):
    script = Script(tmp_path)
    monkeypatch.setattr(rounds.Turns, "measure", lambda own, *k: script.measure(own, *k))
    monkeypatch.setattr(sampler, "ask_all", lambda builds, _: {side: {} for side in builds})
    monkeypatch.setattr(sampler, "build_all", lambda _: None)
    for module in (budget, sampler, stopping):
        monkeypatch.setattr(module, "clock", script)
    return script


@pytest.fixture
def with_overrides(tmp_path):
    def load(content, regime="userspace"):
        path = tmp_path / "mine.toml"
        path.write_bytes(content)
        return load_limits(DEFAULT_LIMITS, path, regime).section("ovs_chain")

    return load
