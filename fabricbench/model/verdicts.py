"""Every rule that decides a check's verdict. docs/method.md gives the reasoning.

`stats/sequential.py` turns samples into intervals, and says how much risk each look may take.
"""

import math
from collections.abc import Iterable
from typing import TypeVar

from fabricbench.stats.sequential import Estimate, Judgement, Verdict

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")

Stretch = TypeVar("Stretch")


def judge_estimate(
    estimate: Estimate,
    limit: float,
    risks: tuple[float, float],
    at_most: bool = False,
    is_change: bool = False,
) -> Judgement:
    """Judge a measured figure at one look, which may take these risks of a wrong pass and alarm.

    It passes if its whole interval is within the limit, and fails if the whole is beyond. A look
    with no risk of one kind cannot give that verdict.

    A change also fails, as borderline, if it is surely worse by half its tolerance, is known to
    within its tolerance, and still does not pass. So sampling ends wherever its value lies.
    """
    wrong_pass, false_alarm = risks
    value = math.exp(estimate.mean)

    def is_within_limit(bound: float) -> bool:
        return bound <= limit if at_most else bound >= limit

    if wrong_pass:
        low, high = estimate.interval(wrong_pass)
        if is_within_limit(low) and is_within_limit(high):
            return Judgement("pass", value, (low, high), estimate.count)

    low, high = estimate.interval(false_alarm or wrong_pass)
    is_beyond_limit = not is_within_limit(low) and not is_within_limit(high)
    is_too_close = is_change and wrong_pass > 0 and high < min(math.sqrt(limit), value / limit)
    if false_alarm and (is_beyond_limit or is_too_close):
        return Judgement("fail", value, (low, high), estimate.count)
    return Judgement("inconclusive", value, (low, high), estimate.count)


def judge_dead(repeats: int) -> Judgement:
    """Fail traffic that the old side carries and the new side does not. Its value is 0."""
    return Judgement("fail", 0, (0, 0), repeats)


def judge_exact(agrees: bool) -> Judgement:
    """Judge two sets or counts on one repeat. The value is 1 if they agree, and else 0."""
    if agrees:
        return Judgement("pass", 1, (1, 1), 1)
    return Judgement("fail", 0, (0, 0), 1)


def judge_soak(stretches: Iterable[tuple[Judgement, Stretch]]) -> tuple[Judgement, Stretch]:
    """Return the stretch that stands for a whole soak: the worst by verdict, and then by value."""
    return min(stretches, key=lambda pair: (_WORST_FIRST.index(pair[0].verdict), pair[0].value))


def replaces(later: Judgement, verdict: Verdict, repeats: int) -> bool:
    """Tell whether a later look replaces a verdict that was recorded on so many repeats.

    A verdict stands unless later repeats show a failure. If they confirm it, their figures count.
    """
    if later.verdict == verdict:
        return later.count > repeats
    return later.verdict == "fail"


def is_borderline(verdict: Verdict, interval: tuple[float, float], limit: float) -> bool:
    """Tell whether a change failed although its interval still holds its limit."""
    return verdict == "fail" and interval[0] <= limit <= interval[1]


def is_surely_better(interval: tuple[float, float], limit: float) -> bool:
    """Tell whether a change is surely better by more than half its tolerance."""
    return interval[0] ** 2 * limit > 1


def is_surely_worse(interval: tuple[float, float], limit: float) -> bool:
    """Tell whether a change is surely worse by more than half its tolerance."""
    return interval[1] ** 2 < limit
