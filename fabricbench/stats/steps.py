"""Find the steps and slides in a series of logarithms, one for each run.

CSIT's jumpavg proposes steps, least squares places them, and Student's t-test keeps those that
are surely larger than the machine's own drift. A slide is a straight ramp between two levels.
docs/method.md gives the reasoning.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
from jumpavg import classify
from numpy.typing import NDArray
from scipy.special import stdtrit

Values = NDArray[np.float64]

LEAST_RUNS = 10
"""A shorter series is not judged."""
FALSE_FINDING = 0.025
"""The highest chance that any series of a history has a finding, if none of them has changed."""

_SHORTEST_LEVEL, _SHORTEST_SLIDE = 2, 8  # runs
_SHORT_LEVEL = 6  # a level of fewer runs must stand without its most striking one
_MOST_BLOCKS, _LATEST_RUNS = 48, 24  # that jumpavg gets to see
_SLIDE_ENDS_TRIED = 13
_DEVIATIONS_IF_ODD = 3.5  # by which one run differs from both of its neighbours
_MOST_CORRELATION = 0.8
_MEDIAN_OF_HALF_NORMAL = 0.6745  # the median of |x|, for a standard normal x
_PARAMETERS_OF_A_STEP, _PARAMETERS_OF_A_SLIDE = 2, 3  # its size, and its one or two ends


@dataclass(frozen=True)
class Change:
    """A step or a slide. Runs are given by their positions in the series."""

    first: int
    """The first run that has left the old level."""
    last: int
    """The first run at the new level. In a step, that is `first`."""
    size: float
    """The new level less the old one."""
    interval: tuple[float, float]
    """The 95% confidence interval of the size."""
    lasts: bool = True
    """Whether the series has not come back since."""


@dataclass(frozen=True)
class _Noise:
    """How the runs vary around a fit."""

    deviation: float
    correlation: float
    """The correlation between one run and the next."""
    degrees: int
    """The degrees of freedom of the deviation."""

    def variance_of_mean(self, runs: int) -> float:
        """Return the variance of a mean of consecutive runs, which correlation makes larger."""
        runs_worth_one = (1 + self.correlation) / (1 - self.correlation)
        return self.deviation**2 / max(1, runs / runs_worth_one)

    def error_of_step(self, before: Values, after: Values) -> float:
        """Return the standard error of the difference between two levels' means."""
        return math.sqrt(self.variance_of_mean(len(before)) + self.variance_of_mean(len(after)))


@dataclass(frozen=True)
class _Slide:
    """A slide that was fitted, with what it leaves unexplained of each run."""

    change: Change
    residuals: Values


def changes(series: Values, drift: float, how_many_series: int) -> list[Change]:
    """Return the steps and slides that are surely larger than the machine's own `drift`.

    All the `how_many_series` of a history share the chance of a false finding.
    """
    if len(series) < LEAST_RUNS:
        return []
    values = _without_odd_runs(series)
    if np.ptp(values) <= drift:
        return []
    # A change may begin at any run of any series, and go either way.
    risk = FALSE_FINDING / (2 * how_many_series * len(values))
    search = _Search(values, drift, risk)
    starts = []
    if search.may_have_a_step():
        starts = search.sure_steps(_proposed_starts(values, drift))

    whole_slide = search.slide_from(0)
    if whole_slide and _fits_better(whole_slide, values, starts):
        return [whole_slide.change]
    if not starts:
        return []
    steps = search.describe_steps(starts)
    latest_slide = search.slide_from(starts[-1])
    return [*steps, latest_slide.change] if latest_slide else steps


def deviation_between_runs(values: Values) -> float:
    """Return a standard deviation that neither a step nor a bad night moves.

    It comes from the median difference between neighbouring runs.
    """
    median_difference = float(np.median(np.abs(np.diff(values))))
    return median_difference / (_MEDIAN_OF_HALF_NORMAL * math.sqrt(2))


def _without_odd_runs(values: Values) -> Values:
    """Replace each run that is far from both its neighbours, since one bad night is no step."""
    # The first run is compared with the next two. The last is kept, as it may begin a step.
    previous = np.r_[values[2], values[:-1]]
    following = np.r_[values[1:], values[-1]]
    usual = np.median([previous, values, following], axis=0)
    is_odd = np.abs(values - usual) > _DEVIATIONS_IF_ODD * deviation_between_runs(values)
    return np.where(is_odd, usual, values)


