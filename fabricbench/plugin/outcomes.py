"""Turn the engine's exceptions into pytest's outcomes, and decide what else makes a run red."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType

import pytest

from fabricbench.claims.bench import Bench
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

NEEDS_ROOT = pytest.StashKey[bool]()
_IS_WORDED = pytest.StashKey[bool]()
_INCONCLUSIVE = "inconclusive"


@contextmanager
def _as_outcomes(item: pytest.Item) -> Iterator[None]:
    try:
        yield
    except MissingPrerequisite as error:
        item.stash[NEEDS_ROOT] = isinstance(error, NeedsRoot)
        raise pytest.skip.Exception(str(error), _use_item_location=True) from None
    except FabricbenchError as error:
        if isinstance(error, Inconclusive) and not item.config.stash[PLAN].request.strict_by:
            raise pytest.xfail.Exception(str(error)) from None
        item.stash[_IS_WORDED] = "bench" in getattr(item, "fixturenames", ())
        failure = pytest.fail.Exception(str(error), pytrace=False)
        raise failure.with_traceback(_down_to_the_suite(error.__traceback__)) from None


def _down_to_the_suite(traceback: TracebackType | None) -> TracebackType | None:
    """Without the engine's frames at its end, so that --pdb stops at the claim."""
    last, each = None, traceback
    while each:
        if not each.tb_frame.f_globals.get("__name__", "").startswith("fabricbench."):
            last = each
        each = each.tb_next
    if last:
        last.tb_next = None
    return traceback


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    with _as_outcomes(item):
        yield
        # Building as part of the set-up makes a fabric that fails to build an error.
        if bench := getattr(item, "funcargs", {}).get("bench"):
            with suppress(OutOfTime):  # which is the test's outcome, and no error
                bench.build()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _as_outcomes(item):
        yield
        bench = getattr(item, "funcargs", {}).get("bench")
        if isinstance(bench, Bench) and (bench.owes_a_claim or _has_compared_nothing(item, bench)):
            raise BadDeclaration(
                "the test ended without deciding its claim: write it as `figure.reaches(2)`, "
                "`a / b >= 0.9` or `is_no_slower(fabric)`"
            )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """On the report, which also travels from a fleet's workers."""
    report = yield
    vars(report)["fabricbench_is_worded"] = item.stash.get(_IS_WORDED, False)
    item.stash[_IS_WORDED] = False
    return report


def is_worded(report: pytest.TestReport) -> bool:
    """Whether it is a failure that the run's ending tells: no traceback, and no test's output."""
    return getattr(report, "fabricbench_is_worded", False) and not report.capstdout


def _has_compared_nothing(item: pytest.Item, bench: Bench) -> bool:
    return bool(item.get_closest_marker("change") and bench.fabrics and not bench.has_decided)


def describe(report: pytest.TestReport) -> tuple[Outcome, str]:
    if report.failed:
        return "failed" if report.when == "call" else "error", report.longreprtext
    if report.passed:
        return "passed", ""
    reason = getattr(report, "wasxfail", "").removeprefix("reason: ")
    if reason.startswith(_INCONCLUSIVE):
        return "inconclusive", reason
    if isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
    return "skipped", reason
