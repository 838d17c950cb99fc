"""The steps and slides in a series of logarithms. docs/method.md gives the reasoning."""

import math
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
from jumpavg import classify
from numpy.typing import NDArray
from scipy.special import stdtrit

Values = NDArray[np.float64]

LEAST_RUNS = 10
FALSE_FINDING = 0.025
"""The most often that any of a history's series has a finding, if none has changed."""

_LEAST_LEVEL, _LEAST_SLIDE, _SHORT_LEVEL = 2, 8, 6  # runs
_MOST_BLOCKS, _LATEST = 48, 24
_ENDS_OF_A_SLIDE = 13  # that are tried
_ODD = 3.5  # deviations, by which a run differs from both of its neighbours
_MOST_CORRELATION = 0.8


@dataclass(frozen=True)
class Change:
    first: int
    last: int
    """A step is whole at its first run."""
    size: float
    interval: tuple[float, float]
    lasts: bool = True
    """The series has not come back since."""


@dataclass(frozen=True)
class _Noise:
    deviation: float
    correlation: float
    """Between one run and the next."""
    degrees: int

    def variance_of_mean(self, runs: int) -> float:
        alike = (1 + self.correlation) / (1 - self.correlation)
        return self.deviation**2 / max(1, runs / alike)


def changes(series: Values, drift: float, how_many_series: int) -> list[Change]:
    """Each is surely larger than `drift`, by which the machine itself may move for good."""
    if len(series) < LEAST_RUNS:
        return []
    values = _without_odd_runs(series)
    if np.ptp(values) <= drift:
        return []
    search = _Search(values, drift, FALSE_FINDING / (2 * how_many_series * len(values)))
    starts = search.sure_steps(_proposed(values, drift)) if search.may_have_a_step() else []
    whole = search.slide(0)
    if whole and _cost(whole[1], 3) < _cost(_residuals(values, starts), 2 * len(starts)):
        return [whole[0]]
    latest = search.slide(starts[-1]) if starts else None
    return [*search.described(starts), *([latest[0]] if latest else [])]


def deviation_between_runs(values: Values) -> float:
    """A standard deviation that neither a step nor a bad night moves."""
    return float(np.median(np.abs(np.diff(values)))) / (0.6745 * math.sqrt(2))


def _without_odd_runs(values: Values) -> Values:
    """One bad night is no step."""
    deviation = deviation_between_runs(values)
    before, after = np.r_[values[2], values[:-1]], np.r_[values[1:], values[-1]]
    usual = np.median([before, values, after], axis=0)
    return np.where(np.abs(values - usual) > _ODD * deviation, usual, values)


def _proposed(values: Values, drift: float) -> set[int]:
    """jumpavg's time grows with the square of a series, so it gets the means of blocks of runs,
    and then the latest runs one by one."""
    block = math.ceil(len(values) / _MOST_BLOCKS)
    means = [each.mean() for each in np.split(values, range(block, len(values), block))]
    found = {block * each for each in _group_starts(np.array(means), drift / math.sqrt(block))}
    latest = max(0, len(values) - _LATEST)
    return found | {latest + each for each in _group_starts(values[latest:], drift)}


def _group_starts(values: Values, drift: float) -> list[int]:
    positive = values - values.min() + drift
    sizes = [len(each) for each in classify(positive.tolist(), unit=drift / 10)]
    return list(np.cumsum(sizes[:-1], dtype=int).tolist())


def _levels(values: Values, starts: list[int]) -> list[Values]:
    return [values[a:b] for a, b in pairwise([0, *starts, len(values)])]


def _residuals(values: Values, starts: list[int]) -> Values:
    return np.concatenate([each - each.mean() for each in _levels(values, starts)])


def _cost(residuals: Values, parameters: int) -> float:
    """Schwarz's criterion."""
    runs = len(residuals)
    return runs * math.log(residuals @ residuals / runs + 1e-12) + parameters * math.log(runs)


def _contrasts(values: Values) -> tuple[Values, Values]:
    """For each place but the first: the mean from there less that before, and its weight."""
    before = np.arange(1, len(values))
    after, sums = len(values) - before, np.cumsum(values)[:-1]
    return (values.sum() - sums) / after - sums / before, np.sqrt(before * after / len(values))


