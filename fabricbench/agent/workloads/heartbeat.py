"""A steady beat of pings, which shows a fabric that stalls now and then."""

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts, worse_timeline
from fabricbench.agent.probes.generated import GeneratedFlow, numbers
from fabricbench.agent.probes.histogram import Histogram
from fabricbench.model.declaring import cost
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Timeline, Traffic, Workload

_SHORTEST_BEAT_SECONDS = 0.001
_SHARE_OF_CORE_FOR_PINGS = 0.5


class Heartbeat(GeneratedFlow):
    """The generator sends a ping on each beat, and the late and lost ones are counted."""

    _allowed_delay_nanoseconds = 5e6
    """A ping is late if it takes this much longer than the quickest."""

    def prepare(self) -> None:
        """Give a slow fabric a slower beat, or every ping would be late and hide the stalls."""
        super().prepare()
        if not self._placed:  # on all cores a switch may spin, so its CPU time says nothing
            return
        # A round trip may be mere delay, and CPU time may be a daemon's housekeeping, so the lesser
        # of the two is the cost of a ping.
        cpu_seconds = sum(cpu for role, cpu in self._warming.items() if role.startswith("cpu_"))
        self.send(_SHORTEST_BEAT_SECONDS, quota=1)
        quickest_seconds = min(self.take_round_trips(), default=0) / 1e9
        seconds_a_ping = min(cpu_seconds / self._warming["sent"], quickest_seconds)

        affordable_beat = seconds_a_ping * self.builds_at_once / _SHARE_OF_CORE_FOR_PINGS
        beat_seconds = max(_SHORTEST_BEAT_SECONDS, affordable_beat)
        self.ask(self.senders[0], f"beat {beat_seconds * 1e6:.0f}")
        self._allowed_delay_nanoseconds = max(self._allowed_delay_nanoseconds, beat_seconds * 1e9)

    def run(self, turn: Turn) -> None:
        super().run(turn)
        stalls = numbers(self.ask(self.senders[0], "stalls"))
        outages = tuple(
            (round(float(start) / 1e9, 4), round(length / 1e9, 4))
            for start, length in stalls.items()
        )
        timeline = Timeline(turn.settle_seconds + turn.seconds, outages)
        self.timeline = worse_timeline(self.timeline, timeline)

    def statistics_of_round_trips(self, round_trips: Histogram, totals: Counts) -> dict[str, float]:
        too_long = min(round_trips) + self._allowed_delay_nanoseconds
        late = sum(count for nanoseconds, count in round_trips.items() if nanoseconds > too_long)
        return {"late": 1e3 * (late + totals["failed"]) / totals["sent"]}


WORKLOADS = [
    Workload(
        "heartbeat",
        (
            # This base and tolerance allow about 12 more late milliseconds in a second.
            cost(
                "heartbeat",
                "the time for which pings stall",
                "late ms/s",
                tolerance=0.2,
                base=50,
                group="Latency",
            ),
        ),
        forms=("quiet",),
        probe=Heartbeat,
        traffic=Traffic("pings", ("late",)),
        order=200,
        manner="at_once",
        has_directions=False,
        is_optional=True,
        is_about_outages=True,
    ).feeling(Topic.OTHER_PROGRAMS)
]
