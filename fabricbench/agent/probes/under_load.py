"""The generator's flows that are more than one kind of traffic in short turns."""

import math

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.base import tasks_of
from fabricbench.agent.probes.generated import GeneratedFlow, numbers
from fabricbench.agent.probes.route import Route
from fabricbench.model.workloads import Load, Reading, Timeline, Traffic, Workload

_SHARE_OF_THE_END = 0.2
_BYTES_TO_FILL_A_QUEUE = 4 << 20  # all that Linux lets a flow have under way
_SHORTEST_BEAT_SECONDS = 0.001
_SHARE_OF_CORE_FOR_PINGS = 0.5


class Heartbeat(GeneratedFlow):
    """On a fabric that is slow for its beat, every ping would be late, and no stall would show."""

    def warm(self) -> None:
        super().warm()
        if not self._placed:  # on all cores, where a switch may spin
            return
        # A round trip may be mere delay, and CPU time may be a daemon's housekeeping.
        cpu = sum(spent for role, spent in self._warming.items() if role.startswith("cpu_"))
        self._turn(0, _SHORTEST_BEAT_SECONDS, quota=1)
        cost = min(cpu / self._warming["sent"], min(self._round_trips(), default=0) / 1e9)
        beat = max(_SHORTEST_BEAT_SECONDS, cost * self.builds_at_once / _SHARE_OF_CORE_FOR_PINGS)
        self._ask(self.senders[0], f"beat {beat * 1e6:.0f}")
        self._late_nanoseconds = max(self._late_nanoseconds, beat * 1e9)

    def slice(self, settle: float, seconds: float) -> None:
        super().slice(settle, seconds)
        stalls = numbers(self._ask(self.senders[0], "stalls")).items()
        outages = tuple((round(float(start) / 1e9, 4), round(k / 1e9, 4)) for start, k in stalls)
        self.keep_if_worst(Timeline(settle + seconds, outages))


class _BackgroundBulk(GeneratedFlow):
    def place(self) -> bool:
        """The flow that is measured comes first."""
        return False

    def seconds_for(self, size: int) -> float:
        """At the rate of its warming."""
        return size * self._warming["seconds"] / max(1, self._warming["done"])


class BesideBulk(GeneratedFlow):
    """Its packets wait in whatever queue a bulk flow builds."""

    def __init__(self, route: Route, load: Load, workload: Workload, traffic: Traffic) -> None:
        super().__init__(route, load, workload, traffic)
        self._bulk = _BackgroundBulk(route, load, workload, Traffic("bulk", ()))

    def open(self) -> None:
        super().open()
        self._bulk.open()

    def warm(self) -> None:
        if not self.route.fabric.topology.has_own_kernels:
            # They are to wait for the fabric, and not for a core.
            scheduling.hurry(tasks_of([*self.senders, *self.receivers]))
        super().warm()
        self._bulk.warm()

    def slice(self, settle: float, seconds: float) -> None:
        share = 1.0
        if self.route.fabric.target.clock == "instructions":  # where each byte is dear
            share = min(1, self._bulk.seconds_for(_BYTES_TO_FILL_A_QUEUE) / (settle + seconds))
        with self._bulk.running(share * (settle + seconds)):
            super().slice(share * settle, share * seconds)

    def drain(self, seconds: float = 0) -> None:
        """The bulk flow does that, once it has stopped too."""

    def end(self) -> None:
        self._bulk.end()
        super().end()


class SustainedFlow(GeneratedFlow):
    """A set amount, in parts that each have a deadline. Its rate is the whole's, or the end's if
    that is lower. Bulk traffic takes one turn for all parts, since a pause would refill credits."""

    def slice(self, settle: float, seconds: float) -> None:
        traffic = self.traffic
        parts = traffic.parts if traffic.is_unbroken else 1
        for _ in range(parts):
            # A connection that times out holds its part up for far longer than that.
            if sum(each["seconds"] for each in self.slices) < seconds / parts * traffic.parts:
                self.slices.append(self._turn(0, seconds / parts, traffic.amount // traffic.parts))

    def drain(self, seconds: float = 0) -> None:
        """The sender waits for its own socket to empty, and more would be a pause."""

    def summarize(self, totals: dict[str, float]) -> Reading:
        reading = super().summarize(totals)
        end = self.slices[-math.ceil(_SHARE_OF_THE_END * len(self.slices)) :]
        done, seconds = (sum(each[name] for each in end) for name in ("done", "seconds"))
        if not done:
            raise self._dead(f"stops after {totals['done']:,.0f} {self.item}s")
        kept = (done / seconds) / (totals["done"] / totals["seconds"])
        reading.values[self.load.workload] *= min(1, kept)
        return reading
