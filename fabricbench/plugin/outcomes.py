"""Turn the engine's exceptions into pytest's outcomes, and those into a test's stored ending."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Literal

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.claims.deciding import ChecksNotPassed
from fabricbench.environments import environment_of
from fabricbench.errors import (
    BadDeclaration,
    FabricbenchError,
    Inconclusive,
    MissingPrerequisite,
    NeedsRoot,
    OutOfTime,
)
from fabricbench.model.results import Outcome
from fabricbench.plugin.options import PLAN
from fabricbench.report import stored_text, wording

NEEDS_ROOT = pytest.StashKey[bool]()
# The error of the engine that ended the phase of a test which is about to be reported.
_ERROR = pytest.StashKey[FabricbenchError | None]()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    with _as_outcomes(item):
        yield
        # Building as part of the set-up makes a fabric that fails to build an error.
        bench = _bench_of(item)
        if bench:
            with suppress(OutOfTime):  # which is the test's outcome, and no error
                bench.build()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _as_outcomes(item):
        yield
        bench = _bench_of(item)
        if bench and (bench.owes_a_claim or _has_compared_nothing(item, bench)):
            raise BadDeclaration(
                "the test ended without deciding its claim: write it as `figure.reaches(2)`, "
                "`a / b >= 0.9` or `is_no_slower(fabric)`"
            )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Mark the report with the kind of error, since only the report leaves a fleet's worker."""
    report = yield
    error = item.stash.get(_ERROR, None)
    item.stash[_ERROR] = None
    uses_bench = "bench" in getattr(item, "fixturenames", ())
    vars(report)["fabricbench_is_worded"] = error is not None and uses_bench
    if isinstance(error, Inconclusive):
        cause = "budget" if isinstance(error, OutOfTime) else "noise"
        vars(report)["fabricbench_undecided_by"] = cause
    return report


def is_worded(report: pytest.TestReport) -> bool:
    """Tell whether the run's last lines say all of a failure: it has no traceback or output."""
    return getattr(report, "fabricbench_is_worded", False) and not report.capstdout


def undecided_by(report: pytest.TestReport) -> Literal["noise", "budget"] | None:
    """Return what kept a test from a verdict, or None if nothing did."""
    return getattr(report, "fabricbench_undecided_by", None)


def describe(report: pytest.TestReport) -> tuple[Outcome, str]:
    """Return the outcome and the message to store for a report."""
    if report.failed:
        return "failed" if report.when == "call" else "error", report.longreprtext
    if report.passed:
        return "passed", ""
    reason = getattr(report, "wasxfail", "").removeprefix("reason: ")
    if undecided_by(report):
        return "inconclusive", reason
    if isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
    return "skipped", reason


@contextmanager
def _as_outcomes(item: pytest.Item) -> Iterator[None]:
    """Turn an error of the engine into a skip, an expected failure or a failure."""
    try:
        yield
    except MissingPrerequisite as error:
        item.stash[NEEDS_ROOT] = isinstance(error, NeedsRoot)
        raise pytest.skip.Exception(str(error), _use_item_location=True) from None
    except FabricbenchError as error:
        item.stash[_ERROR] = error
        message = _message_of(error, item)
        if isinstance(error, Inconclusive) and not item.config.stash[PLAN].request.strict_by:
            raise pytest.xfail.Exception(message) from None
        failure = pytest.fail.Exception(message, pytrace=False)
        raise failure.with_traceback(_down_to_the_suite(error.__traceback__)) from None


def _message_of(error: FabricbenchError, item: pytest.Item) -> str:
    if isinstance(error, ChecksNotPassed):
        datapath = environment_of(item.config.stash[PLAN].target).known_datapath
        return stored_text.failure_message(error.record, error.checks, datapath)
    if isinstance(error, Inconclusive):
        return wording.INCONCLUSIVE + str(error)
    return str(error)


def _down_to_the_suite(traceback: TracebackType | None) -> TracebackType | None:
    """Cut the engine's frames off the end of a traceback, so that --pdb stops at the claim."""
    last_of_suite = None
    entry = traceback
    while entry:
        if not entry.tb_frame.f_globals.get("__name__", "").startswith("fabricbench."):
            last_of_suite = entry
        entry = entry.tb_next
    if last_of_suite:
        last_of_suite.tb_next = None
    return traceback


def _bench_of(item: pytest.Item) -> Bench | None:
    bench = getattr(item, "funcargs", {}).get("bench")
    return bench if isinstance(bench, Bench) else None


def _has_compared_nothing(item: pytest.Item, bench: Bench) -> bool:
    return bool(item.get_closest_marker("change") and bench.fabrics and not bench.has_decided)
