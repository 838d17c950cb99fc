"""Hand each test's samples to pytest-benchmark, for --benchmark-save and its kin.

It compares times, and larger is worse. So a rate is given as the seconds that one unit takes:
for TCP, seconds per gigabit, which makes the OPS column read Gbit/s.
"""

from collections.abc import Generator
from typing import Any

import pytest

from fabricbench.claims.bench import Bench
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
    """It makes `.benchmarks` in the current folder, needed or not, unless given one that exists."""
    is_used = any(
        getattr(config.option, f"benchmark_{k}", None) for k in ("save", "autosave", "compare")
    )
    if not is_used:
        config.option.benchmark_storage = "file:///"


def _is_wanted(config: pytest.Config) -> bool:
    """Without a flag of its own, its table would only repeat ours, upside down."""
    names = ("json", "save", "autosave", "compare", "histogram")
    return any(getattr(config.option, f"benchmark_{name}", None) for name in names)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, None, None]:
    try:
        yield
    finally:
        bench = item.funcargs.get("bench")
        if isinstance(bench, Bench) and _is_wanted(item.config):
            own = [
                each
                for each in bench.run.results.measurements
                if each.test == item.nodeid and each.site == SUBJECT
            ]
            if own and len(bench.fabrics) == 1:
                _replay(item, own[0], bench.run.registry.metrics[own[0].metric].higher_is_better)


def _replay(item: pytest.Function, measurement: Measurement, is_rate: bool) -> None:
    durations = [1 / sample if is_rate else sample / 1e6 for sample in measurement.samples]
    replay = _Replay(durations)
    item.add_marker(pytest.mark.benchmark(timer=replay.now, group=measurement.metric))
    benchmark = item._request.getfixturevalue("benchmark")
    benchmark.extra_info.update(
        value=measurement.value, unit=measurement.unit, form=measurement.form
    )
    benchmark.pedantic(replay.advance, rounds=len(durations))


def objection(session: pytest.Session) -> str | None:
    """pytest-benchmark raises a bare exception for a regression, and passes what it cannot find."""
    state: Any = getattr(session.config, "_benchmarksession", None)
    if not state or not state.compare_fail or not state.compared_mapping:
        return None
    stored = {name for run in state.compared_mapping.values() for name in run}
    missing = [each.name for each in state.benchmarks if each.fullname not in stored]
    slower = [f"{name}: {how}" for name, how in state.performance_regressions]
    state.performance_regressions.clear()
    if slower:
        return f"--benchmark-compare-fail: performance has regressed. {'; '.join(slower)}"
    if missing or not state.benchmarks:
        return f"--benchmark-compare-fail has nothing to compare for {', '.join(missing) or 'it'}."
    return None
