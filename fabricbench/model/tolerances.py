"""Decide how much worse the new side may be than the old. Nothing else sets such a limit."""

import math

from fabricbench.model.plan import Plan
from fabricbench.model.workloads import Load, Metric, Workload


def limit_of_change(
    plan: Plan,
    workload: Workload,
    metric: Metric,
    load: Load,
    *,
    is_brief_test: bool = False,
    pool_size: int = 1,
) -> float:
    """Return the lowest ratio of speeds, new over old, that passes.

    Noisy loads are judged together, as a pool. For the check that judges one of them alone, give
    the number of loads in its pool as `pool_size`. One load is noisier than their mean by the
    square root of that number, so its limit is that much wider.
    """
    stated = plan.limits.section("tolerance")
    limit = 1 - _tolerance_of_metric(plan, metric, load)
    if load.ip == 6:
        limit = min(limit, 1 - stated.ipv6)
    if load.stage != "fresh":
        limit *= 1 - stated[load.stage]
    limit = math.pow(limit, math.sqrt(pool_size))
    if _rests_on_few_repeats(plan, workload, is_brief_test):
        limit *= 1 - stated.brief
    return limit


def _tolerance_of_metric(plan: Plan, metric: Metric, load: Load) -> float:
    """Return the tolerance over IPv4 on a new build.

    A user's limits file goes before the metric's declaration, which goes before the default.
    --tolerance replaces the default, and can only widen the other two.
    """
    stated = plan.limits.section("tolerance")
    default: float = stated.default
    if plan.baselines:
        default = max(default, stated.baseline)
    default = plan.tolerance or default

    if load.form == "unconstrained" and metric.unconstrained_tolerance is not None:
        keys = [f"{metric.name}_unconstrained"]
        declared: float | None = metric.unconstrained_tolerance
    else:
        keys = [metric.name, metric.kind]
        is_counted = plan.target.clock == "instructions" and metric.tolerance_if_counted
        declared = metric.tolerance_if_counted if is_counted else metric.tolerance
    for key in keys:
        if stated.is_overridden(key):
            return max(stated[key], plan.tolerance or 0)
    # A user who has widened the default has not asked for narrower tolerances beside it.
    return max(declared or 0, default)


def _rests_on_few_repeats(plan: Plan, workload: Workload, is_brief_test: bool) -> bool:
    """Return whether the check has less evidence than the metric's tolerance was set for."""
    if plan.baselines and not plan.reference:
        return workload.is_gross
    return is_brief_test and not workload.is_brief
