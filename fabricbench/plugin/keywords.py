"""Let -k select tests by the names of fabrics and metrics, and refuse a word that selects none."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

import pytest
from _pytest.mark import KeywordMatcher

from fabricbench.errors import BadInput
from fabricbench.plugin.applicability import has_no_case, is_of_other_run
from fabricbench.plugin.axes import parameters, workloads_of
from fabricbench.plugin.options import PLAN, REGISTRY
from fabricbench.topology import Topology

_WORD = re.compile(r"[^\s()]+")
_MARKERS_OF_A_GATE = ("upgrade", "replay", "existing")


def add_shown_names(config: pytest.Config, tests: Collection[pytest.Item]) -> None:
    """Let a word that is in no test's id select the tests with a fabric or metric of that name."""
    plan = config.stash[PLAN]
    runnable = [test for test in tests if not (is_of_other_run(test, plan) or has_no_case(test))]
    expression = config.option.keyword
    words = _lowered(_words(expression))
    words_before_not = _lowered(takewhile(lambda word: word != "not", _WORD.findall(expression)))
    unknown_words = {word for word in words if not _matches_any(word, runnable)}
    for test in runnable:
        wanted = set(unknown_words)
        # A fabric's name also counts as asking for a test that runs only on request.
        if test.get_closest_marker("on_request"):
            wanted |= {word for word in words if _matches_any(word, [test])}
        if not wanted:
            continue
        exact_names = _lowered(_own_fabric_names(test))
        # These names may fit other work of the test too, so after `not` they would drop too much.
        loose_names = _lowered([*fabric_names(test), *_metric_names(test)])
        test.extra_keyword_matches |= wanted & (exact_names | (loose_names & words_before_not))


def fabric_names(test: pytest.Item) -> list[str]:
    """Return the names of a test's fabrics, as far as they are known before it runs.

    A test that names none is taken to use the topologies that are globals of its file.
    """
    module = getattr(test, "module", None)
    in_file = _topology_names(vars(module).values()) if module else []
    return _own_fabric_names(test) or in_file


def refuse_idle_words(
    expression: str,
    collected: Collection[pytest.Item],
    matched: Collection[pytest.Item],
    running: Collection[pytest.Item],
) -> None:
    """Refuse a mistyped word beside a good one, which would leave part of a comparison out.

    Of the `collected` tests, -k has `matched` some, and of those some are left `running`.
    """
    for word in _words(expression):
        if not _matches_any(word, collected):
            raise BadInput(f"-k: {word!r} matches no test; --metrics chooses among metrics")
        if _matches_any(word, matched) and not _matches_any(word, running):
            raise BadInput(f"-k: {word!r} matches no test that this comparison can run")


def _words(expression: str) -> list[str]:
    return sorted(set(_WORD.findall(expression)) - {"and", "or", "not"})


def _lowered(names: Iterable[str]) -> set[str]:
    return {name.lower() for name in names}


def _matches_any(word: str, tests: Collection[pytest.Item]) -> bool:
    return any(KeywordMatcher.from_item(test)(word) for test in tests)


def _own_fabric_names(test: pytest.Item) -> list[str]:
    """Return the names of the topologies among a test's parameters, and those that hooks give."""
    case = parameters(test)
    names = _topology_names(case.values())
    for answer in test.config.hook.pytest_fabricbench_fabric_names(item=test, given=case):
        names += answer
    return names


def _topology_names(values: Iterable[object]) -> list[str]:
    return [value.name for value in values if isinstance(value, Topology)]


def _metric_names(test: pytest.Item) -> list[str]:
    """Return the metrics that a test of the gate measures. Other tests have them in their ids."""
    if not any(test.get_closest_marker(marker) for marker in _MARKERS_OF_A_GATE):
        return []
    known = test.config.stash[REGISTRY].workloads
    workloads = [known[name] for name in workloads_of(test) if name in known]
    names = []
    for workload in workloads:
        names += [metric.name for metric in (*workload.metrics, *workload.omitted_metrics)]
    return names
