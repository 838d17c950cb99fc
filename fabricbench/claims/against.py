"""Compare a fabric on two targets: on new builds, after sustained traffic, and in a soak."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide, has_failed
from fabricbench.claims.explaining import Explainer
from fabricbench.claims.goals import goal_of
from fabricbench.claims.pilot import never_carried, require_traffic
from fabricbench.claims.soaking import judge_soak
from fabricbench.errors import DeadTraffic, FabricbenchError
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Protocol, Side
from fabricbench.sampling.timings import AGED_BUILDS, BRIEF_BUILDS, FRESH_BUILDS
from fabricbench.stats.sequential import Estimate, Prior

# Of the false-alarm rate. The last two have wide tolerances.
_FRESH_SHARE, _AGED_SHARE, _SOAK_SHARE = 0.8, 0.15, 0.05
_BRIEF_SHARE = 0.2  # of operations and applications' traffic, beside other flows
# Of one pair of builds in a brief look, by the kind of metric.
_DEVIATIONS = {
    "operation_time": 0.12,
    "operation_cpu": 0.1,
    "operation_memory": 0.05,
    "operation_gap": 0.2,
    "operation_count": 0.05,
    "": 0.06,  # a flow's
}
_DEVIATIONS_OUT_OF_LOCKSTEP = _DEVIATIONS | {"operation_time": 0.2, "operation_cpu": 0.2}
_BRIEF_DEGREES, _LEAST_DEVIATION_IF_BRIEF = 10, 0.02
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
    brief = [load for load in carried if bench.is_brief or bench.workload(load).is_brief]
    flows = [load for load in carried if load not in brief]
    share = 1 - _BRIEF_SHARE * bool(brief) if flows else 0
    protocols, checks, noise = list[Protocol](), list[Check](), dict[PendingCheck, Estimate]()

    def judge(
        own: Sequence[Load], pending: Sequence[PendingCheck], builds: tuple[int, int], share: float
    ) -> None:
        protocols.append(protocol := bench.protocol(own, [fabric.side, theirs]))
        checks.extend(decide(bench, protocol, pending, goal_of(bench, protocol, builds), share))

    lasting = [load for load in flows if bench.workload(load).is_lasting]
    idle = [load for load in lasting if bench.workload(load).manner == "idle"]
    short = in_order(bench, [load for load in flows if load not in lasting])
    if pending := list(_checks(fabric, theirs, short)):
        judge(short, pending, FRESH_BUILDS, share * _FRESH_SHARE)
        explainer.read_settings(checks)
        if not has_failed(checks):
            samples = bench.run.samples[protocols[0]]
            noise = {each: each.estimate(samples.of(each.cells)) for each in pending}
    # Also after a failure: they take seconds, and may show what is really broken.
    if brief:
        # A tail needs more exchanges than a few builds carry.
        pending = [
            _as_brief(bench, k) for k in _checks(fabric, theirs, brief) if not k.metric.is_tail
        ]
        with suppress(*[FabricbenchError] * has_failed(checks)):  # which would hide the verdict
            judge(brief, pending, BRIEF_BUILDS, 1 - share)
    is_cut_short = lasting and has_failed(checks)
    if lasting and not is_cut_short:
        sustained = [load for load in lasting if load not in idle]
        again = [replace(k, stage="aged") for k in short if bench.workload(k).is_repeated_when_aged]
        ages = any(bench.workload(load).manner == "sustained" for load in sustained)
        own = [*sustained, *(again if ages else ()), *idle]
        pending = [_with_prior(bench, k, noise) for k in _checks(fabric, theirs, own)]
        judge(own, pending, AGED_BUILDS, share * _AGED_SHARE)

    coverage = record_coverage(fabric, protocols, uncarried)
    if is_cut_short:
        kinds = ("idle flows" if load in idle else "sustained traffic" for load in lasting)
        coverage.left_out["a check had failed by then"] = list(dict.fromkeys(kinds))
    if flows and bench.plan.soak_seconds and not has_failed(checks):
        checks += judge_soak(fabric, theirs, noise, idle, share * _SOAK_SHARE, coverage)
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


def _as_brief(bench: Bench, check: PendingCheck) -> PendingCheck:
    further = (
        0 if bench.workload(check.load).is_brief else bench.plan.limits.section("tolerance").brief
    )
    target, timing = bench.plan.target, bench.step(check.cells).timing
    # On the kernel datapath, the switch's main thread cannot be held to a core.
    is_in_lockstep = getattr(timing, "side_by_side", False) and target.datapath == "userspace"
    is_steady = is_in_lockstep or target.clock == "instructions"
    deviations = _DEVIATIONS if is_steady else _DEVIATIONS_OUT_OF_LOCKSTEP
    prior = Prior(deviations[check.metric.kind], _BRIEF_DEGREES, _LEAST_DEVIATION_IF_BRIEF)
    return replace(check, limit=check.limit * (1 - further), prior=prior)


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
