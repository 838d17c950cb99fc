"""How many repeats each kind of check takes. A repeat is one new build of a fabric."""

from typing import Literal, NamedTuple


class Repeats(NamedTuple):
    """No check passes on fewer repeats than `least`. One that stays open ends at `most`."""

    least: int
    most: int


Grade = Literal["main", "noisy", "wide", "side", "application", "brief", "lasting", "aged"]
"""A load's grade says how fine a harm its checks look for, and so how many repeats they need."""

REPEATS_BY_GRADE: dict[Grade, Repeats] = {
    # These are held to a few percent. If every third build is slow, eight repeats include such a
    # build 96 times in a hundred.
    "main": Repeats(8, 93),
    # Bulk flows on all cores share them by chance, so fewer repeats would seldom decide.
    "noisy": Repeats(6, 93),
    # These have a tolerance of 10% or more, and are as steady as the main ones.
    "wide": Repeats(4, 93),
    # A slow build shows on a fabric's main path, so the main loads need fewer on its other paths.
    "side": Repeats(4, 93),
    # These also count rare faults, such as one lost datagram in a thousand.
    "application": Repeats(2, 27),
    # The rest take seconds and show only gross harm, so one repeat that looks well is enough.
    "brief": Repeats(1, 27),
    "lasting": Repeats(1, 12),
    "aged": Repeats(1, 12),
}
LEAST_IF_COUNTED: dict[Grade, int] = {"main": 3, "noisy": 2, "wide": 2, "application": 1}
"""On the instruction clock, no build is slow for its place in memory or for its core."""
MOST_REPEATS_IF_RANKED_COARSELY = 5
"""A ranking gives the expensive grades this many at most, since they cannot hold it open."""

FOR_A_MINIMUM = Repeats(2, 41)
FOR_A_CHART = Repeats(3, 41)
"""Two repeats clear a minimum, but make a ragged chart."""

REMOTE_REPEATS = Repeats(6, 24)
"""A short flow over an existing network is repeated until its mean is steady."""
REMOTE_REPEATS_IF_SUSTAINED = Repeats(6, 6)
REMOTE_REPEATS_IF_EXPENSIVE = Repeats(3, 3)
"""These are for what applications send, and for an unbroken flow of up to ten seconds."""

STORED_REPEATS_OF_A_RUN = 36
"""The tests of a plain run share these, so a small run stores a better baseline."""
