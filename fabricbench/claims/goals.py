"""How many repeats a claim may take, and how much time."""

import math

from fabricbench.claims.bench import Bench
from fabricbench.environments.timings import MOST_REPEATS
from fabricbench.sampling.protocol import Protocol
from fabricbench.sampling.questions import Goal
from fabricbench.schedule.repeats import Repeats
from fabricbench.stats.sequential import Looks

_SHARE_OF_TIME_FOR_A_FURTHER_STEP = 0.2
_TIME_FACTOR_FOR_SLOW_ROUNDS = 3


def goal_of(bench: Bench, protocol: Protocol, repeats: Repeats) -> Goal:
    """Return the goal of a check with these repeats, under the run's --budget and --precision."""
    plan, timings = bench.plan, bench.timings
    least = max(repeats.least, timings.least_repeats)
    most = max(least, min(repeats.most, timings.most_repeats))
    looks = Looks.between(least, MOST_REPEATS if plan.precision else most)
    if plan.budget_seconds:
        seconds = bench.run.budget.allowance(reserved=bench.scheduled.soak_seconds)
        seconds_for_precision = seconds
    else:
        seconds = _seconds_for_open_checks(bench, protocol)
        seconds_for_precision = math.inf
    return Goal(looks, seconds, most, plan.precision or math.inf, seconds_for_precision)


def _seconds_for_open_checks(bench: Bench, protocol: Protocol) -> float:
    """Return what is left of a protocol's time for further rounds.

    Tests that share rounds share this time too, since each round serves all of them.
    """
    group = bench.sampler.group
    seconds = bench.timings.seconds_for_open_checks
    seconds *= 1 + _SHARE_OF_TIME_FOR_A_FURTHER_STEP * (len(protocol.steps) - 1)
    seconds *= len(group.batches(protocol.sides))
    if group.has_slow_rounds:
        seconds *= _TIME_FACTOR_FOR_SLOW_ROUNDS
    return seconds - bench.run.samples[protocol].further_seconds
