"""Parameters that every experiment shares, and which tests a run leaves out.

PYTEST_DONT_REWRITE: a conftest.py may import this, through the API, before pytest does.
"""

import re
from collections.abc import Sequence
from typing import Any

import pytest

from fabricbench.model.plan import Plan
from fabricbench.plugin.option_values import read_choices, read_counts
from fabricbench.plugin.options import PLAN, REGISTRY
from fabricbench.plugin.suite_limits import section_of
from fabricbench.plugin.typed import listed

_MOST_STREAMS = 64


def axis_text(config: pytest.Config, option: str, usual: str, published: str) -> str:
    """The option as given, or its default under the run's profile. Repeated lists add up."""
    given = listed(config, option)
    if given is not None:
        return given
    return published if config.stash[PLAN].profile == "published" else usual


def stream_counts(config: pytest.Config) -> list[int]:
    return read_counts("--streams", axis_text(config, "--streams", "1", "1,2,4,8"), _MOST_STREAMS)


def offload_states(config: pytest.Config) -> list[str]:
    return read_choices(
        "--offloads", axis_text(config, "--offloads", "on", "on,off"), ("on", "off")
    )


def workloads_of(test: pytest.Item) -> tuple[str, ...]:
    """Return the metrics of --metrics, or else of the test's marker, or else the usual ones."""
    config, marker = test.config, test.get_closest_marker("metrics")
    plan, registry, own = config.stash[PLAN], config.stash[REGISTRY], _own_workloads(test)
    if marker and config.option.metrics is None and not marker.kwargs.get("with_usual"):
        if not plan.workloads:
            return own
        # --traffic tools cannot send them all. A name that is unknown stays, and fails its test.
        unsent = registry.workloads.keys() - registry.sent_by(plan.traffic).workloads.keys()
        return tuple(name for name in own if name not in unsent)
    if test.get_closest_marker("brief"):
        return tuple(name for name in own if name in plan.workloads)
    if not plan.workloads:
        return own
    return tuple(
        name for name in plan.workloads if name in own or not registry.workloads[name].is_special
    )


def _own_workloads(test: pytest.Item) -> tuple[str, ...]:
    marker = test.get_closest_marker("metrics")
    return marker.args if marker else ("tcp",)


def selected(request: pytest.FixtureRequest, *names: str) -> set[object]:
    """Every value that these parameters take in the selected tests of the same file."""
    items = [item for item in request.session.items if item.path == request.path]
    return {given[name] for given in map(parameters, items) for name in names if name in given}


def selected_cases(request: pytest.FixtureRequest, fixture: str) -> list[dict[str, Any]]:
    """The parameters of each selected test of the same file that uses this fixture."""
    items = (item for item in request.session.items if item.path == request.path)
    return [parameters(item) for item in items if fixture in getattr(item, "fixturenames", ())]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    config, wanted = metafunc.config, metafunc.fixturenames
    if "bench" not in wanted:
        return
    if "streams" in wanted:
        metafunc.parametrize("streams", stream_counts(config), ids="streams_{}".format)
    if "offloads" in wanted:
        states = offload_states(config)
        ids = [f"offloads_{state}" for state in states]
        metafunc.parametrize("offloads", [state == "on" for state in states], ids=ids)
    if "metric" in wanted:
        # A comparison would make thousands of other tests, only to leave them out.
        is_left_out = config.stash[PLAN].reference and not metafunc.definition.get_closest_marker(
            "change"
        )
        metafunc.parametrize(
            "metric", workloads_of(metafunc.definition)[: 1 if is_left_out else None]
        )
    if "direction" in wanted:
        metafunc.parametrize("direction", config.stash[PLAN].directions)


def parameters(item: pytest.Item) -> dict[str, object]:
    callspec = getattr(item, "callspec", None)
    return dict(callspec.params) if callspec else {}


def has_no_case(item: pytest.Item) -> bool:
    reasons = (str(mark.kwargs.get("reason")) for mark in item.iter_markers("skip"))
    return any(reason.startswith("got empty parameter set") for reason in reasons)


def is_of_other_run(item: pytest.Item, plan: Plan) -> bool:
    """A run judges either a change or the experiments' own claims, never both."""
    if bool(item.get_closest_marker("change")) != plan.judges_a_change:
        return True
    given = parameters(item)
    first_streams = stream_counts(item.config)[0]
    streamed = [
        name for name, each in item.config.stash[REGISTRY].workloads.items() if each.has_streams
    ]
    # A metric without streams would be the same test again.
    is_further = given.get("streams") not in (None, first_streams)
    return is_further and "metric" in given and given["metric"] not in streamed


def unrequested(items: Sequence[pytest.Item], plan: Plan) -> dict[pytest.Item, str]:
    """The tests that were selected only along with others, and why each stays out."""
    markers = {item: item.get_closest_marker("on_request") for item in items}
    if all(markers.values()) or plan.replay:
        return {}
    return {
        item: f"{marker.args[0]}, so name them with -k {section_of(item.path)}"
        for item, marker in markers.items()
        if marker and not _is_named(item) and not marker.kwargs.get("unless", _never)(plan)
    }


def _never(_: Plan) -> bool:
    return False


def _is_named(item: pytest.Item) -> bool:
    words = re.findall(r"\w{3,}", item.config.option.keyword.lower())
    is_given = any(item.path.name in each for each in item.config.args)
    is_in_gate = "upgrade" in item.config.option.markexpr and "upgrade" in item.keywords
    return (
        is_given
        or is_in_gate
        or bool(item.extra_keyword_matches)
        or section_of(item.path).startswith(tuple(words))
    )


def why_not_applicable(item: pytest.Item, plan: Plan) -> str | None:
    if bool(item.get_closest_marker("existing")) != bool(plan.target.existing):
        return "--between builds no fabric" if plan.target.existing else "they need --between=A,B"
    if bool(item.get_closest_marker("replay")) != bool(plan.replay):
        return "--replay builds only its twin" if plan.replay else "they need --replay"
    if item.get_closest_marker("floor") and not plan.target.has_floors:
        return "no minimum applies to an emulated CPU with this clock and datapath"
    if item.get_closest_marker("brief") and (plan.candidates or not plan.reference):
        return "they need --against"
    for marker in item.iter_markers("applies"):
        if not marker.args[0](plan, parameters(item)):
            return str(marker.kwargs["unless"])
    if not workloads_of(item):
        return "their fabrics have none of --metrics"
    takes_any = {"metric", "metrics"} & set(getattr(item, "fixturenames", ()))
    if not (
        takes_any or plan.judges_a_change or set(_own_workloads(item)) & set(workloads_of(item))
    ):
        return f"these claims are about {_own_workloads(item)[0]}, which --metrics leaves out"
    return None
