"""Turn samples into intervals, and say how much risk each look at them may take.

This is a group sequential test with alpha spending. Samples are analysed only at set counts, the
looks, and each look spends a set share of the error rates. The statistic is a moderated t on
logarithms, with one sample from each repeat. docs/method.md gives the reasoning and the sources.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]
Spread = Literal["measured", "assumed"]
"""An interval rests on the samples alone, or mostly on what such figures usually vary by."""

WRONG_PASS = 0.025
"""A check whose true value is past its limit passes at most this often. A run is green only if
every check passes, so this bounds a wrong green for the whole run too."""
FALSE_ALARM = 0.025
"""A healthy run has any failed check at most this often."""

_GROWTH_BETWEEN_LOOKS = 1.5
_SAMPLES_FOR_EACH_TRIMMED_PAIR = 18
_LEAST_SAMPLES_TO_FAIL = 2  # one sample may be the machine's hiccup
_WIDEST_MARGIN = 20  # which keeps exp() finite


@dataclass(frozen=True)
class Prior:
    """A prior is what is known of a figure's noise beforehand.

    Each deviation is a standard deviation of the figure's logarithm.
    """

    deviation: float = 0
    degrees: float = 0
    """The usual `deviation` weighs as much as this many samples."""
    least: float = 0
    """The deviation is never taken to be lower, so chance agreement decides no close case."""
    shared: float = 0
    """All samples share an error of this size, which more of them cannot average out."""
    shared_degrees: float = math.inf


@dataclass(frozen=True)
class Estimate:
    """An estimate is a mean of logarithms, with its standard error and degrees of freedom."""

    mean: float
    error: float
    degrees: float
    deviation: float
    count: int
    spread: Spread

    def interval(self, risk: float = WRONG_PASS) -> tuple[float, float]:
        """Return bounds of the figure itself. Each is wrong at most `risk` of the time."""
        margin: float = _WIDEST_MARGIN
        if self.degrees and risk:
            margin = min(margin, _students_t(self.degrees, risk) * self.error)
        return math.exp(self.mean - margin), math.exp(self.mean + margin)


@dataclass(frozen=True)
class Judgement:
    """A judgement is a verdict, with the figure and the number of samples that it rests on."""

    verdict: Verdict
    value: float = 1
    interval: tuple[float, float] = (1, 1)
    count: int = 0


@dataclass(frozen=True)
class Looks:
    """A check is analysed at these counts of samples, and passes on no fewer than `least`."""

    counts: tuple[int, ...]
    least: int

    @classmethod
    def between(cls, least: int, most: int) -> "Looks":
        """Return looks from `least` to `most`, and earlier ones at which plain harm may fail."""
        early = [count for count in _growing(_LEAST_SAMPLES_TO_FAIL, least) if count < least]
        return cls((*early, *_growing(least, max(least, most))), least)

    @classmethod
    def once(cls, count: int) -> "Looks":
        return cls((count,), count)

    def risks(self, count: int) -> tuple[float, float]:
        """Return the risks of a wrong pass and of a false alarm that the look at `count` may take.

        A count between two looks gets the later one's risks.
        """
        return self._risk_of_wrong_pass(count), self._risk_of_false_alarm(count)

    def _risk_of_wrong_pass(self, count: int) -> float:
        """Nearly all healthy checks pass at their first chance, so that gets half of the rate.

        The next chances get a sixth, a twelfth and so on, and the last one gets what is left.
        """
        if count < self.least:
            return 0
        chance = 1 + sum(self.least <= look < count for look in self.counts[:-1])
        is_last = len(self.counts) == 1 or count > self.counts[-2]
        if is_last:
            return WRONG_PASS / chance
        return WRONG_PASS / (chance * (chance + 1))

    def _risk_of_false_alarm(self, count: int) -> float:
        """The rate is spent evenly over the looks that may fail a check."""
        looks_that_may_fail = sum(look >= _LEAST_SAMPLES_TO_FAIL for look in self.counts)
        if count < _LEAST_SAMPLES_TO_FAIL or not looks_that_may_fail:
            return 0
        return FALSE_ALARM / looks_that_may_fail


def estimate(logs: Sequence[float], prior: Prior) -> Estimate:
    """Estimate the mean of these logarithms.

    Of many samples the extremes are trimmed, or one stall would cost dozens of further repeats.
    Samples that share an error are not repeated until they decide, so all of those count.
    """
    count = len(logs)
    trimmed = 0 if prior.shared else count // _SAMPLES_FOR_EACH_TRIMMED_PAIR
    kept = sorted(logs)[trimmed : count - trimmed]
    # For the spread, each trimmed sample counts as the nearest one that was kept.
    winsorized = [*kept[:1] * trimmed, *kept, *kept[-1:] * trimmed]
    degrees = len(kept) - 1 + prior.degrees
    squares = variance(winsorized) * (count - 1) + prior.deviation**2 * prior.degrees
    deviation = max(math.sqrt(squares / degrees) if degrees else 0, prior.least)

    sampling_variance = deviation**2 / len(kept)
    shared_variance = prior.shared**2
    whole_variance = sampling_variance + shared_variance
    if shared_variance and degrees:
        # Each part counts by its share. Satterthwaite's rule, which squares the shares, is too
        # bold when a part happens to be underestimated.
        doubt = sampling_variance / degrees + shared_variance / prior.shared_degrees
        degrees = whole_variance / doubt if doubt else math.inf
    spread: Spread = "assumed" if shared_variance or prior.degrees >= count else "measured"
    return Estimate(fmean(kept), math.sqrt(whole_variance), degrees, deviation, count, spread)


def half_width(interval: tuple[float, float]) -> float:
    """Return how far an interval reaches to either side, as a fraction: 0.02 for ±2%."""
    low, high = interval
    return math.sqrt(high / low) - 1 if low else 0


def variance(values: Sequence[float]) -> float:
    """Return the sample variance, or 0 for one value.

    The standard library's function works in exact fractions, which is too slow for simulations.
    """
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)


def _growing(first: int, last: int) -> list[int]:
    """Return counts from `first` to `last`, each half as large again as the one before."""
    counts = [first]
    while counts[-1] < last:
        counts.append(min(math.ceil(counts[-1] * _GROWTH_BETWEEN_LOOKS), last))
    return counts


@lru_cache(maxsize=4096)
def _students_t(degrees: float, risk: float) -> float:
    from scipy.special import stdtrit  # only here: every command imports this file for its types

    return -float(stdtrit(degrees, risk))