@dataclass(frozen=True)
class _Search:
    values: Values
    drift: float
    risk: float

    def may_have_a_step(self) -> bool:
        """Most series have none, and this is a hundred times quicker than looking for them."""
        pairs = (self.values[1:] + self.values[:-1]) / 2
        deviation = deviation_between_runs(self.values)
        sizes, weights = _contrasts(self.values)
        is_apart = np.any((np.abs(sizes) - self.drift) * weights > 2 * deviation)
        return bool(is_apart or np.ptp(pairs) > self.drift + 4 * deviation)

    def sure_steps(self, proposed: set[int]) -> list[int]:
        """The least sure is dropped, and its neighbours are placed anew, until all are sure."""
        starts = sorted(proposed)
        while starts := self._placed(starts):
            noise = self._noise(_residuals(self.values, starts), len(starts) + 1)
            scores = [self._score(a, b, noise) for a, b in pairwise(_levels(self.values, starts))]
            if min(scores) > -stdtrit(noise.degrees, self.risk):
                break
            del starts[scores.index(min(scores))]
        return starts

    def described(self, starts: list[int]) -> list[Change]:
        levels, found = _levels(self.values, starts), []
        noise = self._noise(_residuals(self.values, starts), len(levels))
        for number, (before, after) in enumerate(pairwise(levels)):
            size = float(after.mean() - before.mean())
            error = math.sqrt(sum(noise.variance_of_mean(len(k)) for k in (before, after)))
            # What is left of it at each later level. Half is too much to call it over.
            left = [(each.mean() - before.mean()) / size for each in levels[number + 2 :]]
            is_over = any(share < min(0.5, (self.drift + 2 * error) / abs(size)) for share in left)
            change = self._change(starts[number], starts[number], size, error, noise)
            found.append(replace(change, lasts=not is_over))
        return found

    def slide(self, start: int) -> tuple[Change, Values] | None:
        """The ramp that fits best from `start` on, if it is sure, and what it leaves."""
        values = self.values[start:]
        if len(values) < LEAST_RUNS:
            return None
        ends = sorted({*np.linspace(0, len(values) - 1, _ENDS_OF_A_SLIDE).astype(int).tolist()})
        spans = [(a, b) for a, b in combinations(ends, 2) if b - a >= _LEAST_SLIDE]
        first, last = np.array(spans).T[..., None]
        ramps = np.clip((np.arange(len(values)) - first) / (last - first), 0, 1)
        ramps -= ramps.mean(axis=1, keepdims=True)
        weights, sums = (ramps * ramps).sum(axis=1), ramps @ values
        best = int(np.argmax(sums**2 / weights))
        size = float(sums[best] / weights[best])
        residuals = values - values.mean() - size * ramps[best]
        noise = self._noise(residuals, 4)
        error = math.sqrt(noise.variance_of_mean(len(values)) * len(values) / weights[best])
        if abs(size) - 2 * self.drift < -stdtrit(noise.degrees, self.risk) * error:
            return None
        a, b = spans[best]
        return self._change(start + a + 1, start + b, size, error, noise), residuals

    def _change(self, first: int, last: int, size: float, error: float, noise: _Noise) -> Change:
        margin = float(stdtrit(noise.degrees, 0.975)) * math.hypot(error, self.drift / 2)
        return Change(first, last, size, (size - margin, size + margin))

    def _placed(self, starts: list[int]) -> list[int]:
        """Each where it best divides the runs between its neighbours."""
        placed: list[int] = []
        for end in [*starts[1:], len(self.values)] if starts else ():
            begin = placed[-1] if placed else 0
            if end - begin >= 2 * _LEAST_LEVEL:
                sizes, weights = _contrasts(self.values[begin:end])
                edge = _LEAST_LEVEL - 1
                placed.append(
                    begin + _LEAST_LEVEL + int(np.argmax(np.abs(sizes * weights)[edge:-edge]))
                )
        return placed

    def _noise(self, residuals: Values, parameters: int) -> _Noise:
        degrees, squares = max(1, len(residuals) - parameters), float(residuals @ residuals)
        correlation = float(residuals[1:] @ residuals[:-1]) / squares if squares else 0
        # A few runs show some by chance.
        correlation = min(max(0, correlation - len(residuals) ** -0.5), _MOST_CORRELATION)
        return _Noise(max(math.sqrt(squares / degrees), self.drift / 10), correlation, degrees)

    def _score(self, before: Values, after: Values, noise: _Noise) -> float:
        """A short level must stand without its most striking run."""
        sign = math.copysign(1, after.mean() - before.mean())
        low, high = np.sort(sign * before), np.sort(sign * after)
        size = high[: len(high) - (len(high) < _SHORT_LEVEL)].mean()
        size -= low[len(low) < _SHORT_LEVEL :].mean()
        variance = sum(noise.variance_of_mean(len(each)) for each in (before, after))
        return float(size - self.drift) / math.sqrt(variance)
