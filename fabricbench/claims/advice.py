"""How much more time would decide an inconclusive check."""

import math
from dataclasses import replace

from fabricbench.claims.checks import PendingCheck
from fabricbench.report import wording
from fabricbench.sampling.sampler import Goal
from fabricbench.sampling.timings import MOST_BUILDS
from fabricbench.stats.sequential import Estimate, Looks, half_width


def more_time(
    check: PendingCheck, found: Estimate, goal: Goal, alarm_share: float, seconds_a_round: float
) -> str:
    """Should further builds be like those so far."""
    if check.kind == "baseline":
        return "more time would not help: store more baselines, or compare with --against"
    looks = Looks.between(goal.looks.least, MOST_BUILDS)
    for look in (each for each in looks.counts if each > found.count):
        error, more = found.error * math.sqrt(found.count / look), look - found.count
        wrong_pass, false_alarm = looks.risks(look)
        later = replace(found, error=error, degrees=found.degrees + more)
        judgement = check.judge(later, (wrong_pass, false_alarm * alarm_share))
        if judgement.verdict != "inconclusive":
            percent = max(0.1, math.floor(1000 * half_width(judgement.interval)) / 10)
            minutes = 2 + math.ceil(2 * look * seconds_a_round / 60)  # for this check alone
            is_usual = look <= goal.most_builds
            option = f"--budget={minutes}m" if is_usual else f"--precision={percent:g}%"
            time = wording.duration(max(1, more * seconds_a_round))
            return f"about {time} more would probably {judgement.verdict} it ({option})"
    return "its value is so close to the limit that more time may never decide it"
