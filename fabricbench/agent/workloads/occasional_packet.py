"""One ping after a silence, which shows caches that expire too soon."""

import time

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts
from fabricbench.agent.probes.generated import CountedFlow
from fabricbench.model.declaring import application_workload, cost, wait
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Traffic


class OccasionalPacket(CountedFlow):
    """Each turn waits out the traffic's `pause`, sends a ping, and counts the upcalls for it."""

    def run(self, turn: Turn) -> None:
        time.sleep(self.traffic.pause)
        misses_before = self.route.cache_misses()
        super().run(turn)
        self.slices[-1]["misses"] = max(0, self.route.cache_misses() - misses_before)

    def statistics(self, totals: Counts) -> dict[str, float]:
        return super().statistics(totals) | {"misses": totals["misses"] / totals["sent"]}


WORKLOADS = [
    application_workload(
        (
            # One hiccup of the machine sets this wait, whereas a lost ping costs a second.
            wait(
                "occasional_packet",
                "the wait for a ping after 2 s of silence",
                tolerance=0.5,
                base=2,
            ),
            # A cached flow that has expired costs one upcall in each direction.
            cost(
                "occasional_upcalls",
                "the upcalls for a ping after 2 s of silence",
                "upcalls",
                tolerance=0.4,
                base=1,
                group="Latency",
            ),
        ),
        Traffic("pings", ("wait", "misses"), per_turn=1, pause=2.1),
        OccasionalPacket,
        order=400,
        manner="at_once",
        turns=1,
        has_directions=False,
    ).feeling(Topic.EXPIRY)
]
