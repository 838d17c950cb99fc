"""The fixtures that the unit tests share. None of them needs root, a daemon or a packet."""

import pytest
from scripted import Script

from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.registry.limits_reader import load_limits


@pytest.fixture
def script(monkeypatch, tmp_path):
    """Give a test a run whose readings and clock it scripts."""
    return Script(tmp_path, monkeypatch)


@pytest.fixture
def with_overrides(tmp_path):
    """Return a function that gives the section `ovs_chain`, under a limits file's bytes."""

    def load(content, regime="userspace"):
        path = tmp_path / "mine.toml"
        path.write_bytes(content)
        return load_limits(DEFAULT_LIMITS, path, regime).section("ovs_chain")

    return load
