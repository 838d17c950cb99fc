"""Samples and a limit in, a verdict out. docs/method.md gives the reasoning.

Each sample comes from its own build of a fabric. The interval is Student's, on logarithms.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from scipy.special import stdtrit

Verdict = Literal["pass", "fail", "inconclusive"]
Spread = Literal["measured", "assumed"]
"""Whether an interval rests on the samples alone, or on what such figures usually vary by."""

LOOKS = (3, 4, 6, 9, 13, 19, 28, 40)
"""The sample counts at which a verdict may be drawn. They share the error rates equally."""

COMPARISON_LOOKS = (8, 11, 17, 27, 44, 70)
"""Of two targets. Eight builds include one of every third, 96 times in a hundred. The builds of
a long chain differ by more than the tolerance, and only their number makes up for that."""

SUSTAINED_LOOKS = (1, 2, 3, 5, 8)
"""Such a sample takes many seconds, so one that looks well is enough."""
LEAST_TO_CONFIRM = 3

MOST_BUILDS = 640
"""Under --precision, which has further looks."""
_GROWTH = 1.5

PEAK_LOOKS = (2, *LOOKS[1:])
PEAK_SPREAD = 0.3
"""Plain runs of a traffic tool vary by 15 to 30%. Taking the worst of that as known lets two
runs clear a distant floor, where Student's interval would need four."""

WRONG_PASS = 0.025
"""The most often that a check passes whose true value is past its limit. A run is green only if
every check passes, so this bounds a wrong green for the whole run too."""

FALSE_ALARM = 0.025
"""The most often that any check of a run fails when every true value is within its limit."""


@dataclass(frozen=True)
class Estimate:
    """A mean of logarithms, with its standard error and degrees of freedom."""

    mean: float
    error: float
    freedom: float
    looks: int = len(LOOKS)
    spread: Spread = "measured"

    def interval(self, risk: float) -> tuple[float, float]:
        """Each bound is wrong at most `risk` of the time, over all looks."""
        margin = _students_t(self.freedom, 1 - risk / self.looks) * self.error
        margin = min(margin, 100)  # keeps exp() finite
        return math.exp(self.mean - margin), math.exp(self.mean + margin)


@dataclass(frozen=True)
class Judgement:
    value: float
    interval: tuple[float, float]
    verdict: Verdict


def further_looks(after: int) -> list[int]:
    """Those that --precision adds. They share the error rates with the usual ones."""
    looks = [after]
    while looks[-1] < MOST_BUILDS:
        looks.append(min(math.ceil(looks[-1] * _GROWTH), MOST_BUILDS))
    return looks[1:]


def estimate(samples: Sequence[float], least_spread: float) -> Estimate:
    """`least_spread` keeps a few samples that agree by chance from deciding a close case."""
    logs = [math.log(sample) for sample in samples]
    spread = max(math.sqrt(_variance(logs)), least_spread)
    return Estimate(statistics.fmean(logs), spread / math.sqrt(len(logs)), len(logs) - 1)


def estimate_peak(samples: Sequence[float], spread: float = PEAK_SPREAD) -> Estimate:
    assumed = replace(estimate(samples, spread), freedom=math.inf, spread="assumed")
    # With more runs, their own spread may show that this machine is steadier than that.
    return assumed if len(samples) < LOOKS[2] else estimate(samples, 0.01)


def estimate_comparison(samples: Sequence[float], least_spread: float) -> Estimate:
    return replace(estimate(samples, least_spread), looks=len(COMPARISON_LOOKS))


def estimate_sustained(samples: Sequence[float], spread: float) -> Estimate:
    """`spread` is taken as known, unless the samples' own is larger, or they are many."""
    if len(samples) > SUSTAINED_LOOKS[-1]:
        return replace(estimate(samples, 0.01), looks=len(SUSTAINED_LOOKS))
    own = estimate(samples, spread)
    return Estimate(own.mean, own.error, math.inf, len(SUSTAINED_LOOKS), "assumed")


