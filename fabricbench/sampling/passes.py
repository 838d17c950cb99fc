"""Take a chart's brief peaks several times on one build, as often as the machine's noise asks.

A core's speed can move by a fifth within a second. A longer peak hardly averages that out, and
peaks some seconds apart do.
"""

import math
import statistics
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypeVar

from fabricbench.model.workloads import Reading

Key = TypeVar("Key", bound=Hashable)

_WANTED_SPREAD = 0.1  # of a build's mean; three builds then place a point within 6%
_LONGEST_BRIEF_SECONDS = 0.5


def averaged(
    first: Mapping[Key, Reading],
    most_passes: int,
    measure: Callable[[Collection[Key]], Mapping[Key, Reading]],
) -> dict[Key, Reading]:
    """`first` has one pass. A peak that was not brief stays as it is."""
    passes = {key: [reading] for key, reading in first.items() if _is_brief(reading)}
    for done in range(1, most_passes if passes else 1):
        if done > 1 and _spread(passes.values()) / math.sqrt(done) <= _WANTED_SPREAD:
            break
        for key, reading in measure(passes.keys()).items():
            passes[key].append(reading)
    return {**first, **{key: _mean(readings) for key, readings in passes.items()}}


def _is_brief(reading: Reading) -> bool:
    return "tcp" in reading.values and reading.carried.get("seconds", 1) < _LONGEST_BRIEF_SECONDS


def _spread(passes: Collection[Sequence[Reading]]) -> float:
    logs = ([math.log(each.values["tcp"]) for each in readings] for readings in passes)
    return math.sqrt(statistics.fmean(map(statistics.variance, logs)))


def _mean(readings: Sequence[Reading]) -> Reading:
    first = readings[0]
    return Reading(
        {name: statistics.fmean(k.values[name] for k in readings) for name in first.values},
        {name: statistics.fmean(k.counts[name] for k in readings) for name in first.counts},
        first.settings,
        {name: sum(k.carried[name] for k in readings) for name in first.carried},
    )
