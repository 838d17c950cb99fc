"""The smallest tolerance that a machine supports."""

import random
from collections.abc import Sequence

from fabricbench.sampling.timings import FRESH_BUILDS, Timings
from fabricbench.stats.sequential import Looks, Prior, estimate, judge

_TOLERANCES = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
_REPLAYS, _PASSING_SHARE = 200, 0.9


def smallest_tolerance(
    log_ratios: Sequence[float], round_seconds: float, timings: Timings
) -> float | None:
    """At which nine in ten identical pairs pass within the budget, replaying the noise seen."""
    noise = random.Random(0)
    logs = [sign * each for each in log_ratios for sign in (1, -1)]
    looks = Looks.between(FRESH_BUILDS[0], min(FRESH_BUILDS[1], timings.most_builds))
    most = looks.least + timings.seconds / round_seconds
    counts = sorted({int(min(each, most)) for each in looks.counts if each >= looks.least})
    replays = [noise.choices(logs, k=counts[-1]) for _ in range(_REPLAYS)]
    prior = Prior(least=timings.least_deviation)
    estimates = [[estimate(each[:count], prior) for count in counts] for each in replays]
    for tolerance in _TOLERANCES:
        passed = sum(
            any(judge(k, 1 - tolerance, looks.risks(k.count)).verdict == "pass" for k in replay)
            for replay in estimates
        )
        if passed >= _PASSING_SHARE * _REPLAYS:
            return tolerance
    return None
