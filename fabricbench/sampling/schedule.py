"""How long each kind of measurement runs, for each profile and clock."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from fabricbench.model.plan import Plan, Profile
from fabricbench.model.target import Target
from fabricbench.model.workloads import Clock, Length, Load, Traffic, Workload
from fabricbench.stats.judge import COMPARISON_LOOKS, LOOKS
from fabricbench.topology import Topology

_BRIEF = Length(brief_seconds=0.2)
_BRIEF_IF_LINED_UP, _MOST_PASSES_IF_LINED_UP = 0.04, 4
# To settle, and to measure. After the other side's turn, TCP goes through slow start again.
_ROUND_TRIPS = {"bulk": (12, 12), "datagrams": (1.5, 0)}
_ROUND_TRIPS_IF_WINDOWED = (5, 60)  # it sends a burst in each, so one more or less must not matter


@dataclass(frozen=True)
class Slicing:
    count: int
    seconds: float
    settle_seconds: float


@dataclass(frozen=True)
class Schedule:
    peak: Length = _BRIEF
    """A longer peak varies about as much: `python -m benchmarks.peak_length`."""
    most_passes: int = 1
    """So many brief peaks of a build may be averaged."""
    short: Slicing = Slicing(16, 0.008, 0.002)
    """The shorter the turns, the less of a machine's changes of speed falls between them."""
    between_fabrics: Slicing = Slicing(8, 0.008, 0.002)
    """In place of `short` on one target, where limits are wide and more builds serve better."""
    long: Slicing = Slicing(6, 0.04, 0.008)
    """For flows that take longer to get going, and for latency, whose tail a pause disturbs."""
    with_vms: Slicing = Slicing(3, 0.15, 0.03)
    """A VM takes milliseconds to say how far its flow has come, or to be resumed."""
    coarse: Slicing | None = None
    """In place of `short`, for a load with a wide tolerance."""
    bulk: Slicing | None = None
    """In place of `long`, for bulk TCP."""
    under_load: Slicing = Slicing(1, 0.06, 0.04)
    """A queue must fill first."""
    heartbeat: Slicing = Slicing(1, 1.0, 0)
    idle: Slicing = Slicing(1, 0.2, 0.02)
    sustained_seconds: float = 10
    """For each side, direction and workload."""
    repeats: int = 1
    later_repeats: int = 1
    """After the first look few loads are left, and more slices cost less than more builds."""
    least_spread: float = 0.015
    """Builds are never taken to agree better than this: a slow one may be yet to come."""
    budget_seconds: float = 40
    """A test starts no further look after this long."""
    least_builds: int = 2
    most_builds: int = LOOKS[-1]

    def slicing(self, load: Load, workload: Workload, fabrics: Collection[Topology]) -> Slicing:
        traffic = workload.traffic
        if workload.manner == "at_once":
            return self.heartbeat if traffic else self.idle
        if traffic and traffic.amount:
            turns = 1 if traffic.is_unbroken else traffic.parts
            return Slicing(turns, self.sustained_seconds / turns, 0)
        chosen = self._usual_slicing(load, workload, fabrics)
        if round_trip := max((each.round_trip_seconds for each in fabrics), default=0):
            chosen = _stretched(chosen, round_trip, load, traffic)
        return replace(chosen, count=chosen.count * self.repeats)

    def _usual_slicing(
        self, load: Load, workload: Workload, fabrics: Collection[Topology]
    ) -> Slicing:
        if any(each.has_own_kernels for each in fabrics):
            return self.with_vms
        if workload.traffic and workload.traffic.beside_bulk:
            return self.under_load
        if self.bulk and workload.traffic and workload.traffic.kind == "bulk":
            return self.bulk
        is_crowded = any(each.needs_all_cores or each.bystanders for each in fabrics)
        if is_crowded or workload.needs_long_slices or not load.is_one_quiet_flow:
            return self.long
        if len(set(fabrics)) > 1 and not any(each.is_slow_to_start for each in fabrics):
            return self.between_fabrics
        return self.coarse if self.coarse and (workload.is_coarse or load.ip == 6) else self.short

    def for_wide_gate(self, clock: Clock) -> "Schedule":
        """Thirty loads on at least eight builds, each with just the slices that its limit needs."""
        if clock == "instructions":
            # Nothing drifts here. Slices are few and short, since each instruction is emulated.
            return replace(
                self,
                short=Slicing(3, 0.003, 0.0003),
                coarse=Slicing(3, 0.001, 0.0003),
                long=Slicing(1, 0.008, 0.004),
                idle=replace(self.idle, seconds=0.1),
                later_repeats=3,
                most_builds=COMPARISON_LOOKS[2],
            )
        return replace(
            self,
            short=Slicing(12, 0.004, 0.001),
            coarse=Slicing(5, 0.004, 0.001),
            long=Slicing(4, 0.02, 0.005),
            with_vms=replace(self.with_vms, count=2),
            later_repeats=2,
        )

    def for_existing_network(self) -> "Schedule":
        """A bulk flow must outlast a shaper's burst, and fill the queues on its way."""
        return replace(
            self, long=Slicing(4, 0.015, 0.005), bulk=Slicing(1, 0.15, 0.05), later_repeats=2
        )

    def for_lineup(self) -> "Schedule":
        """The briefer the peaks, the closer in time are those of one round."""
        brief = self.peak.brief_seconds and _BRIEF_IF_LINED_UP
        return replace(
            self, peak=replace(self.peak, brief_seconds=brief), most_passes=_MOST_PASSES_IF_LINED_UP
        )

    def as_published(
        self, seconds: int = 10, size: int | None = None, instances: int = 2
    ) -> "Schedule":
        peak = Length(seconds, size, offer_seconds=seconds)
        return replace(self, peak=peak, least_builds=min(instances, self.most_builds))


