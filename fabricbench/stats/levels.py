"""The levels of a chart's points, and how far each may be off."""

import math
import statistics
from collections.abc import Mapping, Sequence

from fabricbench.stats.judge import Estimate, estimate

_RISK = 0.025  # of each bound

Level = tuple[float, float, float]
"""A value, and the low and high ends of its 95% interval."""


def shared_rounds(points: Sequence[Mapping[int, float]]) -> list[int]:
    """Each point has its samples by the numbers of their rounds."""
    return sorted(set.intersection(*(set(each) for each in points)))


def in_same_rounds(points: Sequence[Mapping[int, float]]) -> list[Level]:
    """From the rounds that all have, of which there are at least two, as there are of points.

    What a round adds to every point is the machine's drift, and moves none against another. What
    is left is pooled, since a point's own few samples say little about their spread.
    """
    rounds = shared_rounds(points)
    logs = [[math.log(each[number]) for number in rounds] for each in points]
    means = [statistics.fmean(each) for each in logs]
    own = [[log - mean for log in each] for each, mean in zip(logs, means, strict=True)]
    freedom = (len(points) - 1) * (len(rounds) - 1)
    squares = sum(len(points) * statistics.pvariance(each) for each in zip(*own, strict=True))
    error = math.sqrt(squares / freedom / len(rounds))
    return [_level(Estimate(mean, error, freedom, looks=1)) for mean in means]


def alone(samples: Sequence[float]) -> Level:
    """One sample has no interval."""
    if len(samples) < 2 or min(samples) <= 0:
        return statistics.fmean(samples), min(samples), max(samples)
    found = estimate(samples, least_spread=0)
    return _level(Estimate(found.mean, found.error, found.freedom, looks=1))


def _level(found: Estimate) -> Level:
    return math.exp(found.mean), *found.interval(_RISK)
