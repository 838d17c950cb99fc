"""The time that --budget gives a whole run, and each claim's share of it."""

import math
from collections.abc import Mapping

from fabricbench.errors import OutOfTime
from fabricbench.host.clock import clock
from fabricbench.schedule.duration import SECONDS_AROUND_TESTS

# A claim takes this share of the spare time, and leaves the rest to the close cases of later ones.
_SHARE_OF_SPARE_TIME = 0.6


class Budget:
    """With no `seconds`, there is no deadline, and every request for time is granted."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self.reserved: dict[str, float] = {}
        """Each test that has yet to start is here, with the time that its least repeats take."""
        self._deadline = math.inf

    def start(self, least_seconds_by_test: Mapping[str, float]) -> None:
        self.reserved = dict(least_seconds_by_test)
        if self.seconds:
            self._deadline = clock.monotonic() + self.seconds - SECONDS_AROUND_TESTS

    @property
    def left(self) -> float:
        return max(0, self._deadline - clock.monotonic())

    def allowance(self, reserved: float = 0) -> float:
        """Return how long a claim may go on sampling, if its test needs `reserved` afterwards."""
        spare = self.left - sum(self.reserved.values()) - reserved
        return _SHARE_OF_SPARE_TIME * max(0, spare)

    def require_spare(self, seconds: float = 0) -> None:
        """Raise OutOfTime unless that much time is left beside what the later tests need."""
        self.require(seconds + sum(self.reserved.values()))

    def require(self, seconds: float = 0) -> None:
        """Raise OutOfTime unless that much time is left."""
        if self.left <= seconds:
            raise OutOfTime("--budget ran out before all of the test was measured")
