"""Samples and a limit in, a verdict out. docs/method.md gives the reasoning and the sources.

This is a group sequential test with alpha spending: samples are analysed only at set counts, the
looks, and each look spends a set share of the error rates. The statistic is a moderated t on
logarithms, with one sample from each build of a fabric.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]
Spread = Literal["measured", "assumed"]
"""Whether an interval rests on the samples alone, or on what such figures usually vary by."""

WRONG_PASS = 0.025
"""The most often that a check passes whose true value is past its limit. A run is green only if
every check passes, so this bounds a wrong green for the whole run too."""
FALSE_ALARM = 0.025
"""The most often that any check of a healthy run fails."""

_GROWTH = 1.5  # from one look to the next
_SAMPLES_A_TRIMMED_PAIR = 18
_LEAST_TO_FAIL = 2  # one sample may be the machine's hiccup


@dataclass(frozen=True)
class Prior:
    """What is known of a figure's noise beforehand, in standard deviations of its logarithm."""

    deviation: float = 0
    degrees: float = 0
    """Of freedom: it weighs as much as so many samples."""
    least: float = 0
    """Keeps a few samples that agree by chance from deciding a close case."""
    shared: float = 0
    """Of an error that all samples have in common, and that more of them cannot average out."""
    shared_degrees: float = math.inf


@dataclass(frozen=True)
class Estimate:
    """A mean of logarithms, with its standard error and degrees of freedom."""

    mean: float
    error: float
    degrees: float
    deviation: float
    count: int
    spread: Spread

    def interval(self, risk: float = WRONG_PASS) -> tuple[float, float]:
        """Each bound is wrong at most `risk` of the time."""
        margin = _students_t(self.degrees, risk) * self.error if self.degrees and risk else math.inf
        margin = min(margin, 20)  # keeps exp() finite
        return math.exp(self.mean - margin), math.exp(self.mean + margin)


def estimate(logs: Sequence[float], prior: Prior) -> Estimate:
    """Of many builds, the extremes are trimmed, or one stall would cost dozens more. Samples
    that share an error are not sampled until they decide, and all count."""
    count, cut = len(logs), 0 if prior.shared else len(logs) // _SAMPLES_A_TRIMMED_PAIR
    kept = sorted(logs)[cut : count - cut]
    winsorized = [*kept[:1] * cut, *kept, *kept[-1:] * cut]
    degrees = len(kept) - 1 + prior.degrees
    squares = variance(winsorized) * (count - 1) + prior.deviation**2 * prior.degrees
    deviation = max(math.sqrt(squares / degrees) if degrees else 0, prior.least)
    sampling, shared = deviation**2 / len(kept), prior.shared**2
    if shared and degrees:
        # Each part counts by its share. Satterthwaite's rule, which squares the shares, is too
        # bold when a part happens to be underestimated.
        doubt = sampling / degrees + shared / prior.shared_degrees
        degrees = (sampling + shared) / doubt if doubt else math.inf
    spread: Spread = "assumed" if shared or prior.degrees >= count else "measured"
    return Estimate(fmean(kept), math.sqrt(sampling + shared), degrees, deviation, count, spread)


@dataclass(frozen=True)
class Looks:
    """The counts of samples at which checks are analysed. None passes on fewer than `least`."""

    counts: tuple[int, ...]
    least: int

    @classmethod
    def between(cls, least: int, most: int) -> "Looks":
        """Plain harm may fail at the looks before `least`."""
        early = [each for each in _growing(_LEAST_TO_FAIL, least) if each < least]
        return cls((*early, *_growing(least, max(least, most))), least)

    @classmethod
    def once(cls, count: int) -> "Looks":
        return cls((count,), count)

    def risks(self, count: int) -> tuple[float, float]:
        """Of a wrong pass and of a false alarm. Between two looks, they are the later one's.

        Nearly all healthy checks pass at their first chance, so that gets half of the first
        rate, and the next ones a sixth, a twelfth, and so on. The second is spent evenly.
        """
        failing = sum(each >= _LEAST_TO_FAIL for each in self.counts)
        alarm = FALSE_ALARM / failing if failing and count >= _LEAST_TO_FAIL else 0
        if count < self.least:
            return 0, alarm
        turn = 1 + sum(self.least <= each < count for each in self.counts[:-1])
        is_last = len(self.counts) == 1 or count > self.counts[-2]
        return WRONG_PASS / (turn if is_last else turn * (turn + 1)), alarm


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    value: float = 1
    interval: tuple[float, float] = (1, 1)
    count: int = 0


def judge(
    found: Estimate,
    limit: float,
    risks: tuple[float, float],
    at_most: bool = False,
    is_change: bool = False,
) -> Judgement:
    """A change is tested between two hypotheses, at its limit and at half its tolerance, so
    sampling ends wherever its value lies. It fails as borderline if it is surely past the
    second, is known to within its tolerance, and still does not pass."""

    def is_good(bound: float) -> bool:
        return bound <= limit if at_most else bound >= limit

    value, narrow = math.exp(found.mean), found.interval(risks[0])
    if risks[0] and all(map(is_good, narrow)):
        return Judgement("pass", value, narrow, found.count)
    wide = found.interval(risks[1] or risks[0])
    is_borderline = is_change and risks[0] and wide[1] < min(math.sqrt(limit), value / limit)
    has_failed = risks[1] and (is_borderline or not any(map(is_good, wide)))
    return Judgement("fail" if has_failed else "inconclusive", value, wide, found.count)


def half_width(interval: tuple[float, float]) -> float:
    """As a fraction of the value: 0.02 for ±2%."""
    low, high = interval
    return math.sqrt(high / low) - 1 if low else 0


def variance(values: Sequence[float]) -> float:
    """0 for one value. The standard library's works in exact fractions, too slowly to simulate."""
    mean = fmean(values)
    return math.fsum((each - mean) ** 2 for each in values) / max(1, len(values) - 1)


def _growing(first: int, last: int) -> list[int]:
    counts = [first]
    while counts[-1] < last:
        counts.append(min(math.ceil(counts[-1] * _GROWTH), last))
    return counts


@lru_cache(maxsize=4096)
def _students_t(degrees: float, risk: float) -> float:
    from scipy.special import stdtrit  # only here: every command imports this file for its types

    return -float(stdtrit(degrees, risk))
