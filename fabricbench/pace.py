"""How long each kind of measurement runs, for each profile and clock."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from fabricbench.judge import LOOKS
from fabricbench.metrics import Load
from fabricbench.site import Site

Profile = Literal["smoke", "quick", "published"]
PROFILES: tuple[Profile, ...] = ("smoke", "quick", "published")


@dataclass(frozen=True)
class Slicing:
    count: int
    seconds: float
    settle_seconds: float


@dataclass(frozen=True)
class Pace:
    peak_seconds: int = 1
    short: Slicing = Slicing(16, 0.008, 0.002)
    """The shorter the turns, the less of a machine's changes of speed falls between them."""
    long: Slicing = Slicing(6, 0.04, 0.008)
    """For flows that take longer to get going, and for latency, whose tail a pause disturbs."""
    repeats: int = 1
    least_spread: float = 0.015
    """Instances are never taken to agree better than this: a slow one may be yet to come."""
    budget_seconds: float = 40
    """A test starts no further look after this long."""
    most_instances: int = LOOKS[-1]

    def slicing(self, load: Load) -> Slicing:
        is_short = load.form == "quiet" and load.streams == 1 and load.probe != "latency"
        chosen = self.short if is_short else self.long
        return replace(chosen, count=chosen.count * self.repeats)


def pace_for(profile: Profile, site: Site) -> Pace:
    pace = Pace()
    if site.clock == "instructions":
        # A budget in seconds would make the verdict depend on the neighbours after all.
        slicing = Slicing(7, 0.01, 0.002)
        pace = Pace(
            short=slicing,
            long=slicing,
            least_spread=0.004,
            budget_seconds=math.inf,
            most_instances=9,
        )
    elif site.kernel:
        pace = replace(pace, budget_seconds=600)  # every instance of a comparison is a new boot
    if profile == "published":
        pace = replace(pace, peak_seconds=10, repeats=4, budget_seconds=10 * pace.budget_seconds)
    return pace
