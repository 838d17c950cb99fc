"""The smallest tolerance that a machine supports."""

import math
import random
from collections.abc import Sequence

from fabricbench.sampling.schedule import Schedule
from fabricbench.stats.judge import LOOKS, estimate, judge

_TOLERANCES = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
_REPLAYS, _PASSING_SHARE = 200, 0.9


def smallest_tolerance(
    log_ratios: Sequence[float], round_seconds: float, schedule: Schedule
) -> float | None:
    """At which nine in ten identical pairs pass within the budget, replaying the noise seen."""
    noise = random.Random(0)
    ratios = [math.exp(sign * each) for each in log_ratios for sign in (1, -1)]
    earlier = (0, *LOOKS)
    looks = [
        look
        for before, look in zip(earlier, LOOKS, strict=False)
        if before * round_seconds <= schedule.budget_seconds and look <= schedule.most_builds
    ]
    replays = [noise.choices(ratios, k=looks[-1]) for _ in range(_REPLAYS)]
    estimates = [
        [estimate(each[:look], schedule.least_spread) for look in looks] for each in replays
    ]
    for tolerance in _TOLERANCES:
        passed = sum(
            any(judge(found, 1 - tolerance, checks=1).verdict == "pass" for found in replay)
            for replay in estimates
        )
        if passed >= _PASSING_SHARE * _REPLAYS:
            return tolerance
    return None
