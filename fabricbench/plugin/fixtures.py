"""The fixtures that a suite builds on: `bench`, `limits`, `metrics` and `results`."""

from collections.abc import Iterator
from typing import NamedTuple

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.model.limits import SHARED, Limits
from fabricbench.model.notes import UnreadLimits
from fabricbench.model.results import Results
from fabricbench.plugin.fleet import is_worker
from fabricbench.plugin.lifecycle import LIFECYCLE, experiment_of
from fabricbench.plugin.options import LIMIT_READERS, LIMITS
from fabricbench.plugin.scheduling import outline_of
from fabricbench.report.notes import of_note
from fabricbench.schedule.making import schedule_test


class _LimitsInUse(NamedTuple):
    """The limits that one test has taken."""

    limits: Limits
    unread_at_first: set[str]
    """These are the user's own keys that no test had read when this one started."""


@pytest.fixture
def bench(request: pytest.FixtureRequest) -> Iterator[Bench]:
    """Takes topologies, has them built before the test, and tears them down after it."""
    lifecycle = request.config.stash[LIFECYCLE]
    limits = request.config.stash[LIMITS][request.node.path]
    bench = Bench(
        lifecycle.run, request.node.nodeid, on_round=lifecycle.progress.tick, limits=limits
    )
    if bench.test not in bench.run.schedule.tests:  # it asked for this fixture only as it ran
        bench.scheduled = schedule_test(bench.plan, bench.run.registry, outline_of(request.node))
    yield bench
    bench.close(wait=False)


@pytest.fixture
def limits(request: pytest.FixtureRequest, _limits_in_use: list[_LimitsInUse]) -> Limits:
    """Gives the limits in the section that has the name of the test's file, less `test_`."""
    section = request.config.stash[LIMITS][request.node.path].section(experiment_of(request.node))
    _limits_in_use.append(_LimitsInUse(section, section.unread()))
    return section


@pytest.fixture
def metrics(bench: Bench) -> list[str]:
    """Gives all metrics to one test, which judges them at once. `metric` makes a test of each."""
    return list(bench.workloads)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> Results:
    """Gives the run's record so far, to which an experiment may add a `remark`."""
    return pytestconfig.stash[LIFECYCLE].run.results


@pytest.fixture(scope="session")
def _limits_in_use(request: pytest.FixtureRequest) -> Iterator[list[_LimitsInUse]]:
    """Note the limits that no test has read, and fail a strict run if one looks mistyped.

    A mistyped key that resembles no right one passes for a suite's own, until no test reads it.
    """
    in_use: list[_LimitsInUse] = []
    yield in_use
    unread = {key for used in in_use for key in used.limits.unread()}
    lifecycle = request.config.stash.get(LIFECYCLE, None)
    if not (unread and lifecycle):
        return
    note = UnreadLimits(tuple(sorted(unread)))
    lifecycle.run.results.add_note(note)

    read = {key for used in in_use for key in used.unread_at_first - unread}
    looks_mistyped = any(not _may_be_read_elsewhere(key, read) for key in unread)
    is_strict = bool(lifecycle.run.plan.request.strict_by)
    if looks_mistyped and is_strict and _have_all_readers_passed(request.session):
        pytest.fail(f"{of_note(note)} Mend or delete them.", pytrace=False)


def _may_be_read_elsewhere(key: str, read: set[str]) -> bool:
    """Tell whether another file may read a key, or other options, as they do `reverse_cost`
    beside a `forward_cost` that was read."""
    if key.startswith(f"{SHARED}."):
        return True
    return any(_words(key) & _words(other) for other in read)


def _words(key: str) -> set[str]:
    return set(key.rpartition(".")[2].split("_"))


def _have_all_readers_passed(session: pytest.Session) -> bool:
    """Tell whether every collected test that reads limits has run here, and none has failed."""
    config = session.config
    if is_worker(config) or any("::" in argument for argument in config.args):
        return False
    return config.stash[LIMIT_READERS] <= set(session.items) and not session.testsfailed