def _stretched(usual: Slicing, round_trip: float, load: Load, traffic: Traffic | None) -> Slicing:
    """Fewer and longer turns, for a path with delay."""
    kind = "bulk" if not traffic or traffic.beside_bulk else traffic.kind
    is_windowed = kind == "bulk" and load.form == "quiet"
    settle, measure = _ROUND_TRIPS_IF_WINDOWED if is_windowed else _ROUND_TRIPS.get(kind, (1, 4))
    seconds = max(usual.seconds, measure * round_trip)
    count = math.ceil(usual.count * usual.seconds / seconds)
    return Slicing(count, seconds, max(usual.settle_seconds, settle * round_trip))


def schedule_of(plan: Plan) -> Schedule:
    schedule = schedule_for(plan.profile, plan.target)
    if plan.target.existing:
        schedule = schedule.for_existing_network()
    elif plan.reference and plan.traffic == "generator":
        schedule = schedule.for_wide_gate(plan.target.clock)
    if plan.target.clock == "instructions" and not plan.budget_seconds:
        return schedule
    return replace(schedule, most_builds=(COMPARISON_LOOKS if plan.reference else LOOKS)[-1])


def schedule_for(profile: Profile, target: Target) -> Schedule:
    schedule = Schedule()
    if target.clock == "instructions":
        # A budget in seconds would make the verdict depend on the neighbours after all.
        slicing = Slicing(7, 0.01, 0.002)
        schedule = Schedule(
            peak=Length(offer_seconds=0.05),
            short=slicing,
            between_fabrics=slicing,
            long=slicing,
            sustained_seconds=0.5,
            least_spread=0.004,
            budget_seconds=math.inf,
            most_builds=9,
        )
    elif target.kernel:
        schedule = replace(
            schedule, budget_seconds=600
        )  # every build of a comparison is a new boot
    if profile == "published":
        schedule = replace(
            schedule.as_published(), repeats=4, budget_seconds=10 * schedule.budget_seconds
        )
    return schedule
