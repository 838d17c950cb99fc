"""The words of -k."""

import re
from collections.abc import Collection, Iterator

import pytest
from _pytest.mark import KeywordMatcher

from fabricbench.errors import BadInput
from fabricbench.plugin import axes
from fabricbench.plugin.options import PLAN, REGISTRY
from fabricbench.topology import Topology

_OF_A_GATE = {"upgrade", "replay", "existing"}  # markers


def add_shown_names(config: pytest.Config, items: Collection[pytest.Item]) -> None:
    """A word that is in no test's id may be the whole name of a fabric or a metric."""
    own = [each for each in items if not axes.is_of_other_run(each, config.stash[PLAN])]
    own = [each for each in own if not axes.has_no_case(each)]
    words = {each.lower() for each in _words(config.option.keyword)}
    unknown = {each for each in words if not _names(each, own)}
    for item in own:
        # A name also counts as asking for a test that runs only on request.
        is_optional = item.get_closest_marker("on_request")
        if wanted := unknown | {each for each in words if is_optional and _names(each, [item])}:
            item.extra_keyword_matches |= wanted & {each.lower() for each in _shown_names(item)}


def refuse_idle_words(
    expression: str,
    collected: Collection[pytest.Item],
    matched: Collection[pytest.Item],
    running: Collection[pytest.Item],
) -> None:
    """Of the `collected` tests, -k has `matched` some, and of those some are left `running`.

    A mistyped word beside a good one would leave part of a comparison out.
    """
    for word in _words(expression):
        if not _names(word, collected):
            raise BadInput(f"-k: {word!r} matches no test; --metrics chooses among metrics")
        if _names(word, matched) and not _names(word, running):
            raise BadInput(f"-k: {word!r} matches no test that this comparison can run")


def _words(expression: str) -> list[str]:
    return sorted(set(re.findall(r"[^\s()]+", expression)) - {"and", "or", "not"})


def _names(word: str, items: Collection[pytest.Item]) -> bool:
    return any(KeywordMatcher.from_item(item)(word) for item in items)


def _shown_names(item: pytest.Item) -> Iterator[str]:
    given, workloads = axes.parameters(item), item.config.stash[REGISTRY].workloads
    for names in item.config.hook.pytest_fabricbench_fabric_names(item=item, given=given):
        yield from names
    if function := getattr(item, "function", None):  # a suite's own are most often constants
        used = (*given.values(), *map(function.__globals__.get, function.__code__.co_names))
        yield from (each.name for each in used if isinstance(each, Topology))
    # `not latency` would also drop all that is measured along with it.
    is_negated = "not" in re.findall(r"\w+", item.config.option.keyword)
    if _OF_A_GATE & {*item.keywords} and not is_negated:
        known = (workloads[each] for each in axes.workloads_of(item) if each in workloads)
        yield from (metric.name for each in known for metric in each.metrics)