def _proposed_starts(values: Values, drift: float) -> set[int]:
    """Return the runs at which jumpavg sees a new level.

    Its time grows with the square of a series' length. So it gets the means of blocks of runs,
    and then only the latest runs one by one.
    """
    block_length = math.ceil(len(values) / _MOST_BLOCKS)
    blocks = np.split(values, range(block_length, len(values), block_length))
    block_means = np.array([block.mean() for block in blocks])
    starting_blocks = _starts_by_jumpavg(block_means, drift / math.sqrt(block_length))
    starts = {block * block_length for block in starting_blocks}

    first_of_latest = max(0, len(values) - _LATEST_RUNS)
    for start in _starts_by_jumpavg(values[first_of_latest:], drift):
        starts.add(first_of_latest + start)
    return starts


def _starts_by_jumpavg(values: Values, drift: float) -> list[int]:
    """Return the position at which each of jumpavg's groups begins, but for the first group."""
    positive = values - values.min() + drift  # jumpavg takes no negative values
    lengths = [len(group) for group in classify(positive.tolist(), unit=drift / 10)]
    return list(np.cumsum(lengths[:-1], dtype=int).tolist())


def _levels(values: Values, starts: list[int]) -> list[Values]:
    """Cut the series into its levels, at the runs where steps begin."""
    return [values[start:end] for start, end in pairwise([0, *starts, len(values)])]


def _residuals(values: Values, starts: list[int]) -> Values:
    """Return how far each run is from the mean of its level."""
    return np.concatenate([level - level.mean() for level in _levels(values, starts)])


def _fits_better(slide: _Slide, values: Values, starts: list[int]) -> bool:
    """Tell whether one slide describes the series better than the steps at those runs do."""
    of_slide = _schwarz_criterion(slide.residuals, _PARAMETERS_OF_A_SLIDE)
    of_steps = _schwarz_criterion(_residuals(values, starts), _PARAMETERS_OF_A_STEP * len(starts))
    return of_slide < of_steps


def _schwarz_criterion(residuals: Values, parameters: int) -> float:
    """Return the Bayesian information criterion of a fit. Lower is better."""
    runs = len(residuals)
    return runs * math.log(residuals @ residuals / runs + 1e-12) + parameters * math.log(runs)


def _possible_steps(values: Values) -> tuple[Values, Values]:
    """Return the size of a step at each run but the first, and the weight of each size.

    A size times its weight varies as much as a single run does.
    """
    runs_before = np.arange(1, len(values))
    runs_after = len(values) - runs_before
    sums_before = np.cumsum(values)[:-1]
    sizes = (values.sum() - sums_before) / runs_after - sums_before / runs_before
    return sizes, np.sqrt(runs_before * runs_after / len(values))


def _best_split(values: Values) -> int:
    """Return the run at which one step fits best, of those that leave two long enough levels."""
    sizes, weights = _possible_steps(values)
    too_near_an_end = _SHORTEST_LEVEL - 1
    fits = np.abs(sizes * weights)[too_near_an_end:-too_near_an_end]
    return _SHORTEST_LEVEL + int(np.argmax(fits))


