"""Which differences between candidates are real, and the order that follows from them."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from fabricbench.stats.sequential import Estimate

Difference = Literal["faster", "slower", "same", "undecided"]


def difference(
    estimate: Estimate, limit: float, risks: tuple[float, float]
) -> tuple[Difference, tuple[float, float]]:
    """Say whether a ratio of speeds shows a difference, and return the interval that says so.

    `limit` is 1 less the tolerance, and `risks` are those of a wrong tie and a wrong difference.
    A gap of less than half the tolerance is never called real, since two equal builds can differ
    that much for good.
    """
    wrong_tie, wrong_difference = risks
    low, high = estimate.interval(wrong_difference / 2)
    is_large_enough = abs(estimate.mean) > -math.log(limit) / 2
    if is_large_enough and low > 1:
        return "faster", (low, high)
    if is_large_enough and high < 1:
        return "slower", (low, high)
    tie_low, tie_high = estimate.interval(wrong_tie)
    if limit <= tie_low and tie_high <= 1 / limit:
        return "same", (tie_low, tie_high)
    return "undecided", (low, high)


def places(
    best_first: Sequence[str], differences: Mapping[tuple[str, str], Sequence[Difference]]
) -> dict[str, int]:
    """Give each candidate its place. It ties with the group above if it differs from none of it."""
    place_of: dict[str, int] = {}
    tied: list[str] = []
    for number, candidate in enumerate(best_first, start=1):
        from_tied = {kind for other in tied for kind in differences[candidate, other]}
        if tied and from_tied.isdisjoint({"faster", "slower"}):
            place_of[candidate] = place_of[tied[0]]
            tied.append(candidate)
        else:
            place_of[candidate] = number
            tied = [candidate]
    return place_of
