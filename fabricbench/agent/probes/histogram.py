"""Figures from the generator's histogram of round trips."""

import math
from bisect import bisect_left
from itertools import accumulate
from statistics import geometric_mean

Histogram = dict[float, float]
"""The number of round trips that took each time, by that time in nanoseconds."""


def percentile(histogram: Histogram, share: float) -> float:
    """Return the time within which that share of the round trips ended."""
    times = sorted(histogram)
    running_totals = list(accumulate(histogram[time] for time in times))
    rank = math.ceil(share * running_totals[-1])
    return times[bisect_left(running_totals, rank)]


def tail(histogram: Histogram) -> float:
    """Return the mean of the percentiles from 98.5 to 99.5.

    The 99th alone jumps if a timer's tick hits about one exchange in a hundred, as it does with
    1,000 ticks a second and round trips of 10 µs.
    """
    return geometric_mean(percentile(histogram, 0.985 + step / 1000) for step in range(11))
