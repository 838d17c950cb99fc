"""Compare a fabric on two targets: on new builds, after sustained traffic, and in a soak."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide, goal_of, has_failed
from fabricbench.claims.explaining import Explainer
from fabricbench.claims.pilot import never_carried, require_traffic
from fabricbench.claims.soaking import judge_soak
from fabricbench.errors import DeadTraffic
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.timings import AGED_BUILDS, FRESH_BUILDS, OPERATION_BUILDS
from fabricbench.stats.sequential import Estimate, Prior

# Of the false-alarm rate. The last two have wide tolerances.
_FRESH_SHARE, _AGED_SHARE, _SOAK_SHARE = 0.8, 0.15, 0.05
_OPERATIONS_SHARE = 0.2  # beside flows
_DEVIATIONS = {
    "operation_time": 0.12,
    "operation_cpu": 0.1,
    "operation_memory": 0.05,
    "operation_gap": 0.2,
    "operation_count": 0.05,
}
_DEGREES_OF_AN_OPERATION = 10
# Of one pair of builds, as docs/figures.md measures them. An unbroken flow has no short turns.
_DEVIATION_IF_UNBROKEN, _DEVIATION_IF_SUSTAINED, _LEAST_DEVIATION_IF_AGED = 0.2, 0.08, 0.05
_MOST_DEGREES = 15  # of a prior: with more, one stall among aged builds could fail a check


def compare_targets(fabric: Fabric, theirs: Side, loads: Sequence[Load]) -> list[Check]:
    bench, explainer = fabric.bench, Explainer(fabric, theirs)
    if bench.proves_traffic_only:
        bench.check_traffic()
        return []
    try:
        checks = _judge(fabric, theirs, loads, explainer)
    except DeadTraffic:
        explainer.explain_death()
        raise
    explainer.explain(checks)
    return checks


def in_order(bench: Bench, loads: Sequence[Load]) -> list[Load]:
    """Those that most often need further rounds come first, since such a round can end there."""

    def rank(load: Load) -> tuple[bool, bool, bool]:
        workload = bench.workload(load)
        is_main = not workload.is_coarse and load.ip == bench.plan.families[0]
        is_noisy = any(workload.is_noisy(load.form, each) for each in workload.metrics)
        is_tight = is_main and load.form != "unconstrained"
        return workload.manner != "in_turns", not is_tight, not (is_tight or is_noisy)

    return sorted(loads, key=rank)


def _judge(
    fabric: Fabric, theirs: Side, loads: Sequence[Load], explainer: Explainer
) -> list[Check]:
    bench = fabric.bench
    uncarried = never_carried(bench, loads, [theirs])
    carried = [load for load in loads if load not in uncarried]
    require_traffic(bench, carried, uncarried)
    operations = [load for load in carried if load.form == "operation"]
    if flows := [load for load in carried if load not in operations]:
        share = 1 - _OPERATIONS_SHARE * bool(operations)
        checks = _judge_flows(fabric, theirs, flows, uncarried, explainer, share)
    else:
        share, checks = 0, []
    if not operations or has_failed(checks):
        return checks
    protocol = bench.protocol(operations, [fabric.side, theirs])
    pending = [
        replace(each, prior=Prior(_DEVIATIONS[each.metric.kind], _DEGREES_OF_AN_OPERATION, 0.02))
        for each in _checks(fabric, theirs, operations)
    ]
    checks += decide(
        bench, protocol, pending, goal_of(bench, protocol, OPERATION_BUILDS), 1 - share
    )
    if not flows:
        record_coverage(fabric, [protocol], uncarried)
    return checks


def _judge_flows(
    fabric: Fabric,
    theirs: Side,
    carried: Sequence[Load],
    uncarried: Collection[Load],
    explainer: Explainer,
    share: float,
) -> list[Check]:
    bench, sides = fabric.bench, [fabric.side, theirs]
    sustained = [load for load in carried if bench.workload(load).manner == "sustained"]
    short = in_order(bench, [load for load in carried if load not in sustained])
    again = [replace(k, stage="aged") for k in short if bench.workload(k).is_repeated_when_aged]
    fresh, aged = bench.protocol(short, sides), bench.protocol(sustained + again, sides)

    pending, checks = list(_checks(fabric, theirs, short)), []
    if pending:
        checks = decide(
            bench, fresh, pending, goal_of(bench, fresh, FRESH_BUILDS), share * _FRESH_SHARE
        )
        explainer.read_settings(checks)
    if has_failed(checks):
        left_out = record_coverage(fabric, [fresh], uncarried).left_out
        if sustained:
            left_out["a check had failed by then"] = ["sustained traffic"]
        return checks

    noise = {each: each.estimate(bench.run.samples[fresh].of(each.cells)) for each in pending}
    if sustained:
        pending = [_with_prior(bench, k, noise) for k in _checks(fabric, theirs, sustained + again)]
        checks += decide(
            bench, aged, pending, goal_of(bench, aged, AGED_BUILDS), share * _AGED_SHARE
        )
    coverage = record_coverage(fabric, [fresh, aged], uncarried)
    if bench.plan.soak_seconds and not has_failed(checks):
        checks += judge_soak(fabric, theirs, noise, share * _SOAK_SHARE, coverage)
    return checks


def _checks(fabric: Fabric, theirs: Side, loads: Sequence[Load]) -> Iterator[PendingCheck]:
    """Noisy twins are pooled. On new builds each is also judged alone, as much more coarsely as
    it is noisier. One aged build could not show that."""
    bench, prior = fabric.bench, Prior(least=fabric.bench.timings.least_deviation)
    twins: dict[tuple[Metric, Load, float], list[Load]] = defaultdict(list)
    for load in loads:
        workload = bench.workload(load)
        path = load.direction.removesuffix("_reverse").replace("reverse", "forward")
        for metric in workload.metrics:
            is_pooled = workload.is_noisy(load.form, metric)
            alike = replace(load, direction=path, ip=4) if is_pooled else load
            twins[metric, alike, bench.plan.limit_of_change(metric.name, load)].append(load)
    for (metric, alike, limit), own in twins.items():
        alone = own if own[1:] and alike.stage == "fresh" else []
        for some, bound in ((own, limit), *(([k], limit ** math.sqrt(len(own))) for k in alone)):
            tops, bottoms = (tuple((side, k) for k in some) for side in (fabric.side, theirs))
            check = PendingCheck("against", fabric.name, metric, bound, prior, tops, bottoms)
            yield replace(check, as_speed=True)


def _with_prior(
    bench: Bench, check: PendingCheck, noise: Mapping[PendingCheck, Estimate]
) -> PendingCheck:
    """An aged load takes the turns that it took on new builds, and is taken to vary as there."""
    traffic = bench.workload(check.load).traffic
    deviation = (
        _DEVIATION_IF_UNBROKEN if traffic and traffic.is_unbroken else _DEVIATION_IF_SUSTAINED
    )
    prior = Prior(deviation, _MOST_DEGREES, deviation / 2)
    if check.load.stage == "aged":
        tops = tuple((side, replace(load, stage="fresh")) for side, load in check.tops)
        (found,) = (noise[k] for k in noise if (k.metric, k.tops) == (check.metric, tops))
        prior = Prior(found.deviation, min(found.degrees, _MOST_DEGREES), _LEAST_DEVIATION_IF_AGED)
    return replace(check, prior=prior)
