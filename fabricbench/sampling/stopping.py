"""What to sample next, and when to stop. It neither samples nor judges, and knows no fabric."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fabricbench.errors import OutOfTime
from fabricbench.host.clock import clock
from fabricbench.model.results import Check
from fabricbench.sampling.schedule import Schedule
from fabricbench.stats.judge import half_width

Pending = TypeVar("Pending", bound=Hashable)

# Each further load makes a round longer, so it adds to the budget.
_BUDGET_SHARE_PER_LOAD = 0.2
_BUDGETS_IF_HEAVY = 3


@dataclass(frozen=True)
class Look:
    """A moment at which the open checks are judged."""

    rounds: int
    is_first: bool
    """Its samples are for other tests to share. Later ones serve only the open checks."""


@dataclass(frozen=True)
class Goal:
    """A claim starts no further look for a verdict, or for `precision`, after so many seconds."""

    seconds: float
    precision: float | None = None
    seconds_for_precision: float = math.inf
    most_builds: float = math.inf
    """For a verdict."""
    shares_first_look: bool = False
    """That look is for a whole chart's tests, so its time is not this claim's."""

    def may_decide(self, spent: float, builds: int) -> bool:
        return spent <= self.seconds and builds < self.most_builds

    def may_narrow(self, spent: float, interval: tuple[float, float]) -> bool:
        is_too_wide = self.precision is not None and half_width(interval) > self.precision
        return is_too_wide and spent <= self.seconds_for_precision


def plan_looks(allowed: Sequence[int], schedule: Schedule, rounds_at_hand: int) -> list[Look]:
    """Rounds that an earlier test left are all used, so earlier looks than that are skipped."""
    counts = sorted({max(each, schedule.least_builds) for each in allowed})
    first = next((each for each in counts if each >= rounds_at_hand), counts[-1])
    last = next((n for n in counts if n >= max(first, schedule.most_builds)), counts[-1])
    return [Look(each, each == counts[0]) for each in counts if first <= each <= last]


def time_budget(schedule: Schedule, loads: int, batches: int, is_heavy: bool) -> float:
    """In seconds, for one claim."""
    budgets = batches * (_BUDGETS_IF_HEAVY if is_heavy else 1)
    return schedule.budget_seconds * budgets * (1 + _BUDGET_SHARE_PER_LOAD * (loads - 1))


def sample_until_decided(
    pending: Sequence[Pending],
    looks: Sequence[Look],
    goal: Goal,
    sample: Callable[[Sequence[Pending], Look], None],
    judge: Callable[[Pending, Look], Check],
    last: Look | None = None,
) -> list[Check]:
    """The last answer to each check. A verdict ends its sampling, unless it is too wide.

    `last` is the latest look that the rounds at hand cover, should there be no time for another.
    """
    start = clock.monotonic()
    answers: dict[Pending, Check] = {}
    still_open, was_red = list(pending), False
    for look in looks:
        try:
            sample(still_open, look)
        except OutOfTime:
            if not last:
                raise
            # The same samples as before, but a load may have died since.
            answers |= {each: judge(each, last) for each in still_open}
            break
        last = look
        start = clock.monotonic() if look.is_first and goal.shares_first_look else start
        answers |= {each: judge(each, look) for each in still_open}
        spent = clock.monotonic() - start
        may_decide = goal.may_decide(spent, look.rounds) and not was_red
        still_open = [
            each
            for each in still_open
            if (may_decide and answers[each].verdict == "inconclusive")
            or goal.may_narrow(spent, answers[each].interval)
        ]
        if not still_open:
            break
        # Once a check has failed the test is red, and the others get just one more look.
        was_red = any(check.verdict == "fail" for check in answers.values())
    return [answers[each] for each in pending]
