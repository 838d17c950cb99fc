import pytest
from scripted import Script

from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.registry.limits_reader import load_limits


@pytest.fixture
def script(monkeypatch, tmp_path):
    return Script(tmp_path, monkeypatch)


@pytest.fixture
def with_overrides(tmp_path):
    def load(content, regime="userspace"):
        path = tmp_path / "mine.toml"
        path.write_bytes(content)
        return load_limits(DEFAULT_LIMITS, path, regime).section("ovs_chain")

    return load
