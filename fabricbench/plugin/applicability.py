"""Which of the selected tests a run leaves out, and why."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pytest

from fabricbench.environments import environment_of
from fabricbench.model.plan import Plan
from fabricbench.plugin.axes import marked_workloads, parameters, stream_counts, workloads_of
from fabricbench.plugin.options import REGISTRY
from fabricbench.plugin.suite_limits import section_of


class Reason(NamedTuple):
    """Why a test is left out."""

    text: str
    follows_from_options: bool = True
    """Whether the user's options alone explain it, so that it can be no surprise."""


def has_no_case(test: pytest.Item) -> bool:
    """Tell whether a test's list of parameters is empty, of which pytest makes a skip."""
    reasons = (str(mark.kwargs.get("reason")) for mark in test.iter_markers("skip"))
    return any(reason.startswith("got empty parameter set") for reason in reasons)


def is_of_other_run(test: pytest.Item, plan: Plan) -> bool:
    """Tell whether a test is left out without a word, since nobody would expect it to run.

    A run judges either a change or the experiments' own claims, never both.
    """
    is_about_a_change = bool(test.get_closest_marker("change"))
    return is_about_a_change != plan.judges_a_change or _repeats_another_test(test)


def _repeats_another_test(test: pytest.Item) -> bool:
    """A metric that has no streams is the same for any number, so it runs with the first."""
    case = parameters(test)
    if "metric" not in case or case.get("streams") in (None, stream_counts(test.config)[0]):
        return False
    workload = test.config.stash[REGISTRY].workloads.get(str(case["metric"]))
    return not (workload and workload.has_streams)


def unrequested(tests: Sequence[pytest.Item], plan: Plan) -> dict[pytest.Item, Reason]:
    """Return the `on_request` tests that were selected only along with others, each with why."""
    markers = {test: test.get_closest_marker("on_request") for test in tests}
    if all(markers.values()) or plan.replay:
        return {}
    reasons = {}
    for test, marker in markers.items():
        if not marker or _is_asked_for(test):
            continue
        runs_anyway = marker.kwargs.get("unless")
        if not (runs_anyway and runs_anyway(plan)):
            reasons[test] = Reason(
                f"{marker.args[0]}, so name them with -k {section_of(test.path)}"
            )
    return reasons


def _is_asked_for(test: pytest.Item) -> bool:
    """Tell whether the user named the test's file, its fabric, or its marker `upgrade`."""
    config = test.config
    if test.extra_keyword_matches or any(test.path.name in path for path in config.args):
        return True
    if "upgrade" in config.option.markexpr and test.get_closest_marker("upgrade"):
        return True
    words = re.findall(r"\w{3,}", config.option.keyword.lower())
    return section_of(test.path).startswith(tuple(words))


def why_not_applicable(test: pytest.Item, plan: Plan) -> Reason | None:
    """Return why a test cannot run with these options, or None if it can."""
    environment = environment_of(plan.target)
    needs_fabrics_built = not test.get_closest_marker("existing")
    if needs_fabrics_built and not environment.builds_fabrics:
        return Reason("--between builds no fabric")
    if environment.builds_fabrics and not needs_fabrics_built:
        return Reason("they need --between=A,B")
    if bool(test.get_closest_marker("replay")) != bool(plan.replay):
        return Reason("--replay builds only its twin" if plan.replay else "they need --replay")
    if test.get_closest_marker("floor") and not environment.has_floors:
        text = "no minimum applies to an emulated CPU with this clock and datapath"
        return Reason(text, follows_from_options=False)
    if test.get_closest_marker("brief") and (plan.candidates or not plan.reference):
        return Reason("they need --against")
    for marker in test.iter_markers("applies"):
        condition = marker.args[0]
        if not condition(plan, parameters(test)):
            return Reason(str(marker.kwargs["unless"]), follows_from_options=False)
    return _why_metrics_do_not_suit(test, plan)


def _why_metrics_do_not_suit(test: pytest.Item, plan: Plan) -> Reason | None:
    workloads = workloads_of(test)
    if not workloads:
        return Reason("their fabrics have none of --metrics")
    fixtures = getattr(test, "fixturenames", ())
    if plan.judges_a_change or "metric" in fixtures or "metrics" in fixtures:
        return None
    marked = marked_workloads(test)
    if set(marked).isdisjoint(workloads):
        return Reason(f"these claims are about {marked[0]}, which --metrics leaves out")
    return None
