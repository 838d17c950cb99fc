"""The fixtures that a suite builds on: `bench`, `limits`, `metrics` and `results`."""

from collections.abc import Iterator
from dataclasses import replace

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.model.limits import SHARED, Limits
from fabricbench.model.results import Results
from fabricbench.plugin.axes import workloads_of
from fabricbench.plugin.fleet import is_worker
from fabricbench.plugin.lifecycle import LIFECYCLE, experiment_of
from fabricbench.plugin.options import LIMIT_READERS, LIMITS
from fabricbench.plugin.reach import can_soak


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
    bench.is_brief = bool(request.node.get_closest_marker("brief"))
    if not can_soak(request.node):  # another selected test can, or the run was refused
        bench.plan = replace(bench.plan, soak_seconds=0)
    yield bench
    bench.close(wait=False)


@pytest.fixture
def limits(request: pytest.FixtureRequest, _limits_in_use: list[tuple[Limits, set[str]]]) -> Limits:
    """The limits in the section that has the name of the test's file, less `test_`."""
    own = request.config.stash[LIMITS][request.node.path].section(experiment_of(request.node))
    _limits_in_use.append((own, own.unread()))
    return own


@pytest.fixture(scope="session")
def _limits_in_use(request: pytest.FixtureRequest) -> Iterator[list[tuple[Limits, set[str]]]]:
    """A wrong name that is like no right one passes for a suite's own key, until none reads it."""
    config, session, used = request.config, request.session, list[tuple[Limits, set[str]]]()
    yield used
    unread = {key for each, _ in used for key in each.unread()}
    if not (unread and (lifecycle := config.stash.get(LIFECYCLE, None))):
        return
    said = f"No test of this run read the limits {', '.join(sorted(unread))}."
    lifecycle.run.results.note(said)
    # Another file may read a shared one, and other options `reverse_cost` beside `forward_cost`.
    words = {word for _, keys in used for key in keys - unread for word in _words(key)}
    stray = [k for k in unread if not k.startswith(f"{SHARED}.") and words.isdisjoint(_words(k))]
    is_part = is_worker(config) or any("::" in each for each in config.args)
    has_all_run = not is_part and config.stash[LIMIT_READERS] <= set(session.items)
    if stray and has_all_run and lifecycle.run.plan.request.strict_by and not session.testsfailed:
        pytest.fail(f"{said} Mend or delete them.", pytrace=False)


def _words(key: str) -> list[str]:
    return key.rpartition(".")[2].split("_")


@pytest.fixture
def metrics(bench: Bench) -> list[str]:
    """For a test that judges all of its metrics at once. `metric` gives a test for each."""
    return list(bench.workloads)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> Results:
    """The record so far, to which an experiment may add a `remark`."""
    return pytestconfig.stash[LIFECYCLE].run.results
