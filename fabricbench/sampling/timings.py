"""How long each measurement runs, and on how many builds. Every such number is here."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from fabricbench.model.plan import Plan
from fabricbench.model.workloads import Length, Load, Traffic, Workload
from fabricbench.topology import Topology

# The least and the most builds for a verdict.
FRESH_BUILDS = 8, 93
"""Eight include one of every third, 96 times in a hundred. Those of a long chain differ by more
than the tolerance, and only their number makes up for that."""
AGED_BUILDS = 1, 12
"""Such a build takes many seconds, so one that looks well is enough."""
BRIEF_BUILDS = 2, 27
"""Of operations, applications' traffic and a brief test's flows. What breaks those is gross."""
FLOOR_BUILDS = 2, 41
CHART_BUILDS = 3, 41
"""Two builds clear a floor, but make a ragged chart."""
MOST_BUILDS = 640
"""Under --precision."""
BASELINE_BUILDS = {"wall": 9, "instructions": 3}
"""Drift, not sampling, limits the answer."""
RANKED_SUSTAINED_BUILDS = 5
"""They are dear, and fewer give no useful interval."""
VISITS, VISITS_IF_UNBROKEN = (6, 24), 3
"""To an existing network. An unbroken flow takes up to ten seconds."""
STORED_BUILDS, STORED_BUILDS_A_RUN = {"wall": 12, "instructions": 3}, 36
"""Of a fabric's single-core flow. A small run has the time to store a better baseline."""

# The share of a target's timeout for which an optional flow may be silent at its start.
PATIENCE = 0.35
"""A SYN that is lost twice is sent again after 3 s."""
PILOT_PATIENCES = 0.02, 0.03, 0.12
"""Of each build that is asked whether it carries a load. The last outwaits one lost packet."""

LONGEST_UDP_SILENCE_SECONDS = 15
"""An idle UDP flow speaks at the next step, since a healthy tracker forgets it after 30."""

_SECONDS_AN_OPERATIONS_TURN, _SECONDS_A_COUNTED_TURN = 0.1, 0.03
"""Only for estimates: a turn lasts until its work is done."""

# To settle, and to measure. After the other side's turn, TCP goes through slow start again.
_ROUND_TRIPS = {"bulk": (12, 12), "datagrams": (1.5, 0)}
_ROUND_TRIPS_IF_WINDOWED = (5, 60)  # it sends a burst in each, so one more or less must not matter


@dataclass(frozen=True)
class Slicing:
    count: int
    seconds: float
    settle_seconds: float
    side_by_side: bool = False
    """Two sides run at once, each on a core of its own, and swap cores after every slice."""


@dataclass(frozen=True)
class Timings:
    peak: Length = Length()
    """Of a tool's own run."""
    short_peak_seconds: float | None = 0.25
    """nuttcp runs for this long on a fabric with no delay and no VM. Its rate depends on the
    cores that its ends happen to get, so many short runs tell more than a few long ones."""
    peak_turns: Slicing | None = Slicing(6, 0.025, 0.008)
    """Of TCP at full speed. In turns, all fabrics feel the same changes of a machine's speed."""
    short: Slicing = Slicing(8, 0.008, 0.002)
    """The shorter the turns, the less of those changes falls between them."""
    coarse: Slicing | None = None
    """In place of `short`, for a load with a wide tolerance."""
    long: Slicing = Slicing(6, 0.04, 0.008)
    """For flows that take longer to get going, and for a tail that a pause disturbs."""
    bulk: Slicing | None = None
    """In place of `long`, for bulk TCP."""
    with_vms: Slicing = Slicing(3, 0.15, 0.03)
    """A VM takes milliseconds to say how far its flow has come, or to be resumed."""
    under_load: Slicing = Slicing(1, 0.06, 0.04)
    """A queue must fill first."""
    heartbeat: Slicing = Slicing(1, 1.0, 0)
    idle: Slicing = Slicing(1, 0.2, 0.02)
    soak: Slicing = Slicing(1, 0.015, 0.001)
    sustained_seconds: float = 10
    """For each side, direction and workload."""
    silent_seconds: float = 10
    """The least for which an idle flow waits."""
    repeats: int = 1
    least_deviation: float = 0.015
    """Builds are never taken to agree better than this: a slow one may be yet to come."""
    seconds: float = 40
    """For a protocol's rounds after the least. Each further step adds a fifth."""
    least_builds: int = 1
    most_builds: int = MOST_BUILDS

    def of(self, load: Load, workload: Workload, fabrics: Collection[Topology]) -> Slicing | Length:
        round_trip = max((each.round_trip_seconds for each in fabrics), default=0)
        if load.form == "peak" and not (
            self.peak_turns and workload.has_streams and not round_trip
        ):
            if round_trip or any(fabric.has_own_kernels for fabric in fabrics):
                return self.peak
            return replace(self.peak, short_seconds=self.short_peak_seconds)
        traffic = workload.traffic
        if workload.manner == "operation":
            in_lockstep = self.short.side_by_side and not _is_crowded(fabrics)
            return Slicing(workload.turns, _SECONDS_AN_OPERATIONS_TURN, 0, in_lockstep)
        if workload.manner == "idle":
            return Slicing(1, self.silent_seconds, 0)
        if traffic and traffic.per_turn:
            side_by_side = self._usual(load, workload, fabrics).side_by_side
            return Slicing(workload.turns, traffic.pause + _SECONDS_A_COUNTED_TURN, 0, side_by_side)
        if workload.manner == "at_once":
            return self.heartbeat if traffic else self.idle
        if traffic and traffic.amount:
            turns = 1 if traffic.is_unbroken else traffic.parts
            return Slicing(turns, self.sustained_seconds / turns, 0)
        chosen = self._usual(load, workload, fabrics)
        if round_trip:
            chosen = _stretched(chosen, round_trip, load, traffic)
        return replace(chosen, count=chosen.count * self.repeats)

    def as_published(
        self, seconds: int = 10, size: int | None = None, instances: int = 2
    ) -> "Timings":
        peak = Length(seconds, size, offer_seconds=seconds)
        return replace(
            self, peak=peak, short_peak_seconds=None, peak_turns=None, least_builds=instances
        )

    def _usual(self, load: Load, workload: Workload, fabrics: Collection[Topology]) -> Slicing:
        if any(each.has_own_kernels for each in fabrics):
            return self.with_vms
        if load.form == "peak" and self.peak_turns:
            return self.peak_turns
        if workload.traffic and workload.traffic.beside_bulk:
            return self.under_load
        if self.bulk and workload.traffic and workload.traffic.kind == "bulk":
            return self.bulk
        if _is_crowded(fabrics) or workload.needs_long_slices or not load.is_one_quiet_flow:
            return self.long
        has_tail = any(each.is_tail for each in workload.metrics)
        is_coarse = workload.is_coarse or (load.ip == 6 and not has_tail)
        return self.coarse if self.coarse and is_coarse else self.short


