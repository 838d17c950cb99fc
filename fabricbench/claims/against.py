"""Compare a fabric on two targets: on new builds, after sustained traffic, and in a soak."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fabricbench.claims.bench import Bench, Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.deciding import decide, goal_of, has_failed
from fabricbench.claims.explaining import Explainer
from fabricbench.claims.pilot import never_carried
from fabricbench.claims.soaking import judge_soak
from fabricbench.errors import DeadTraffic
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load, Metric
from fabricbench.sampling.protocol import Protocol, Side
from fabricbench.sampling.timings import AGED_BUILDS, FRESH_BUILDS
from fabricbench.stats.sequential import Estimate, Prior

# Of the false-alarm rate. The last two have wide tolerances.
_FRESH_SHARE, _AGED_SHARE, _SOAK_SHARE = 0.8, 0.15, 0.05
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

    def rank(load: Load) -> tuple[bool, float]:
        workload = bench.workload(load)
        is_noisy = any(_is_noisy(load, each) for each in workload.metrics) and not any(
            each.base for each in workload.metrics
        )
        limit = bench.plan.limit_of_change(workload.metrics[0].name, load)
        is_main = limit >= bench.plan.limit_of_change("", replace(load, ip=bench.plan.families[0]))
        return workload.manner == "at_once", 0 if is_main else 1 if is_noisy else 2

    return sorted(loads, key=rank)


def _judge(
    fabric: Fabric, theirs: Side, loads: Sequence[Load], explainer: Explainer
) -> list[Check]:
    bench = fabric.bench
    uncarried = never_carried(bench, loads, [theirs])
    carried = [load for load in loads if load not in uncarried]
    if not carried:
        raise DeadTraffic(next(iter(uncarried.values()), "no workload suits these options"))
    sustained = [load for load in carried if bench.workload(load).manner == "sustained"]
    short = in_order(bench, [load for load in carried if load not in sustained])
    sides, checks = [fabric.side, theirs], list[Check]()
    protocols: list[Protocol] = []

    def run(
        own: Sequence[Load], pending: list[PendingCheck], builds: tuple[int, int], share: float
    ) -> None:
        protocols.append(protocol := bench.protocol(own, sides))
        checks.extend(decide(bench, protocol, pending, goal_of(bench, protocol, builds), share))

    fresh = list(_checks(fabric, theirs, short))
    noise: dict[PendingCheck, Estimate] = {}
    if short:
        run(short, fresh, FRESH_BUILDS, _FRESH_SHARE)
        explainer.read_settings(checks)
    if short and not has_failed(checks):
        noise = {k: k.estimate(bench.run.samples[protocols[0]].of(k.cells)) for k in fresh}
    if sustained and not has_failed(checks):
        aged = [replace(k, stage="aged") for k in short if bench.workload(k).is_repeated_when_aged]
        pending = [
            _on_few_builds(bench, k, noise) for k in _checks(fabric, theirs, sustained + aged)
        ]
        run(sustained + aged, pending, AGED_BUILDS, _AGED_SHARE)
    coverage = record_coverage(fabric, protocols, uncarried)
    if has_failed(checks) and sustained and len(protocols) == bool(short):
        coverage.left_out["a check had failed by then"] = ["sustained traffic"]
    if bench.plan.soak_seconds and not has_failed(checks):
        checks += judge_soak(fabric, theirs, noise, _SOAK_SHARE, coverage)
    return checks


def _checks(fabric: Fabric, theirs: Side, loads: Sequence[Load]) -> Iterator[PendingCheck]:
    """Noisy twins are pooled. Each is also judged alone, as coarsely as its noise is larger."""
    bench = fabric.bench
    twins: dict[tuple[Metric, Load, float], list[Load]] = defaultdict(list)
    for load, metric in ((k, metric) for k in loads for metric in bench.workload(k).metrics):
        path = load.direction.removesuffix("_reverse").replace("reverse", "forward")
        alike = replace(load, direction=path, ip=4) if _is_noisy(load, metric) else load
        twins[metric, alike, bench.plan.limit_of_change(metric.name, load)].append(load)
    prior = Prior(least=bench.timings.least_deviation)
    for (metric, _, limit), own in twins.items():
        alone = [([load], limit ** math.sqrt(len(own))) for load in own if own[1:]]
        for some, bound in ((own, limit), *alone):
            tops, bottoms = (tuple((side, k) for k in some) for side in (fabric.side, theirs))
            yield PendingCheck(
                "against", fabric.name, metric, bound, prior, tops, bottoms, False, True
            )


def _is_noisy(load: Load, metric: Metric) -> bool:
    return metric.is_noisy or (load.form == "unconstrained" and load.workload in _SHORT_BULK)


_SHORT_BULK = ("tcp", "tcp_streams")


def _on_few_builds(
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
