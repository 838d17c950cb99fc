"""The fixtures that a suite builds on: `bench` and `limits`."""

from collections.abc import Iterator

import pytest

from fabricbench.bench import Bench
from fabricbench.limits import Limits
from fabricbench.plugin.options import PLAN
from fabricbench.plugin.run import RUN, experiment_of


@pytest.fixture
def bench(request: pytest.FixtureRequest) -> Iterator[Bench]:
    """Takes topologies, has them built before the test, and tears them down after it."""
    run = request.config.stash[RUN]
    bench = Bench(run.lab, request.node.nodeid, run.progress.tick)
    yield bench
    bench.close()


@pytest.fixture
def limits(request: pytest.FixtureRequest) -> Limits:
    """The limits in the section that has the name of the test's file, less `test_`."""
    return request.config.stash[PLAN].limits.section(experiment_of(request.node))
