"""Find the first slow candidate in an ordered list. This knows nothing of networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Answer = Literal["good", "slow", "cannot tell"]


@dataclass(frozen=True)
class Finding:
    suspects: list[int]
    """Indexes among which the first slow one lies. Empty if the last is not slower."""
    confirmed: bool = False


def bisect(count: int, compare: Callable[[int, int], Answer]) -> Finding:
    """`compare(new, old)` measures two candidates. The first candidate is the reference."""
    good, slow = 0, count - 1
    ends = compare(slow, good)
    if ends != "slow":
        return Finding([] if ends == "good" else list(range(1, count)))
    undecided: set[int] = set()
    while between := [index for index in range(good + 1, slow) if index not in undecided]:
        middle = between[len(between) // 2]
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
