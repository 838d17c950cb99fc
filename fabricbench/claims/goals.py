"""How many repeats a claim may take, and how much time."""

import math

from fabricbench.claims.bench import Bench
from fabricbench.sampling.protocol import Protocol
from fabricbench.sampling.sampler import Goal
from fabricbench.sampling.timings import MOST_BUILDS
from fabricbench.stats.sequential import Looks

_TIME_FOR_A_FURTHER_STEP = 0.2
_TIMES_IF_HEAVY = 3


def goal_of(bench: Bench, protocol: Protocol, builds: tuple[int, int]) -> Goal:
    plan, timings = bench.plan, bench.timings
    least = max(builds[0], timings.least_builds)
    most = max(least, min(builds[1], timings.most_builds))
    looks = Looks.between(least, MOST_BUILDS if plan.precision else most)
    if plan.budget_seconds:
        seconds = for_precision = bench.run.budget.allowance(reserved=plan.soak_seconds)
    else:
        seconds, for_precision = _seconds_for_open_checks(bench, protocol), math.inf
    return Goal(looks, seconds, most, plan.precision or math.inf, for_precision)


def _seconds_for_open_checks(bench: Bench, protocol: Protocol) -> float:
    """Return what is left of a protocol's time for further rounds.

    Tests that share rounds share this time too, since each round serves all of them.
    """
    lineup = bench.sampler.lineup
    seconds = bench.timings.seconds * (1 + _TIME_FOR_A_FURTHER_STEP * (len(protocol.steps) - 1))
    seconds *= len(lineup.batches(protocol.sides))
    if lineup.has_slow_rounds:
        seconds *= _TIMES_IF_HEAVY
    return seconds - bench.run.samples[protocol].further_seconds
