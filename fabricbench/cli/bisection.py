"""Find the first slow candidate in an ordered list. This knows nothing of networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Answer = Literal["good", "slow", "cannot tell"]


@dataclass(frozen=True)
class Finding:
    """Where a bisection has ended."""

    suspects: list[int]
    """The indexes among which the first slow candidate lies. None do if the last is no slower."""
    confirmed: bool = False
    """Whether the only suspect was also slower than the candidate just before it."""


def bisect(count: int, compare: Callable[[int, int], Answer]) -> Finding:
    """Search `count` candidates, of which the first is good.

    `compare(new, old)` measures two of them, by their indexes.
    """
    good, slow = 0, count - 1
    answer = compare(slow, good)
    if answer == "good":
        return Finding([])
    if answer == "cannot tell":
        return Finding(list(range(1, count)))
    undecided: set[int] = set()
    while untried := [index for index in range(good + 1, slow) if index not in undecided]:
        middle = untried[len(untried) // 2]
        answer = compare(middle, 0)
        if answer == "good":
            good = middle
        elif answer == "slow":
            slow = middle
        else:
            undecided.add(middle)
    # One noisy step, or a slope of small ones, would blame the wrong candidate.
    if compare(slow, slow - 1) == "slow":
        return Finding([slow], confirmed=True)
    return Finding(list(range(good + 1, slow + 1)))
