"""Which differences between candidates are real, and the order that follows from them."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from fabricbench.stats.sequential import Estimate

Difference = Literal["faster", "slower", "same", "undecided"]


def difference(
    found: Estimate, limit: float, risks: tuple[float, float]
) -> tuple[Difference, tuple[float, float]]:
    """Of a ratio of speeds, with the interval that says so. `limit` is 1 less the tolerance.

    `risks` are those of a wrong tie and of a wrong difference. One of less than half the
    tolerance is never called real: two equal builds can differ that much for good.
    """
    low, high = wide = found.interval(risks[1] / 2)
    if not low <= 1 <= high and abs(found.mean) > -math.log(limit) / 2:
        return "faster" if low > 1 else "slower", wide
    low, high = narrow = found.interval(risks[0])
    return ("same", narrow) if limit <= low and high <= 1 / limit else ("undecided", wide)


def places(
    order: Sequence[str], differences: Mapping[tuple[str, str], Sequence[Difference]]
) -> dict[str, int]:
    """One shares the place before it if it differs from none of those that have it."""
    found: dict[str, int] = {}
    for number, name in enumerate(order, start=1):
        last = [each for each, place in found.items() if place == max(found.values())]
        seen = {kind for each in last for kind in differences[name, each]}
        found[name] = found[last[0]] if last and not seen & {"faster", "slower"} else number
    return found
