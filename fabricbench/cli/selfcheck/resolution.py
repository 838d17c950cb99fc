"""The smallest tolerance that a machine supports."""

import random
from collections.abc import Sequence

from fabricbench.environments.timings import Timings
from fabricbench.model.verdicts import judge_estimate
from fabricbench.schedule.repeats import REPEATS_BY_GRADE
from fabricbench.stats.sequential import Estimate, Looks, Prior, estimate

_TOLERANCES = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
_SIMULATED_PAIRS = 200
_PASSING_SHARE = 0.9


def smallest_tolerance(
    log_ratios: Sequence[float], repeat_seconds: float, timings: Timings
) -> float | None:
    """Return the smallest tolerance at which nine in ten identical pairs would pass in time.

    The pairs are simulated from the noise that was seen. None means that even 50% is too small.
    """
    least_repeats, most_repeats = REPEATS_BY_GRADE["main"]
    looks = Looks.between(least_repeats, min(most_repeats, timings.most_repeats))
    affordable = looks.least + timings.seconds_for_open_checks / repeat_seconds
    repeats_at_looks = sorted(
        {int(min(count, affordable)) for count in looks.counts if count >= looks.least}
    )
    # Identical sides could as well have been swapped, so each ratio is drawn with either sign.
    noise = [sign * ratio for ratio in log_ratios for sign in (1, -1)]
    generator = random.Random(0)
    prior = Prior(least=timings.least_deviation)
    pairs = []
    for _ in range(_SIMULATED_PAIRS):
        repeats = generator.choices(noise, k=repeats_at_looks[-1])
        pairs.append([estimate(repeats[:count], prior) for count in repeats_at_looks])
    for tolerance in _TOLERANCES:
        passed = sum(_passes(estimates, 1 - tolerance, looks) for estimates in pairs)
        if passed >= _PASSING_SHARE * _SIMULATED_PAIRS:
            return tolerance
    return None


def _passes(estimates: Sequence[Estimate], limit: float, looks: Looks) -> bool:
    """Tell whether a pair passes at any look, given its estimate at each."""
    return any(
        judge_estimate(at_look, limit, looks.risks(at_look.count)).verdict == "pass"
        for at_look in estimates
    )