_PLAIN = Timings()
_BY_TOOLS = replace(_PLAIN, short=Slicing(16, 0.008, 0.002))  # a pause by signal is less exact
# Thirty loads on at least eight builds, each with just the slices that its limit needs.
_GATE = replace(
    _PLAIN,
    short=Slicing(12, 0.004, 0.001),
    coarse=Slicing(5, 0.004, 0.001),
    long=Slicing(3, 0.026, 0.005),
    with_vms=Slicing(2, 0.15, 0.03),
)
# That is as exact as taking turns, in half the time.
_GATE_ON_TWO_CORES = replace(
    _GATE, short=Slicing(6, 0.009, 0.001, True), coarse=Slicing(2, 0.012, 0.001, True)
)
# A bulk flow must outlast a shaper's burst, and fill the queues on its way.
_EXISTING = replace(
    _BY_TOOLS, short_peak_seconds=None, long=Slicing(4, 0.015, 0.005), bulk=Slicing(1, 0.15, 0.05)
)
# Nothing drifts, and a time in seconds would make the verdict depend on the neighbours after all.
_COUNTED = Timings(
    peak=Length(offer_seconds=0.05),
    short=Slicing(7, 0.01, 0.002),
    long=Slicing(7, 0.01, 0.002),
    sustained_seconds=0.5,
    least_deviation=0.004,
    seconds=math.inf,
    most_builds=12,
)
# Slices are few and short, since each instruction is emulated.
_COUNTED_GATE = replace(
    _COUNTED,
    short=Slicing(3, 0.003, 0.0003),
    coarse=Slicing(3, 0.001, 0.0003),
    long=Slicing(1, 0.008, 0.004),
    idle=Slicing(1, 0.1, 0.02),
    most_builds=27,
)
_SECONDS_IN_A_GUEST = 600  # where every build of a comparison is a new boot


def timings_of(plan: Plan) -> Timings:
    target, is_generated = plan.target, plan.traffic == "generator"
    if target.existing:
        timings = _EXISTING
    elif target.clock == "instructions":
        timings = _COUNTED_GATE if plan.reference and is_generated else _COUNTED
    else:
        is_pair = len(plan.targets) == 2 and not any(each.kernel for each in plan.targets)
        gate = _GATE_ON_TWO_CORES if is_pair and len(os.sched_getaffinity(0)) > 1 else _GATE
        timings = (gate if plan.reference else _PLAIN) if is_generated else _BY_TOOLS
        timings = replace(timings, seconds=_SECONDS_IN_A_GUEST) if target.kernel else timings
    if plan.profile == "published":
        timings = replace(timings.as_published(), repeats=4, seconds=10 * timings.seconds)
    return replace(timings, most_builds=MOST_BUILDS) if plan.budget_seconds else timings


def _is_crowded(fabrics: Collection[Topology]) -> bool:
    return any(each.needs_all_cores or each.bystanders for each in fabrics)


def _stretched(usual: Slicing, round_trip: float, load: Load, traffic: Traffic | None) -> Slicing:
    """Fewer and longer turns, for a path with delay."""
    kind = "bulk" if not traffic or traffic.beside_bulk else traffic.kind
    is_windowed = kind == "bulk" and load.form == "quiet"
    settle, measure = _ROUND_TRIPS_IF_WINDOWED if is_windowed else _ROUND_TRIPS.get(kind, (1, 4))
    seconds = max(usual.seconds, measure * round_trip)
    count = math.ceil(usual.count * usual.seconds / seconds)
    return Slicing(count, seconds, max(usual.settle_seconds, settle * round_trip))
