import pytest

pytest_plugins = ["fabricbench.plugin"]
SELECTED = pytest.StashKey[list]()


def pytest_fabricbench_selected(config, items):
    config.stash[SELECTED] = [item.name for item in items]


@pytest.fixture
def selected(pytestconfig):
    return pytestconfig.stash[SELECTED]
