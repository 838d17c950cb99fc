"""Hand each test's samples to pytest-benchmark, for --benchmark-save and its kin.

pytest-benchmark compares times, and larger is worse. So a rate is given as the seconds that one
unit takes: for TCP, seconds per gigabit, which makes the OPS column read Gbit/s.
"""

from collections.abc import Generator
from typing import Any

import pytest

from fabricbench.claims.bench import Bench
from fabricbench.model.notes import BenchmarkMissing, BenchmarkRegressed, Objection
from fabricbench.model.results import SUBJECT, Measurement


class _Replay:
    """A timer that advances by one stored duration for each round."""

    def __init__(self, durations: list[float]) -> None:
        self._durations = iter(durations)
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def advance(self) -> None:
        self._now += next(self._durations)


def leave_no_empty_storage(config: pytest.Config) -> None:
    """Keep pytest-benchmark from making `.benchmarks` here when nothing is stored or compared.

    It makes its folder in any case, so it is given one that exists.
    """
    if not _has_any_flag(config, "save", "autosave", "compare"):
        config.option.benchmark_storage = "file:///"


def _has_any_flag(config: pytest.Config, *names: str) -> bool:
    """Tell whether any of these `--benchmark-NAME` flags is given."""
    return any(getattr(config.option, f"benchmark_{name}", None) for name in names)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, None, None]:
    try:
        yield
    finally:
        bench = item.funcargs.get("bench")
        # Without a flag of pytest-benchmark's, its table would only repeat ours, upside down.
        is_wanted = _has_any_flag(item.config, "json", "save", "autosave", "compare", "histogram")
        if is_wanted and isinstance(bench, Bench) and len(bench.fabrics) == 1:
            _hand_over_first_measurement(item, bench)


def _hand_over_first_measurement(item: pytest.Function, bench: Bench) -> None:
    for measurement in bench.run.results.measurements:
        if measurement.test == item.nodeid and measurement.site == SUBJECT:
            metric = bench.run.registry.metrics[measurement.metric]
            _replay(item, measurement, is_rate=metric.higher_is_better)
            return


def _replay(item: pytest.Function, measurement: Measurement, is_rate: bool) -> None:
    """Have pytest-benchmark time one round for each sample, on a timer that shows the sample."""
    durations = [1 / sample if is_rate else sample / 1e6 for sample in measurement.samples]
    replay = _Replay(durations)
    item.add_marker(pytest.mark.benchmark(timer=replay.now, group=measurement.metric))
    benchmark = item._request.getfixturevalue("benchmark")
    benchmark.extra_info.update(
        value=measurement.value, unit=measurement.unit, form=measurement.form
    )
    benchmark.pedantic(replay.advance, rounds=len(durations))


def objection(session: pytest.Session) -> Objection | None:
    """Return why --benchmark-compare-fail makes the run red, if it does.

    pytest-benchmark itself raises a bare exception for a regression, and passes what it cannot
    find in the stored run.
    """
    state: Any = getattr(session.config, "_benchmarksession", None)
    if not state or not state.compare_fail or not state.compared_mapping:
        return None
    stored = {name for run in state.compared_mapping.values() for name in run}
    missing = tuple(test.name for test in state.benchmarks if test.fullname not in stored)
    regressions = tuple((name, str(how)) for name, how in state.performance_regressions)
    state.performance_regressions.clear()
    if regressions:
        return BenchmarkRegressed(regressions)
    if missing or not state.benchmarks:
        return BenchmarkMissing(missing)
    return None
