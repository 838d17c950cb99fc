"""The fixtures that a suite builds on: `bench`, `limits`, `metrics` and `results`."""

from collections.abc import Iterator

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.model.limits import SHARED, Limits
from fabricbench.model.results import Results
from fabricbench.plugin.axes import workloads_of
from fabricbench.plugin.fleet import is_worker
from fabricbench.plugin.lifecycle import LIFECYCLE, experiment_of
from fabricbench.plugin.options import LIMIT_READERS, LIMITS


@pytest.fixture
def bench(request: pytest.FixtureRequest) -> Iterator[Bench]:
    """Takes topologies, has them built before the test, and tears them down after it."""
    lifecycle = request.config.stash[LIFECYCLE]
    run, tick = lifecycle.run, lifecycle.progress.tick
    timings, published = run.timings, request.node.get_closest_marker("full_length")
    if published and run.plan.profile == "published":
        timings = timings.as_published(**published.kwargs)
    limits = request.config.stash[LIMITS][request.node.path]
    bench = Bench(run, request.node.nodeid, tick, workloads_of(request.node), timings, limits)
    yield bench
    bench.close(wait=False)


@pytest.fixture
def limits(request: pytest.FixtureRequest, _limits_in_use: list[Limits]) -> Limits:
    """The limits in the section that has the name of the test's file, less `test_`."""
    own = request.config.stash[LIMITS][request.node.path].section(experiment_of(request.node))
    _limits_in_use.append(own)
    return own


@pytest.fixture(scope="session")
def _limits_in_use(request: pytest.FixtureRequest) -> Iterator[list[Limits]]:
    """A wrong name that is like no right one passes for a suite's own key, until none reads it."""
    config, session, used = request.config, request.session, list[Limits]()
    yield used
    unread = sorted({key for each in used for key in each.unread()})
    if unread and (lifecycle := config.stash.get(LIFECYCLE, None)):
        lifecycle.run.results.note(
            said := f"No test of this run read the limits {', '.join(unread)}."
        )
        is_part = is_worker(config) or any("::" in each for each in config.args)
        has_all_run = not is_part and config.stash[LIMIT_READERS] <= set(session.items)
        is_own = any(not each.startswith(f"{SHARED}.") for each in unread)  # of no other file
        if (
            lifecycle.run.plan.request.strict_by
            and has_all_run
            and is_own
            and not session.testsfailed
        ):
            pytest.fail(f"{said} Mend or delete them.", pytrace=False)


@pytest.fixture
def metrics(bench: Bench) -> list[str]:
    """For a test that judges all of its metrics at once. `metric` gives a test for each."""
    return list(bench.workloads)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> Results:
    """The record so far, to which an experiment may add a `remark`."""
    return pytestconfig.stash[LIFECYCLE].run.results
