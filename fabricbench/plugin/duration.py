"""How long a test takes at the least, estimated before anything is built."""

import math
from collections.abc import Mapping, Sequence

import pytest

from fabricbench.errors import BadInput
from fabricbench.model.plan import Plan
from fabricbench.model.workloads import Length, Load, Workload
from fabricbench.plugin.axes import parameters, workloads_of
from fabricbench.plugin.reach import can_soak
from fabricbench.registry.registry import Registry
from fabricbench.sampling.budget import SECONDS_AROUND_TESTS
from fabricbench.sampling.timings import (
    BASELINE_BUILDS,
    BRIEF_BUILDS,
    CHART_BUILDS,
    FRESH_BUILDS,
    Timings,
    timings_of,
)

# In seconds, for a few bridges on the machine of docs/figures.md.
_TO_BUILD, _TO_START_A_FLOW, _TO_SUSTAIN, _TO_BOOT = 0.15, 0.03, 2, 25
_TO_OPERATE = 0.5
_SLOWNESS_IF_EMULATED = 8


def least_seconds(items: Sequence[pytest.Item], plan: Plan, registry: Registry) -> dict[str, float]:
    """For each test's first look. The first test also pays for the guests' boots."""
    found = {item.nodeid: _first_look(item, plan, registry.sent_by(plan.traffic)) for item in items}
    found[items[0].nodeid] += _TO_BOOT * sum(bool(each.kernel) for each in plan.targets)
    # No flow is started that might outlast the budget.
    names = {name for item in items for name in workloads_of(item)}
    if any(registry.workload_of(name).manner in ("sustained", "idle") for name in names):
        found[items[-1].nodeid] += timings_of(plan).sustained_seconds
    return found


def require_enough(budget: float, least: Mapping[str, float], as_typed: str) -> None:
    needed = math.ceil(sum(least.values()) + SECONDS_AROUND_TESTS)
    if budget < needed:
        time = f"{needed}s" if needed < 600 else f"{math.ceil(needed / 60)}m"
        raise BadInput(
            f"--budget={as_typed!r} is too short to measure each selected test once: "
            f"give at least {time}, or select fewer"
        )


def _first_look(item: pytest.Item, plan: Plan, registry: Registry) -> float:
    metric = parameters(item).get("metric")
    names = [str(metric)] if metric else workloads_of(item)
    workloads = [registry.workload_of(name) for name in names]
    if plan.profile == "smoke":
        seconds = _TO_BUILD * len(plan.targets)
    elif item.get_closest_marker("brief"):
        turns = len(plan.targets) * BRIEF_BUILDS[0] * (1 + len(workloads))
        return turns * _TO_OPERATE * (_SLOWNESS_IF_EMULATED if plan.target.emulated else 1)
    elif plan.reference:
        seconds = _TO_BUILD * (FRESH_BUILDS[0] + 1) * len(plan.targets)
        seconds += sum(_compared(each, plan) for each in workloads)
    else:
        ways, builds = (
            (len(plan.directions), BASELINE_BUILDS[plan.target.clock])
            if plan.baselines
            else (1, CHART_BUILDS[0])
        )
        timings, published = timings_of(plan), item.get_closest_marker("full_length")
        if published and plan.profile == "published":
            timings = timings.as_published(**published.kwargs)
        peaks = ways * sum(_step(Load(each.name, "peak"), each, timings) for each in workloads)
        seconds = max(builds, timings.least_builds) * (_TO_BUILD + peaks)
    # These fabrics are slow to build and take long turns, but a published peak is as long as any.
    slow = plan.profile != "published" and item.get_closest_marker("slow_by")
    slowness = (slow.args[0] if slow else 1) * (
        _SLOWNESS_IF_EMULATED if plan.target.emulated else 1
    )
    return seconds * slowness + (plan.soak_seconds if can_soak(item) else 0)


def _step(load: Load, workload: Workload, timings: Timings) -> float:
    timing = timings.of(load, workload, ())
    if isinstance(timing, Length):
        return timing.seconds
    return timing.count * (timing.seconds + timing.settle_seconds) + _TO_START_A_FLOW


def _compared(workload: Workload, plan: Plan) -> float:
    """On new builds, and on one that has aged."""
    timings, targets = timings_of(plan), len(plan.targets)
    ways = len(plan.directions) if workload.has_directions else 1
    if workload.manner == "sustained":
        return targets * ways * min(_TO_SUSTAIN, timings.sustained_seconds)
    if workload.manner == "idle":  # all wait at once, while other flows run
        return 0
    forms = workload.paired_forms
    loads = [Load(workload.name, form) for form in forms]
    if workload.repeats_on_ipv6 and len(plan.families) > 1 and plan.traffic == "generator":
        loads.append(Load(workload.name, forms[0], ip=6))
    seconds = sum(_step(load, workload, timings) for load in loads)
    in_turns = 1 if workload.manner == "at_once" else targets
    return (
        seconds * ways * in_turns * (BRIEF_BUILDS[0] if workload.is_gross else FRESH_BUILDS[0] + 1)
    )
