"""Find the highest rate with at most 0.5% loss: FD.io's partial drop rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

MOST_LOSS = 0.005
_REACHED = 0.95
_WIDTH = 1.02
_MOST_HALVINGS = 12
# A machine's hiccups only ever add loss, so a rate is too high only if it fails again.
_ATTEMPTS = 2


@dataclass(frozen=True)
class Offer:
    """One spell of traffic. Rates are in Gbit/s, and no `offered` rate is as fast as possible."""

    offered: float | None
    sent: float
    loss: float

    @property
    def received(self) -> float:
        return self.sent * (1 - self.loss)

    @property
    def is_sender_bound(self) -> bool:
        return self.offered is None or self.sent < _REACHED * self.offered


def highest_rate(offer: Callable[[float | None], Offer]) -> Offer | None:
    """The fastest offer that lost little enough. Its rate is what was sent, not what was asked."""

    def passing(rate: float) -> Offer | None:
        attempts = (offer(rate) for _ in range(_ATTEMPTS))
        return next((each for each in attempts if each.loss <= MOST_LOSS), None)

    flat_out = offer(None)
    if flat_out.loss <= MOST_LOSS:
        return flat_out
    # What gets through under overload is the best first guess.
    low, high = max(flat_out.received, flat_out.sent / 100), flat_out.sent
    for _ in range(_MOST_HALVINGS):
        if best := passing(low):
            break
        low, high = low / 2, low
    else:
        return None
    while high / low > _WIDTH:
        middle = math.sqrt(low * high)
        if found := passing(middle):
            low, best = middle, max(best, found, key=lambda each: each.sent)
        else:
            high = middle
    return best
