"""How long each kind of measurement runs, for each profile and clock."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from fabricbench.judge import LOOKS
from fabricbench.metrics import Length, Load
from fabricbench.site import Site
from fabricbench.topology import Container, Topology, VirtualMachine

Profile = Literal["smoke", "quick", "published"]
PROFILES: tuple[Profile, ...] = ("smoke", "quick", "published")
_BRIEF = Length(brief_seconds=0.2)


@dataclass(frozen=True)
class Slicing:
    count: int
    seconds: float
    settle_seconds: float


@dataclass(frozen=True)
class Pace:
    peak: Length = _BRIEF
    """A longer peak varies about as much: `python -m benchmarks.peak_length`."""
    short: Slicing = Slicing(16, 0.008, 0.002)
    """The shorter the turns, the less of a machine's changes of speed falls between them."""
    between_fabrics: Slicing = Slicing(8, 0.008, 0.002)
    """In place of `short` on one site, where limits are wide and more instances serve better."""
    long: Slicing = Slicing(6, 0.04, 0.008)
    """For flows that take longer to get going, and for latency, whose tail a pause disturbs."""
    with_vms: Slicing = Slicing(3, 0.15, 0.03)
    """A VM takes milliseconds to say how far its flow has come, or to be resumed."""
    repeats: int = 1
    least_spread: float = 0.015
    """Instances are never taken to agree better than this: a slow one may be yet to come."""
    budget_seconds: float = 40
    """A test starts no further look after this long."""
    least_instances: int = 2
    most_instances: int = LOOKS[-1]

    def slicing(self, load: Load, topologies: Collection[Topology]) -> Slicing:
        are_quick_to_build = not any(each.every(Container) for each in topologies)
        are_several = len(set(topologies)) > 1
        chosen = self.between_fabrics if are_several and are_quick_to_build else self.short
        if not load.is_one_quiet_flow or load.probe == "latency":
            chosen = self.long
        if any(each.needs_all_cores or each.bystanders for each in topologies):
            chosen = self.long
        if any(each.every(VirtualMachine) for each in topologies):
            chosen = self.with_vms
        return replace(chosen, count=chosen.count * self.repeats)

    def as_published(
        self, seconds: int = 10, size: int | None = None, instances: int = 2
    ) -> "Pace":
        peak = Length(seconds, size, offer_seconds=seconds)
        return replace(self, peak=peak, least_instances=min(instances, self.most_instances))


def pace_for(profile: Profile, site: Site) -> Pace:
    pace = Pace()
    if site.clock == "instructions":
        # A budget in seconds would make the verdict depend on the neighbours after all.
        slicing = Slicing(7, 0.01, 0.002)
        pace = Pace(
            peak=Length(offer_seconds=0.05),
            short=slicing,
            between_fabrics=slicing,
            long=slicing,
            least_spread=0.004,
            budget_seconds=math.inf,
            most_instances=9,
        )
    elif site.kernel:
        pace = replace(pace, budget_seconds=600)  # every instance of a comparison is a new boot
    if profile == "published":
        pace = replace(pace.as_published(), repeats=4, budget_seconds=10 * pace.budget_seconds)
    return pace
