"""How much more time would decide an inconclusive check."""

import math
from dataclasses import replace

from fabricbench.claims.checks import PendingCheck
from fabricbench.environments.timings import MOST_REPEATS
from fabricbench.model.details import Remedy
from fabricbench.sampling.questions import Goal
from fabricbench.stats.sequential import Estimate, Looks, half_width


def more_time(
    check: PendingCheck, so_far: Estimate, goal: Goal, alarm_share: float, seconds_a_round: float
) -> Remedy:
    """Find the first later look that would decide a check, if its repeats go on as they began."""
    if check.kind == "baseline":
        return Remedy("more_baselines")
    looks = Looks.between(goal.looks.least, MOST_REPEATS)
    for look in looks.counts:
        further_repeats = look - so_far.count
        if further_repeats <= 0:
            continue
        error = so_far.error * math.sqrt(so_far.count / look)
        later = replace(so_far, error=error, degrees=so_far.degrees + further_repeats)
        wrong_pass, false_alarm = looks.risks(look)
        judgement = check.judge(later, (wrong_pass, false_alarm * alarm_share))
        if judgement.verdict == "inconclusive":
            continue
        remedy = Remedy("more_time", judgement.verdict, max(1, further_repeats * seconds_a_round))
        if look <= goal.most_repeats:
            return replace(remedy, budget_minutes=2 + math.ceil(2 * look * seconds_a_round / 60))
        percent = math.floor(1000 * half_width(judgement.interval)) / 10
        return replace(remedy, precision_percent=max(0.1, percent))
    return Remedy("none")
