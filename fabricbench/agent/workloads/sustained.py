"""Traffic that goes on for seconds, which shows credits that run out and tables that fill."""

import math

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts, rate_of
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.model.declaring import bit_rate, connection_rate, cost
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Reading, Traffic, Workload

_SHARE_OF_THE_END = 0.2


class SustainedFlow(GeneratedFlow):
    """The generator sends the traffic's `amount`, in parts that each have a deadline.

    The rate is that of the whole, or that of the last fifth if that is lower.
    """

    def run(self, turn: Turn) -> None:
        traffic = self.traffic
        # Bulk traffic sends all parts in one turn, since a pause would refill a shaper's credits.
        parts_in_turn = traffic.parts if traffic.is_unbroken else 1
        seconds_a_part = turn.seconds / parts_in_turn
        for _ in range(parts_in_turn):
            # A connection that times out holds its part up for far longer than the part's deadline.
            seconds_used = sum(counts["seconds"] for counts in self.slices)
            if seconds_used >= seconds_a_part * traffic.parts:
                return
            self.slices.append(self.send(seconds_a_part, quota=traffic.amount // traffic.parts))

    def drain(self, seconds: float = 0) -> None:
        """Do not wait. The sender waits for its own socket to empty, and more would be a pause."""

    def summarize(self, totals: Counts) -> Reading:
        reading = super().summarize(totals)
        last_slices = self.slices[-math.ceil(_SHARE_OF_THE_END * len(self.slices)) :]
        done_at_end = sum(counts["done"] for counts in last_slices)
        if not done_at_end:
            raise self.dead(f"stops after {totals['done']:,.0f} {self.item}s")
        rate_at_end = done_at_end / sum(counts["seconds"] for counts in last_slices)
        reading.values[self.load.workload] *= min(1, rate_at_end / rate_of(totals))
        return reading


WORKLOADS = [
    Workload(
        "tcp_sustained",
        # The sides cannot take short turns, so the machine's drift is in the ratio.
        (bit_rate("tcp_sustained", "bulk TCP without a pause", tolerance=0.45),),
        forms=("unconstrained",),
        probe=SustainedFlow,
        # The last fifth, which is judged apart, comes after the first gigabyte.
        traffic=Traffic("bulk", ("gigabits",), amount=1_300_000_000),
        order=420,
        manner="sustained",
        is_optional=True,
    ).feeling(Topic.QUEUEING),
    Workload(
        "connect_sustained",
        (
            # One repeat decides this, if it looks well.
            connection_rate(
                "connect_sustained", "the rate of 10,000 connections in a row", tolerance=0.3
            ),
            # This base and tolerance allow about 20 more in 10,000.
            cost(
                "connect_faults",
                "the share of slow or failed connections",
                "in 10,000",
                tolerance=0.5,
                base=20,
                group="Connections",
            ),
        ),
        forms=("unconstrained",),
        probe=SustainedFlow,
        traffic=Traffic(
            "connections",
            ("thousands", "faults"),
            (("exchange", 1), ("hangs_up", 1), ("workers", 4)),
            # This many go each way. Past 14,000 to one address, Linux searches long for each port.
            amount=10_000,
        ),
        order=430,
        manner="sustained",
        is_optional=True,
    ).feeling(Topic.PORT_SEARCH, "connect_sustained"),
]
