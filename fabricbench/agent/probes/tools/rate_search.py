"""Find the highest rate with at most 0.5% loss: FD.io's partial drop rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

MOST_LOSS = 0.005
_SHARE_THAT_REACHES_A_RATE = 0.95
_FINAL_RATIO = 1.02  # the search ends once its upper bound is this close to its lower
_MOST_HALVINGS = 12
# A machine's hiccups only ever add loss, so a rate is too high only if it fails again.
_ATTEMPTS = 2


@dataclass(frozen=True)
class Offer:
    """One spell of traffic, with rates in Gbit/s. An `offered` of None is as fast as possible."""

    offered: float | None
    sent: float
    loss: float

    @property
    def received(self) -> float:
        return self.sent * (1 - self.loss)

    @property
    def is_sender_bound(self) -> bool:
        """Whether the sender's own speed set the rate."""
        return self.offered is None or self.sent < _SHARE_THAT_REACHES_A_RATE * self.offered


def highest_rate(offer: Callable[[float | None], Offer]) -> Offer | None:
    """Return the offer that sent most among those that lost little enough, if there is any."""

    def passing(rate: float) -> Offer | None:
        for _ in range(_ATTEMPTS):
            attempt = offer(rate)
            if attempt.loss <= MOST_LOSS:
                return attempt
        return None

    flat_out = offer(None)
    if flat_out.loss <= MOST_LOSS:
        return flat_out
    # What gets through under overload is the best first guess.
    low, high = max(flat_out.received, flat_out.sent / 100), flat_out.sent
    for _ in range(_MOST_HALVINGS):
        best = passing(low)
        if best:
            break
        low, high = low / 2, low
    else:
        return None
    while high / low > _FINAL_RATIO:
        middle = math.sqrt(low * high)
        passed = passing(middle)
        if passed:
            low = middle
            if passed.sent > best.sent:
                best = passed
        else:
            high = middle
    return best
