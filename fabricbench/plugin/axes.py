"""The parameters that every experiment shares: streams, offloads, metric and direction.

PYTEST_DONT_REWRITE: a conftest.py may import this, through the API, before pytest does.
"""

from typing import Any

import pytest

from fabricbench.model.arguments import values_of
from fabricbench.plugin.invocation import invocation_of, options_of
from fabricbench.plugin.option_values import read_choices, read_counts
from fabricbench.plugin.options import PLAN, REGISTRY

_MOST_STREAMS = 64


def axis_text(config: pytest.Config, option: str, usual: str, published: str) -> str:
    """Return an option as given, or its default under the run's profile. Repeated lists add up."""
    typed_lists = values_of(option, invocation_of(config).other_arguments)
    if len(typed_lists) > 1:
        return ";".join(typed_lists)
    text: str | None = config.getoption(option)
    if text is not None:
        return text
    return published if config.stash[PLAN].profile == "published" else usual


def stream_counts(config: pytest.Config) -> list[int]:
    text = axis_text(config, "--streams", usual="1", published="1,2,4,8")
    return read_counts("--streams", text, _MOST_STREAMS)


def offload_states(config: pytest.Config) -> list[str]:
    text = axis_text(config, "--offloads", usual="on", published="on,off")
    return read_choices("--offloads", text, ("on", "off"))


def workloads_of(test: pytest.Item) -> tuple[str, ...]:
    """Return what a test measures: --metrics, or else its marker's, or else the usual workloads."""
    plan, registry = test.config.stash[PLAN], test.config.stash[REGISTRY]
    marked = marked_workloads(test)
    marker = test.get_closest_marker("metrics")
    has_metrics_option = options_of(test.config).metrics is not None
    if marker and not has_metrics_option and not marker.kwargs.get("with_usual"):
        if not plan.workloads:
            return marked
        # --traffic tools cannot send them all. A name that is unknown stays, and fails its test.
        unsent = registry.workloads.keys() - registry.sent_by(plan.traffic).workloads.keys()
        return tuple(name for name in marked if name not in unsent)
    if test.get_closest_marker("brief"):
        return tuple(name for name in marked if name in plan.workloads)
    if not plan.workloads:
        return marked
    return tuple(
        name for name in plan.workloads if name in marked or not registry.workloads[name].is_special
    )


def marked_workloads(test: pytest.Item) -> tuple[str, ...]:
    """Return the names in a test's `metrics` marker. A test without one is about TCP."""
    marker = test.get_closest_marker("metrics")
    return marker.args if marker else ("tcp",)


def parameters(item: pytest.Item) -> dict[str, object]:
    """Return the parameters of a test, by their names."""
    callspec = getattr(item, "callspec", None)
    return dict(callspec.params) if callspec else {}


def selected(request: pytest.FixtureRequest, *names: str) -> set[object]:
    """Return every value that these parameters take in the selected tests of the same file."""
    values = set()
    for test in _selected_in_same_file(request):
        values |= {value for name, value in parameters(test).items() if name in names}
    return values


def selected_cases(request: pytest.FixtureRequest, fixture: str) -> list[dict[str, Any]]:
    """Return the parameters of each selected test of the same file that uses this fixture."""
    return [
        parameters(test)
        for test in _selected_in_same_file(request)
        if fixture in getattr(test, "fixturenames", ())
    ]


def _selected_in_same_file(request: pytest.FixtureRequest) -> list[pytest.Item]:
    return [test for test in request.session.items if test.path == request.path]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    config, fixtures = metafunc.config, metafunc.fixturenames
    if "bench" not in fixtures:
        return
    plan = config.stash[PLAN]
    if "streams" in fixtures:
        metafunc.parametrize("streams", stream_counts(config), ids="streams_{}".format)
    if "offloads" in fixtures:
        states = offload_states(config)
        ids = [f"offloads_{state}" for state in states]
        metafunc.parametrize("offloads", [state == "on" for state in states], ids=ids)
    if "metric" in fixtures:
        workloads = workloads_of(metafunc.definition)
        if plan.reference and not metafunc.definition.get_closest_marker("change"):
            # A comparison would make thousands of these tests, only to leave them out.
            workloads = workloads[:1]
        metafunc.parametrize("metric", workloads)
    if "direction" in fixtures:
        metafunc.parametrize("direction", plan.directions)
