"""Compare a fabric on two targets: on new builds, after sustained traffic, and in a soak."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fabricbench.claims.bench import Fabric
from fabricbench.claims.checks import PendingCheck
from fabricbench.claims.coverage import record_coverage
from fabricbench.claims.explaining import Explainer
from fabricbench.claims.pair import Pair
from fabricbench.claims.soaking import judge_soak, soaked_loads
from fabricbench.errors import DeadTraffic, OutOfTime
from fabricbench.model.results import Check
from fabricbench.model.workloads import Load
from fabricbench.sampling.rounds import Round, Side
from fabricbench.stats.judge import (
    COMPARISON_LOOKS,
    LEAST_TO_CONFIRM,
    SUSTAINED_LOOKS,
    estimate_comparison,
    estimate_sustained,
    judge,
)
from fabricbench.target.connection import AgentConnection

# Of one pair of builds, as docs/figures.md measures them. An unbroken flow has no short turns.
_SPREAD_IF_UNBROKEN, _SPREAD_IF_SUSTAINED = 0.2, 0.08
_LEAST_SPREAD_IF_AGED = 0.05
_MOST_LENGTH_IF_AGED, _FURTHER_TRIES_IF_AGED = 16, 2


def compare_targets(fabric: Fabric, reference: AgentConnection, loads: list[Load]) -> list[Check]:
    bench, pair = fabric.bench, Pair(fabric, Side(reference, fabric.topology))
    if bench.proves_traffic_only:
        return bench.decide([])
    explainer = Explainer(pair)
    try:
        checks = _judge(pair, loads, explainer)
    except DeadTraffic:
        explainer.explain_death()
        raise
    except OutOfTime:
        own = [each for each in bench.run.results.checks if each.test == bench.test]
        if any(each.verdict == "fail" for each in own):
            explainer.explain(own)
        raise
    explainer.explain(checks)
    return checks


def _judge(pair: Pair, loads: list[Load], explainer: Explainer) -> list[Check]:
    fabric, bench = pair.fabric, pair.fabric.bench
    sustained = [load for load in loads if pair.workload(load).manner == "sustained"]
    short = [load for load in loads if load not in sustained]
    again = [k for k in short if pair.workload(k).is_repeated_when_aged] if sustained else []
    soaked = soaked_loads(pair, short)
    sharing = len(pair.checks([*loads, *again, *soaked, *soaked]))
    bench.sampler.forgives = True

    estimator = partial(estimate_comparison, least_spread=bench.schedule.least_spread)
    pending = [replace(each, estimator=estimator) for each in pair.checks(_covered(pair, short))]
    checks = bench.decide(pending, looks=COMPARISON_LOOKS, sharing=sharing) if pending else []
    explainer.glance(checks)

    bench.sampler.ageing = sustained
    # Sustained builds are dear. A red test spends none on what has failed, and few on the rest.
    failed = {k.load for k, check in zip(pending, checks, strict=True) if check.verdict == "fail"}
    looks = [each for each in SUSTAINED_LOOKS if each <= LEAST_TO_CONFIRM or not failed]
    aged = [replace(k, stage="aged") for k in again if pair.is_alive(k) and k not in failed]
    bench.sampler.lengths = {} if failed else {k: _length_when_aged(pair, k) for k in aged}
    pending = [_on_few_builds(pair, each) for each in pair.checks([*sustained, *aged])]
    bench.sampler.doubts = None if failed else partial(_is_worth_another_try, pending)
    covered = _covered(pair, [*sustained, *aged])
    if pending := [each for each in pending if each.load in covered]:
        checks += bench.decide(pending, [], looks, sharing)
    if not checks:
        raise DeadTraffic(
            next(iter(bench.sampler.dead.values()), "no workload suits these options")
        )

    coverage = record_coverage(fabric, [*loads, *aged], pair.theirs)
    if soaked := [load for load in soaked if pair.is_alive(load)]:
        checks += judge_soak(pair, soaked, sharing, coverage)
    return checks


def _covered(pair: Pair, loads: Sequence[Load]) -> list[Load]:
    """A change cannot harm what the fabric never carried. It takes the first round to see."""
    bench, dead = pair.fabric.bench, pair.fabric.bench.sampler.dead
    groups = [[(pair.ours, load), (pair.theirs, load)] for load in loads]
    bench.sampler.sample_until(1, groups, bench.on_round, is_wide=True)
    return [
        k for k in loads if (pair.theirs, k) not in dead or bench.sampler.readings(pair.theirs, k)
    ]


def _length_when_aged(pair: Pair, load: Load) -> int:
    """More turns cost far less than another aged build, so a noisy load takes as many as let
    equal sides pass on one. Its limit must be some four spreads away for that."""
    if pair.workload(load).manner != "in_turns":
        return 1
    excess = max(4 * pair.spread_when_fresh(k) / -math.log(k.limit) for k in pair.checks([load]))
    return min(max(1, math.ceil(excess**2)), _MOST_LENGTH_IF_AGED)


def _is_worth_another_try(
    pending: Sequence[PendingCheck], load: Load, found: Round, tries: int
) -> bool:
    """An aged build is dear, so a hiccup must not cost another. Plain harm gets one more try."""
    if load.stage != "aged" or tries > _FURTHER_TRIES_IF_AGED:
        return False
    for check in (each for each in pending if each.load == load and found.keys() >= {*each.cells}):
        alone = judge(check.estimate([found], 0), check.limit, checks=1)
        if alone.verdict != "pass" and (tries == 1 or alone.value >= check.limit):
            return True
    return False


def _on_few_builds(pair: Pair, check: PendingCheck) -> PendingCheck:
    traffic = pair.workload(check.load).traffic
    if check.load.stage == "aged":
        length = pair.fabric.bench.sampler.lengths.get(check.load, 1)
        spread = max(pair.spread_when_fresh(check) / math.sqrt(length), _LEAST_SPREAD_IF_AGED)
        check = replace(check, further_looks=_FURTHER_TRIES_IF_AGED)
    else:
        spread = _SPREAD_IF_UNBROKEN if traffic and traffic.is_unbroken else _SPREAD_IF_SUSTAINED
    estimator = partial(estimate_sustained, spread=spread)
    return replace(check, estimator=estimator, least_to_fail=LEAST_TO_CONFIRM)
