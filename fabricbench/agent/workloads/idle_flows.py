"""Flows that are silent for a long time, which show a tracker, NAT or switch that forgets them."""

import time

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.generated import CountedFlow
from fabricbench.model.declaring import application_workload, wait
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import FORGOTTEN, SILENT_SECONDS, Group, Reading, Traffic, Workload


class IdleFlow(CountedFlow):
    """The flow is opened before other workloads run. In its turn, the receiver speaks first."""

    follows_core_speed = False

    def open(self) -> None:
        super().open()
        self._silent_since = time.monotonic()

    def prepare(self) -> None:
        """Send nothing, since that would break the silence."""

    def run(self, turn: Turn) -> None:
        # The turn's length is the least silence. Other workloads have usually outlasted it.
        time.sleep(max(0, self._silent_since + turn.seconds - time.monotonic()))
        silent_seconds = time.monotonic() - self._silent_since
        self.ask(self.receivers[0], "speak")
        super().run(turn)
        self.slices[-1][SILENT_SECONDS] = silent_seconds

    def read(self) -> Reading:
        """Give a forgotten flow a long wait. It is not dead: a healthy tracker forgets too."""
        last = self.slices[-1]
        reading = self.summarize(last)
        reading.counts[SILENT_SECONDS] = last[SILENT_SECONDS]
        reading.counts[FORGOTTEN] = last["failed"]
        return reading


def _idle(name: str, description: str, group: Group, order: int, **options: int) -> Workload:
    # A flow that was forgotten counts as a wait of 2.5 s, which is far past this tolerance.
    metric = wait(name, description, tolerance=0.5, base=100, group=group)
    traffic = Traffic("idle", ("wait",), tuple(options.items()), per_turn=1)
    return application_workload((metric,), traffic, IdleFlow, order, manner="idle")


WORKLOADS = [
    _idle(
        "idle_tcp", "the wait for data on an idle TCP connection", "Connections", order=440
    ).feeling(Topic.CONNTRACK),
    _idle(
        "idle_udp", "the wait for data on an idle UDP flow", "Connections", order=450, udp=1
    ).feeling(Topic.CONNTRACK),
    _idle(
        "idle_multicast",
        "the wait for multicast at an idle member",
        "Delivery",
        order=460,
        udp=1,
        multicast=1,
    ).feeling(Topic.MULTICAST),
]
