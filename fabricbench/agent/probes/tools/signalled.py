"""A flow by a tool that cannot be told to pause, and so is stopped and continued by signal."""

import random
import signal
import time
from abc import abstractmethod
from collections.abc import Callable

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts, FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import holds_within
from fabricbench.model.workloads import Load, Workload

_LONGEST_BACKLOG_SECONDS = 2
_LEAST_BURSTS_IN_A_TURN = 4
_LONGEST_BURST_SECONDS = 0.1
_MOST_STRETCH = 3  # all turns together may last this many times as long as was asked


class SignalledFlow(FlowProbe):
    """The tool runs from start to end, but its senders are stopped between the turns."""

    warm_after: int
    """This many items show that the flow is past its handshake."""
    burst = 0
    """This many items may arrive at once."""

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        super().__init__(route, load, workload)
        self.pauses = 0
        self._warming: Counts = {"done": 0, "seconds": 0}
        self._seconds_left = 0.0

    @abstractmethod
    def launch(self) -> None:
        """Start a long flow, and fill `senders` and `receivers`."""

    @abstractmethod
    def progress(self) -> Counts:
        """Return the flow's running totals, where `done` counts the items that have arrived."""

    def open(self) -> None:
        self.launch()
        self.pause()

    def prepare(self) -> None:
        goal = self.progress()["done"] + self.warm_after
        start = time.monotonic()
        self.run_until(lambda: self.progress()["done"] >= goal)
        self.pause()
        self._warming = {"done": self.warm_after, "seconds": time.monotonic() - start}
        if self.place():
            # While it had all cores, the sender outran the switch.
            self.drain(_LONGEST_BACKLOG_SECONDS)
        else:
            self.drain()

    def run(self, turn: Turn) -> None:
        """Let the flow run, and count what arrives.

        A slow flow's turn is longer, and starts at a random point between two bursts. It would
        otherwise hold the same one or two bursts over a wide range of speeds. To make up for the
        longer turns, a very slow flow sits some out.
        """
        self._seconds_left += _MOST_STRETCH * turn.seconds
        if self._seconds_left <= 0:
            return
        period = self._seconds_between_bursts()
        settle_seconds = max(turn.settle_seconds, period) + random.uniform(0, period)
        seconds = max(turn.seconds, _LEAST_BURSTS_IN_A_TURN * period)
        self._seconds_left -= seconds
        with scheduling.undisturbed():
            self.resume()
            time.sleep(settle_seconds)
            before = self._snapshot()
            time.sleep(seconds)
            after = self._snapshot()
            self.pause()
            self.drain()
        self.slices.append({name: after[name] - before[name] for name in after})

    def run_until(self, is_under_way: Callable[[], bool]) -> None:
        """Let the flow run until that condition holds. If it never does, the traffic is dead."""
        self.resume()
        if not holds_within(self.route.timeout, is_under_way, *self.senders, *self.receivers):
            raise self.route.dead(f"{self.load.workload} does not get through")

    def pause(self) -> None:
        self.pauses += 1
        for sender in self.senders:
            sender.signal(signal.SIGSTOP)

    def resume(self) -> None:
        for sender in self.senders:
            sender.signal(signal.SIGCONT)

    def _seconds_between_bursts(self) -> float:
        """Estimate the time from one burst to the next, from the flow's rate so far."""
        slices = self.slices or [self._warming]
        seconds = sum(counts["seconds"] for counts in slices)
        done = sum(counts["done"] for counts in slices)
        return min(_LONGEST_BURST_SECONDS, seconds * self.burst / max(done, self.burst, 1))

    def _snapshot(self) -> Counts:
        """Return the running totals of items, time and CPU time."""
        for program in (*self.senders, *self.receivers):
            program.require_alive()
        return self.progress() | {"seconds": time.monotonic()} | self.cpu_seconds()
