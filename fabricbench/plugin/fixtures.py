"""The fixtures that a suite builds on: `bench`, `limits`, `metrics` and `results`."""

from collections.abc import Iterator

import pytest

from fabricbench.bench import Bench
from fabricbench.limits import Limits
from fabricbench.plugin.axes import probes_of
from fabricbench.plugin.options import PLAN
from fabricbench.plugin.run import RUN, experiment_of
from fabricbench.results import Results


@pytest.fixture
def bench(request: pytest.FixtureRequest) -> Iterator[Bench]:
    """Takes topologies, has them built before the test, and tears them down after it."""
    run = request.config.stash[RUN]
    pace, published = run.lab.pace, request.node.get_closest_marker("full_length")
    if published and run.lab.plan.profile == "published":
        pace = pace.as_published(**published.kwargs)
    bench = Bench(run.lab, request.node.nodeid, run.progress.tick, probes_of(request.node), pace)
    yield bench
    bench.close(wait=False)


@pytest.fixture
def limits(request: pytest.FixtureRequest) -> Limits:
    """The limits in the section that has the name of the test's file, less `test_`."""
    return request.config.stash[PLAN].limits.section(experiment_of(request.node))


@pytest.fixture
def metrics(bench: Bench) -> list[str]:
    """For a test that judges all of its metrics at once. `metric` gives a test for each."""
    return list(bench.probes)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> Results:
    """The record so far, to which an experiment may add a `remark`."""
    return pytestconfig.stash[RUN].lab.results
