"""Choose a run's tests: by -k, -m or a path, by the kind of change, or by their ids."""

from collections import defaultdict
from collections.abc import Collection

import pytest

from fabricbench.environments import environment_of
from fabricbench.errors import BadInput
from fabricbench.model.changes import ChangeKind
from fabricbench.model.notes import Deselected
from fabricbench.model.options import require_once
from fabricbench.model.plan import Plan
from fabricbench.plugin import applicability, keywords, reach
from fabricbench.plugin.invocation import invocation_of
from fabricbench.plugin.lifecycle import uses_bench
from fabricbench.plugin.options import PLAN
from fabricbench.report.notes import of_note

# The values of `@pytest.mark.upgrade(of=...)` that each kind of change can affect.
_AFFECTED_PARTS: dict[ChangeKind, set[str]] = {
    "ovs": {"ovs"},
    "ovn": {"ovn"},
    "kernel": {"ovs", "kernel", "node"},
    "tune": {"ovs", "kernel", "node"},
}


def set_expressions(config: pytest.Config) -> None:
    """Give pytest the -k and -m that a command asks for where the user has selected nothing."""
    invocation = invocation_of(config)
    description = invocation.description
    if description.only_tests:
        config.option.keyword = ""  # a word may name a metric that this run no longer has
    elif description.default_keyword and not invocation.has_selection:
        config.option.keyword = description.default_keyword
    elif invocation.selects_by_change:
        config.option.markexpr = ""  # one in `addopts` would narrow the gate


def narrow(
    config: pytest.Config, collected: list[pytest.Item], items: list[pytest.Item]
) -> list[Deselected]:
    """Remove from `items`, which -k and -m have left, the tests that are not to run.

    Return a note for each reason to leave tests out. Refuse a selection that would mislead.
    """
    plan, invocation = config.stash[PLAN], invocation_of(config)
    if any(map(uses_bench, collected)):
        for flag in ("-k", "-m"):
            advice = "join the expressions with `or` or `and`"
            require_once(flag, invocation.other_arguments, advice)
    only_tests = invocation.description.only_tests
    if only_tests:
        _deselect(config, items, {test for test in items if test.nodeid not in only_tests})
    elif invocation.selects_by_change:
        _deselect(config, items, {test for test in items if not _is_in_gate(test, plan)})
    matched = list(items)

    # An example is a ratio of two chains when --bridges is 1.
    empty = {test for test in items if uses_bench(test) and applicability.has_no_case(test)}
    _deselect(config, items, empty)
    if plan.request.strict_by and items and not any(map(uses_bench, items)):
        raise BadInput(
            f"{plan.request.strict_by} needs a verdict, and no selected test uses `bench`"
        )
    all_are_asked_for = bool(only_tests) or invocation.selects_by_change
    notes = _deselect_inapplicable(config, items, all_are_asked_for)

    if plan.judges_a_change:
        keywords.refuse_idle_words(config.option.keyword, collected, matched, items)
    running = list(filter(uses_bench, items))
    # The run that chose `only_tests` had the same options, and has shown that they have an effect.
    if running and not only_tests:
        reach.refuse_dropped_options(config, running)
    return notes


def _is_in_gate(test: pytest.Item, plan: Plan) -> bool:
    """Tell whether `fabricbench gate` runs a test for the plan's kinds of change."""
    if plan.replay:
        return bool(test.get_closest_marker("replay"))
    if not environment_of(plan.target).builds_fabrics:
        return bool(test.get_closest_marker("existing"))
    parts = {part for kind in plan.changes for part in _AFFECTED_PARTS[kind]}
    if plan.changes_only_policies:  # which no switch's traffic meets
        parts = {"node"}
    if plan.soak_seconds and "ovs" in parts:
        parts.add("soak")
    return any(marker.kwargs.get("of") in parts for marker in test.iter_markers("upgrade"))


def _deselect_inapplicable(
    config: pytest.Config, items: list[pytest.Item], all_are_asked_for: bool
) -> list[Deselected]:
    """Remove the tests that do not suit this run, and return a note for each reason."""
    plan = config.stash[PLAN]
    tests = list(filter(uses_bench, items))
    unrequested = {} if all_are_asked_for else applicability.unrequested(tests, plan)
    left_out = set()
    functions_by_reason = defaultdict(set)
    for test in tests:
        if applicability.is_of_other_run(test, plan):
            left_out.add(test)
            continue
        reason = unrequested.get(test) or applicability.why_not_applicable(test, plan)
        if reason:
            left_out.add(test)
            functions_by_reason[reason].add(test.name.partition("[")[0])
    _deselect(config, items, left_out)
    notes = [
        Deselected(tuple(sorted(functions)), reason.text, reason.follows_from_options)
        for reason, functions in functions_by_reason.items()
    ]
    if tests and len(left_out) == len(tests):
        cause = "Tests marked `change` run only under --against or --baseline."
        if notes:
            cause = " ".join(map(of_note, notes))
        raise BadInput(f"none of the selected tests applies to this run. {cause}")
    return notes


def _deselect(
    config: pytest.Config, items: list[pytest.Item], unwanted: Collection[pytest.Item]
) -> None:
    items[:] = [test for test in items if test not in unwanted]
    config.hook.pytest_deselected(items=list(unwanted))
