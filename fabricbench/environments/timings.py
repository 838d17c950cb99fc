"""How long each load runs in one repeat. Each environment chooses its own numbers."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from fabricbench.model.workloads import Length, Load, Traffic, Workload
from fabricbench.topology import Topology

MOST_REPEATS = 640
"""No check takes more repeats than this, even under --precision."""

# These turns last until their work is done, so the two times serve only for estimates.
_SECONDS_OF_AN_OPERATIONS_TURN = 0.1
_SECONDS_OF_A_COUNTED_TURN = 0.03


class _RoundTrips(NamedTuple):
    """A turn on a path with delay lasts at least this many round trips."""

    to_settle: float
    to_measure: float


_USUAL_ROUND_TRIPS = _RoundTrips(1, 4)
_ROUND_TRIPS_BY_KIND = {
    "bulk": _RoundTrips(12, 12),  # after the other side's turn, TCP goes through slow start again
    "datagrams": _RoundTrips(1.5, 0),
}
# A fixed window sends one burst in each round trip, so one more or less must not matter.
_ROUND_TRIPS_WITH_A_FIXED_WINDOW = _RoundTrips(5, 60)


@dataclass(frozen=True)
class Slicing:
    """A flow runs in `count` turns. Each settles first, and is then measured for `seconds`."""

    count: int
    seconds: float
    settle_seconds: float
    side_by_side: bool = False
    """Two sides run at once, each on a core of its own, and swap cores after every slice."""

    @property
    def total_seconds(self) -> float:
        return self.count * (self.seconds + self.settle_seconds)


@dataclass(frozen=True)
class Timings:
    """The length of every kind of flow. The defaults are those of a plain run on the wall clock."""

    tool_run: Length = Length()
    """A standard tool runs for this long at full speed."""
    short_tool_seconds: float | None = 0.25
    """nuttcp runs for this long on a fabric with no delay and no VM. Its rate depends on the
    cores that its ends happen to get, so many short runs tell more than a few long ones."""
    full_speed_turns: Slicing | None = Slicing(4, 0.02, 0.008)
    """TCP at full speed takes these turns, so all fabrics feel the same changes of a machine's
    speed. With None, a standard tool measures it."""
    short: Slicing = Slicing(6, 0.008, 0.002)
    """Single-core flows take these turns. The shorter they are, the less drift falls between."""
    coarse: Slicing | None = None
    """A load with a wide tolerance, or along a side path, takes these turns in place of `short`."""
    long: Slicing = Slicing(6, 0.04, 0.008)
    """These turns suit a flow that takes longer to get going, or a tail that a pause disturbs."""
    bulk: Slicing | None = None
    """Bulk TCP takes these turns in place of `long`."""
    with_vms: Slicing = Slicing(3, 0.15, 0.03)
    """A VM takes milliseconds to say how far its flow has come, or to be resumed."""
    under_load: Slicing = Slicing(1, 0.06, 0.04)
    """Beside a bulk flow, a queue must fill first."""
    heartbeat: Slicing = Slicing(1, 1.0, 0)
    idle: Slicing = Slicing(1, 0.2, 0.02)
    soak: Slicing = Slicing(1, 0.015, 0.001)
    sustained_seconds: float = 10
    """A sustained workload ends after this time on each side and in each direction."""
    silent_seconds: float = 10
    """An idle flow is silent for at least this long."""
    turns_factor: int = 1
    """The usual number of turns is multiplied by this."""
    least_deviation: float = 0.015
    """Repeats are never taken to agree better than this, since a slow one may be yet to come."""
    seconds_for_open_checks: float = 40
    """Checks that their least repeats left open get this time, and a fifth more for each
    further load."""
    least_repeats: int = 1
    most_repeats: int = MOST_REPEATS

    def of(self, load: Load, workload: Workload, fabrics: Collection[Topology]) -> Slicing | Length:
        """Return the turns that a load takes on these fabrics, or the length of a tool's run."""
        round_trip = max((fabric.round_trip_seconds for fabric in fabrics), default=0)
        if load.form == "peak":
            takes_turns = self.full_speed_turns and workload.has_streams and not round_trip
            if not takes_turns:
                return self._tool_run(is_slow_path=bool(round_trip) or _has_vms(fabrics))

        traffic = workload.traffic
        if workload.manner == "operation":
            in_lockstep = self.short.side_by_side and not _needs_both_cores(fabrics)
            return Slicing(workload.turns, _SECONDS_OF_AN_OPERATIONS_TURN, 0, in_lockstep)
        if workload.manner == "idle":
            return Slicing(1, self.silent_seconds, 0)
        if traffic and traffic.per_turn:
            side_by_side = self._timed_turns(load, workload, fabrics).side_by_side
            seconds = traffic.pause + _SECONDS_OF_A_COUNTED_TURN
            return Slicing(workload.turns, seconds, 0, side_by_side)
        if workload.manner == "at_once":
            return self.heartbeat if traffic else self.idle
        if traffic and traffic.amount:
            count = 1 if traffic.is_unbroken else traffic.parts
            return Slicing(count, self.sustained_seconds / count, 0)

        turns = self._timed_turns(load, workload, fabrics)
        if round_trip:
            turns = _stretched_for_delay(turns, round_trip, load, traffic)
        return replace(turns, count=turns.count * self.turns_factor)

    def as_published(
        self, seconds: int = 10, size: int | None = None, instances: int = 2
    ) -> "Timings":
        """Return timings in which the standard tools run as long as in a published study."""
        return replace(
            self,
            tool_run=Length(seconds, size, offer_seconds=seconds),
            short_tool_seconds=None,
            full_speed_turns=None,
            least_repeats=instances,
        )

    def _tool_run(self, is_slow_path: bool) -> Length:
        if is_slow_path:
            return self.tool_run
        return replace(self.tool_run, short_seconds=self.short_tool_seconds)

    def _timed_turns(
        self, load: Load, workload: Workload, fabrics: Collection[Topology]
    ) -> Slicing:
        """Return the turns of a flow that runs for a set time, on a path with no delay."""
        traffic = workload.traffic
        if _has_vms(fabrics):
            return self.with_vms
        if load.form == "peak" and self.full_speed_turns:
            return self.full_speed_turns
        if traffic and traffic.beside_bulk:
            return self.under_load
        if self.bulk and traffic and traffic.kind == "bulk":
            return self.bulk
        if _needs_both_cores(fabrics) or workload.needs_long_slices or not load.is_single_core_flow:
            return self.long
        has_tail = any(metric.is_tail for metric in workload.metrics)
        has_wide_tolerance = workload.is_coarse or (load.ip == 6 and not has_tail)
        is_on_side_path = any(fabric.is_side_path(load.direction) for fabric in fabrics)
        if self.coarse and (has_wide_tolerance or is_on_side_path):
            return self.coarse
        return self.short


def _has_vms(fabrics: Collection[Topology]) -> bool:
    return any(fabric.has_own_kernels for fabric in fabrics)


def _needs_both_cores(fabrics: Collection[Topology]) -> bool:
    return any(fabric.needs_all_cores or fabric.bystanders for fabric in fabrics)


def _stretched_for_delay(
    turns: Slicing, round_trip: float, load: Load, traffic: Traffic | None
) -> Slicing:
    """Return fewer and longer turns, which suit a path with that round trip in seconds."""
    kind = "bulk" if not traffic or traffic.beside_bulk else traffic.kind
    if kind == "bulk" and load.form == "quiet":
        least = _ROUND_TRIPS_WITH_A_FIXED_WINDOW
    else:
        least = _ROUND_TRIPS_BY_KIND.get(kind, _USUAL_ROUND_TRIPS)
    seconds = max(turns.seconds, least.to_measure * round_trip)
    settle_seconds = max(turns.settle_seconds, least.to_settle * round_trip)
    return Slicing(math.ceil(turns.count * turns.seconds / seconds), seconds, settle_seconds)
