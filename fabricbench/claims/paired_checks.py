"""The checks that compare one side with another, and the noise that each of them assumes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.environments.timings import Slicing
from fabricbench.model.tolerances import limit_of_change
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Side
from fabricbench.schedule.repeats import Repeats
from fabricbench.schedule.values import ScheduledLoad
from fabricbench.stats.sequential import Estimate, Prior

# These are standard deviations of one repeat, a little above those of docs/figures.md.
_DEVIATION_BY_KIND = {
    "operation_time": 0.12,
    "operation_cpu": 0.1,
    "operation_memory": 0.05,
    "operation_gap": 0.2,
    "operation_count": 0.05,
}
_DEVIATION_BY_KIND_IF_UNSTEADY = _DEVIATION_BY_KIND | {"operation_time": 0.2, "operation_cpu": 0.2}
_DEVIATION_IF_COUNTED = 0.02
_DEVIATION_OF_A_FLOW = {"application": 0.06, "brief": 0.08, "lasting": 0.08}
_DEVIATION_IF_UNBROKEN = 0.2  # such a flow has no short turns, so the machine's drift is in it

_LEAST_DEVIATION_IF_GROSS = 0.02
_LEAST_DEVIATION_IF_AGED = 0.05
# A usual deviation counts as this many repeats. With more, one stall could fail a check.
_WEIGHT_OF_A_PRIOR = 15

Noise = Mapping[PendingCheck, Estimate]
"""This is what each check found on new builds."""


def paired_checks(
    fabric: Fabric, old: Side, loads: Sequence[ScheduledLoad], noise: Noise
) -> dict[PendingCheck, Repeats]:
    """Return the checks of these loads on the fabric against `old`, each with its repeats.

    The directions and IP versions of a noisy metric form a pool, whose mean is judged. On new
    builds each is also judged alone, at a wider limit. One aged build could not show that.
    """
    checks = {}
    for metric, pool in _pools(fabric.bench, loads):
        repeats = min(scheduled.repeats for scheduled in pool)
        checks[_check(fabric, old, metric, pool, noise)] = repeats
        if len(pool) > 1 and pool[0].load.stage == "fresh":
            for alone in pool:
                checks[_check(fabric, old, metric, [alone], noise, len(pool))] = alone.repeats
    return checks


def usual_noise(bench: Bench, scheduled: ScheduledLoad, metric: Metric) -> Prior:
    """Return what a check on new builds assumes of its noise. One of many repeats assumes none."""
    if scheduled.grade not in _DEVIATION_OF_A_FLOW:
        return Prior(least=bench.timings.least_deviation)
    deviation = _DEVIATION_OF_A_FLOW[scheduled.grade]
    if scheduled.grade == "lasting":
        traffic = bench.workload(scheduled.load).traffic
        if traffic and traffic.is_unbroken:
            deviation = _DEVIATION_IF_UNBROKEN
        return Prior(deviation, _WEIGHT_OF_A_PRIOR, least=deviation / 2)

    timing = bench.timing_of(scheduled.load, bench.sides)
    in_lockstep = isinstance(timing, Slicing) and timing.side_by_side
    if bench.environment.counts_instructions and metric.tolerance_if_counted:
        deviation = _DEVIATION_IF_COUNTED
    elif bench.environment.has_steady_operations(in_lockstep):
        deviation = _DEVIATION_BY_KIND.get(metric.kind, deviation)
    else:
        deviation = _DEVIATION_BY_KIND_IF_UNSTEADY.get(metric.kind, deviation)
    return Prior(metric.noise_factor * deviation, _WEIGHT_OF_A_PRIOR, _LEAST_DEVIATION_IF_GROSS)


def _pools(
    bench: Bench, loads: Sequence[ScheduledLoad]
) -> Iterator[tuple[Metric, list[ScheduledLoad]]]:
    """Yield each metric with loads that are judged together. Most often that is just one."""
    pools: dict[tuple[Metric, Load, float], list[ScheduledLoad]] = defaultdict(list)
    for scheduled in loads:
        load = scheduled.load
        workload = bench.workload(load)
        for metric in workload.metrics_on(bool(bench.plan.target.kernel)):
            if metric.is_exact:
                continue
            if metric.is_tail and not scheduled.has_tail:
                continue
            pool = _whatever_its_way(load) if workload.is_noisy(load.form, metric) else load
            limit = limit_of_change(bench.plan, workload, metric, load)
            pools[metric, pool, limit].append(scheduled)
    for (metric, _, _), members in pools.items():
        yield metric, members


def _whatever_its_way(load: Load) -> Load:
    """Return the same load along the same path, but forward and over IPv4."""
    path = "forward" if load.direction == "reverse" else load.direction.removesuffix("_reverse")
    return replace(load, direction=path, ip=4)


def _check(
    fabric: Fabric,
    old: Side,
    metric: Metric,
    loads: Sequence[ScheduledLoad],
    noise: Noise,
    pool_size: int = 1,
) -> PendingCheck:
    """Return the check of the mean of these loads. One load out of a pool gives its `pool_size`."""
    bench = fabric.bench
    first = loads[0]
    limit = limit_of_change(
        bench.plan,
        bench.workload(first.load),
        metric,
        first.load,
        is_brief_test=bench.is_brief,
        pool_size=pool_size,
    )
    if first.grade == "aged":
        prior = _noise_when_fresh(metric, loads, noise)
        if bench.environment.counts_instructions:
            # Two new builds say little of their noise, but on this clock it is far below the least.
            prior = replace(prior, degrees=_WEIGHT_OF_A_PRIOR)
    else:
        prior = usual_noise(bench, first, metric)
    new_cells = tuple((fabric.side, scheduled.load) for scheduled in loads)
    old_cells = tuple((old, scheduled.load) for scheduled in loads)
    return PendingCheck(
        "against", fabric.name, metric, limit, prior, new_cells, old_cells, as_speed=True
    )


def _noise_when_fresh(metric: Metric, aged: Sequence[ScheduledLoad], noise: Noise) -> Prior:
    """Return the noise of the same loads on new builds, where they took the same turns."""
    fresh = [replace(scheduled.load, stage="fresh") for scheduled in aged]
    (estimate,) = (
        estimate
        for check, estimate in noise.items()
        if check.metric == metric and [load for _, load in check.tops] == fresh
    )
    degrees = min(estimate.degrees, _WEIGHT_OF_A_PRIOR)
    return Prior(estimate.deviation, degrees, _LEAST_DEVIATION_IF_AGED)
