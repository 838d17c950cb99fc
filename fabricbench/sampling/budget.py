"""--budget: the time that a whole run may take, and each claim's share of it."""

import math
from collections.abc import Mapping

from fabricbench.errors import OutOfTime
from fabricbench.host.clock import clock

SECONDS_AROUND_TESTS = 4
"""For starting, and for writing the report."""
# Of the time to spare, a claim leaves the rest to the close cases of later ones.
_SHARE_OF_SLACK = 0.6


class Budget:
    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self.reserved: dict[str, float] = {}
        """By test: what the first look of each will take that is yet to start."""
        self._deadline = math.inf

    def start(self, least_seconds: Mapping[str, float]) -> None:
        self.reserved = dict(least_seconds)
        if self.seconds:
            self._deadline = clock.monotonic() + self.seconds - SECONDS_AROUND_TESTS

    @property
    def left(self) -> float:
        return max(0, self._deadline - clock.monotonic())

    def allowance(self, reserved: float = 0) -> float:
        """How long a claim may go on sampling, if its test needs so much for other things."""
        return _SHARE_OF_SLACK * max(0, self.left - sum(self.reserved.values()) - reserved)

    def require_spare(self, seconds: float = 0) -> None:
        """Beside what the later tests need."""
        self.require(seconds + sum(self.reserved.values()))

    def require(self, seconds: float = 0) -> None:
        if self.left <= seconds:
            raise OutOfTime("inconclusive: --budget ran out before all of the test was measured")