def estimate_one_build(samples: Sequence[float], spread: float) -> Estimate:
    """From readings of a single build, which differs from other builds by `spread`."""
    own = estimate(samples, 0)
    return Estimate(own.mean, math.hypot(own.error, spread), math.inf, looks=1, spread="assumed")


def spread_of(samples: Sequence[float]) -> float:
    return math.sqrt(_variance([math.log(sample) for sample in samples]))


def lasting_spread(samples: Sequence[float]) -> float:
    """What of a comparison's spread belongs to its builds, and would stay through a soak.

    One disturbed round makes a comparison take more builds, and says nothing of them. Builds of
    two kinds still show, since the rarer kind then comes more than once.
    """
    middle = statistics.median(samples)
    ordered = sorted(samples, key=lambda sample: abs(math.log(sample / middle)))
    return spread_of(ordered[:-1] if len(samples) > COMPARISON_LOOKS[0] else ordered)


def estimate_drifting(
    now: Sequence[float],
    before: Sequence[float],
    least_drift: float,
    stored: Sequence[Sequence[float]] = (),
) -> Estimate:
    """The change from earlier runs, one logarithm each, to this run's builds. It has one look.

    A few runs say little about the drift between runs, so the stated drift is taken as known. The
    runs' own spread replaces it when it is larger, and is then trusted less.

    `stored` has the logarithms behind each earlier run. They are few, and at times one, so their
    variance is taken to be at least that of this run's builds.
    """
    of_a_build, runs = _variance(now), len(before)
    errors = [max(of_a_build, _variance(k)) / len(k) for k in stored]
    of_a_run = statistics.fmean(errors or [0])
    seen = _variance(before)
    excess = max(0, seen - of_a_run - least_drift**2) * (1 + 1 / runs)
    sampling = of_a_build / len(now) + of_a_run / runs
    variance = least_drift**2 * (1 + 1 / runs) + excess + sampling
    # Each estimated part counts by its share. Satterthwaite's rule, which squares the shares, is
    # too bold when a part happens to be underestimated.
    doubt = sampling / (len(now) - 1) + (excess / (runs - 1) if excess else 0)
    freedom = variance / doubt if doubt else math.inf
    change = statistics.fmean(now) - statistics.fmean(before)
    return Estimate(change, math.sqrt(variance), freedom, looks=1, spread="assumed")


def judge(found: Estimate, limit: float, checks: int, at_most: bool = False) -> Judgement:
    """`checks` is how many checks share the run's false-alarm rate."""

    def side(bound: float) -> bool:
        return bound <= limit if at_most else bound >= limit

    value = math.exp(found.mean)
    narrow = found.interval(WRONG_PASS)
    if all(map(side, narrow)):
        return Judgement(value, narrow, "pass")
    wide = found.interval(FALSE_ALARM / checks)
    return Judgement(value, wide, "inconclusive" if any(map(side, wide)) else "fail")


def builds_to_decide(
    found: Estimate, builds: int, looks: Sequence[int], limit: float, checks: int, at_most: bool
) -> tuple[int, Judgement] | None:
    """The first of `looks` with a verdict, should further builds be like the `builds` so far."""
    for look in (each for each in looks if each > builds):
        error = found.error * math.sqrt(builds / look)
        later = replace(found, error=error, freedom=found.freedom + look - builds)
        if (judgement := judge(later, limit, checks, at_most)).verdict != "inconclusive":
            return look, judgement
    return None


def half_width(interval: tuple[float, float]) -> float:
    """As a fraction of the value: 0.02 for ±2%."""
    low, high = interval
    return math.sqrt(high / low) - 1 if low else 0


@lru_cache(maxsize=1024)
def _students_t(freedom: float, share: float) -> float:
    return float(stdtrit(freedom, share))


def _variance(values: Sequence[float]) -> float:
    """0 for one value. The standard library's works in exact fractions, too slowly to simulate."""
    mean = statistics.fmean(values)
    return math.fsum((each - mean) ** 2 for each in values) / max(1, len(values) - 1)
