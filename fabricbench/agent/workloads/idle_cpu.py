"""What a fabric burns without any traffic. That slows both sides alike, so no rate shows it."""

import time
from dataclasses import replace

from fabricbench.agent.probes.base import Probe, Turn
from fabricbench.agent.usage import read_usage
from fabricbench.model.declaring import cost
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import MEGABYTES_OF, Reading, Workload

_HEADER_LINES_OF_NET_DEV = 2
_COLUMN_OF_PACKETS_SENT = 9


class IdleProbe(Probe):
    """The probe sleeps through its turn, and reads what the sandbox has used meanwhile."""

    follows_core_speed = False

    def place(self) -> bool:
        """Leave the daemons on the cores that they have."""
        return False

    def drain(self, seconds: float = 0) -> None:
        """Do not wait, since nothing was sent."""

    def run(self, turn: Turn) -> None:
        time.sleep(turn.settle_seconds)
        packets_before, before = self._packets_sent(), read_usage()
        time.sleep(turn.seconds)
        after = read_usage()
        packets = max(0, self._packets_sent() - packets_before)
        self._reading = Reading(
            {
                "idle_cpu": 100 * after.cores_since(before),
                "idle_memory": after.megabytes,
                "idle_packets": packets / (after.seconds - before.seconds),
            }
        )
        for program, megabytes in after.megabytes_by_program.items():
            if megabytes >= 1:
                self._reading.counts[MEGABYTES_OF + program] = megabytes

    def read(self) -> Reading:
        return self._reading

    def _packets_sent(self) -> int:
        """Count what all interfaces have sent. That shows a loop, which no process pays for."""
        packets = 0
        for namespace in self.route.fabric.namespaces_in_use:
            for line in namespace.proc_net("dev").splitlines()[_HEADER_LINES_OF_NET_DEV:]:
                interface, _, counters = line.partition(":")
                if interface.strip() != "lo":
                    packets += int(counters.split()[_COLUMN_OF_PACKETS_SENT])
        return packets


# The heaps of a daemon's threads differ from one start to the next.
_MEMORY = cost(
    "idle_memory", "the daemons' memory", "MB", tolerance=0.2, base=20, group="Resources"
)

WORKLOADS = [
    Workload(
        "idle_cpu",
        (
            # This base and tolerance allow about 6% of a core more.
            cost(
                "idle_cpu",
                "the daemons' CPU use without traffic",
                "% of a core",
                tolerance=0.1,
                base=50,
                group="Resources",
            ),
            replace(_MEMORY, is_sum_of_programs=True),
            # With this base, a loop or a storm fails, and a keep-alive does not.
            cost(
                "idle_packets",
                "the packets that the fabric sends by itself",
                "packets/s",
                tolerance=0.2,
                base=1000,
                group="Resources",
            ),
        ),
        forms=("quiet",),
        probe=IdleProbe,
        order=210,
        manner="at_once",
        has_directions=False,
    )
    .feeling(Topic.OTHER_PROGRAMS)
    .feeling(Topic.BUSY_LINKS, "idle_packets")
]