@dataclass(frozen=True)
class _Search:
    """The search for changes in one series."""

    values: Values
    drift: float
    risk: float
    """The chance of a false finding that each single test may have."""

    def may_have_a_step(self) -> bool:
        """Tell whether to look for steps. Most series have none, and this is 100 times quicker."""
        deviation = deviation_between_runs(self.values)
        sizes, weights = _possible_steps(self.values)
        if np.any((np.abs(sizes) - self.drift) * weights > 2 * deviation):
            return True
        # A short level in the middle hardly moves the means on either side of any one run.
        means_of_two = (self.values[1:] + self.values[:-1]) / 2
        return bool(np.ptp(means_of_two) > self.drift + 4 * deviation)

    def sure_steps(self, proposed: set[int]) -> list[int]:
        """Drop the least sure step and place the others anew, until all that are left are sure."""
        starts = self._placed_anew(sorted(proposed))
        while starts:
            levels = _levels(self.values, starts)
            noise = self._noise(_residuals(self.values, starts), parameters=len(levels))
            scores = [self._t_score(before, after, noise) for before, after in pairwise(levels)]
            if min(scores) > self._least_t_score(noise):
                break
            del starts[scores.index(min(scores))]
            starts = self._placed_anew(starts)
        return starts

    def describe_steps(self, starts: list[int]) -> list[Change]:
        """Return the step at each of those runs, with its size and whether it lasts."""
        levels = _levels(self.values, starts)
        noise = self._noise(_residuals(self.values, starts), parameters=len(levels))
        steps = []
        for position, start in enumerate(starts):
            before, after, *later_levels = levels[position:]
            size = float(after.mean() - before.mean())
            error = noise.error_of_step(before, after)
            # It is over once no more than drift and noise is left of it, but never with half left.
            share_if_over = min(0.5, (self.drift + 2 * error) / abs(size))
            shares_left = [(level.mean() - before.mean()) / size for level in later_levels]
            is_over = any(share < share_if_over for share in shares_left)
            steps.append(replace(self._change(start, start, size, error, noise), lasts=not is_over))
        return steps

    def slide_from(self, start: int) -> _Slide | None:
        """Fit a ramp to the runs from `start` on, and return it if it surely is twice the drift."""
        values = self.values[start:]
        if len(values) < LEAST_RUNS:
            return None
        ends = sorted(set(np.linspace(0, len(values) - 1, _SLIDE_ENDS_TRIED).astype(int).tolist()))
        spans = [
            (foot, top) for foot, top in combinations(ends, 2) if top - foot >= _SHORTEST_SLIDE
        ]
        # Each row is one ramp: 0 up to its foot, and 1 from its top on. Its mean is then taken off.
        feet, tops = np.array(spans).T[..., None]
        ramps = np.clip((np.arange(len(values)) - feet) / (tops - feet), 0, 1)
        ramps -= ramps.mean(axis=1, keepdims=True)

        # This is a least-squares fit of all the ramps at once.
        sums_of_squares = (ramps * ramps).sum(axis=1)
        products = ramps @ values
        best = int(np.argmax(products**2 / sums_of_squares))
        size = float(products[best] / sums_of_squares[best])
        residuals = values - values.mean() - size * ramps[best]

        noise = self._noise(residuals, parameters=_PARAMETERS_OF_A_SLIDE + 1)  # and the mean
        error = math.sqrt(noise.variance_of_mean(len(values)) * len(values) / sums_of_squares[best])
        if abs(size) - 2 * self.drift < self._least_t_score(noise) * error:
            return None
        foot, top = spans[best]
        return _Slide(self._change(start + foot + 1, start + top, size, error, noise), residuals)

    def _change(self, first: int, last: int, size: float, error: float, noise: _Noise) -> Change:
        """Return a change with its 95% interval, which allows for the drift too."""
        margin = float(stdtrit(noise.degrees, 0.975)) * math.hypot(error, self.drift / 2)
        return Change(first, last, size, (size - margin, size + margin))

    def _placed_anew(self, starts: list[int]) -> list[int]:
        """Move each step to where it best divides the runs between its neighbours.

        A step is dropped if there is no room for it.
        """
        if not starts:
            return []
        placed = []
        previous_start = 0
        for next_start in [*starts[1:], len(self.values)]:
            if next_start - previous_start >= 2 * _SHORTEST_LEVEL:
                previous_start += _best_split(self.values[previous_start:next_start])
                placed.append(previous_start)
        return placed

    def _noise(self, residuals: Values, parameters: int) -> _Noise:
        """Estimate the noise from what a fit with so many parameters has left."""
        degrees = max(1, len(residuals) - parameters)
        sum_of_squares = float(residuals @ residuals)
        correlation = 0.0
        if sum_of_squares:
            correlation = float(residuals[1:] @ residuals[:-1]) / sum_of_squares
        by_chance = len(residuals) ** -0.5  # so few runs show this much correlation without any
        correlation = min(max(0, correlation - by_chance), _MOST_CORRELATION)
        deviation = max(math.sqrt(sum_of_squares / degrees), self.drift / 10)
        return _Noise(deviation, correlation, degrees)

    def _least_t_score(self, noise: _Noise) -> float:
        """Return the value of Student's t above which a change is sure."""
        return -float(stdtrit(noise.degrees, self.risk))

    def _t_score(self, before: Values, after: Values, noise: _Noise) -> float:
        """Return by how many standard errors the step between two levels exceeds the drift."""
        # A fall is turned over, so that the step is a rise from `low` to `high`.
        sign = math.copysign(1, after.mean() - before.mean())
        low, high = np.sort(sign * before), np.sort(sign * after)
        if len(low) < _SHORT_LEVEL:
            low = low[1:]
        if len(high) < _SHORT_LEVEL:
            high = high[:-1]
        return float(high.mean() - low.mean() - self.drift) / noise.error_of_step(before, after)
