"""What would decide an inconclusive check: more time, or another limit."""

import math
from collections.abc import Sequence

from fabricbench.claims.checks import PendingCheck
from fabricbench.model.plan import Plan
from fabricbench.report import wording
from fabricbench.stats.judge import (
    WRONG_PASS,
    Estimate,
    builds_to_decide,
    further_looks,
    half_width,
)


def more_time(
    check: PendingCheck,
    found: Estimate,
    builds: int,
    looks: Sequence[int],
    checks: int,
    seconds_a_round: float,
) -> str:
    """`looks` are those that the check may have, and `checks` share the false-alarm rate."""
    if found.looks == 1:
        return "more time would not help, since the drift between runs sets the interval"
    later = [*looks, *further_looks(looks[-1])]
    deciding = builds_to_decide(found, builds, later, check.limit, checks, check.at_most)
    if not deciding:
        return "its value is so close to the limit that more time may never decide it"
    look, judgement = deciding
    percent = max(0.1, math.floor(1000 * half_width(judgement.interval)) / 10)
    option = "--budget" if look in looks else f"--precision {percent:g}%"
    time = wording.duration(max(1, (look - builds) * seconds_a_round))
    return f"about {time} more ({option}) would probably {judgement.verdict} it"


def other_limit(check: PendingCheck, found: Estimate, plan: Plan) -> str:
    low, high = found.interval(WRONG_PASS)
    if check.kind in ("floor", "ratio"):
        return f"a limit beyond {wording.number(high if check.at_most else low)} would pass it"
    percent = math.floor(100 * plan.tolerance_for(low, check.load)) + 1
    return f"--tolerance {percent}% would pass it" if percent < 100 else "no tolerance would"
