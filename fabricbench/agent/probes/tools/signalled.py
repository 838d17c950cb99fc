"""A flow by a tool that cannot be told to pause, and so is stopped and continued by signal."""

import random
import signal
import time
from abc import abstractmethod
from collections.abc import Callable

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import holds_within
from fabricbench.model.workloads import Load

_LONGEST_BACKLOG_SECONDS = 2
_LEAST_BURSTS, _LONGEST_BURST_SECONDS = 4, 0.1  # of a slice
_MOST_STRETCH = 3  # of all slices together


class SignalledFlow(FlowProbe):
    warm_after: int
    """So many items show that the flow is past its handshake."""
    burst = 0
    """So many items may arrive at once."""

    def __init__(self, route: Route, load: Load) -> None:
        super().__init__(route, load)
        self.pauses = 0
        self._warming = {"done": 0.0, "seconds": 0.0}
        self._seconds_due = 0.0

    @abstractmethod
    def launch(self) -> None:
        """Start a long flow, filling `senders` and `receivers`."""

    @abstractmethod
    def progress(self) -> dict[str, float]:
        """Running totals; `done` counts the items that have arrived."""

    def open(self) -> None:
        self.launch()
        self.pause()

    def warm(self) -> None:
        target, start = self.progress()["done"] + self.warm_after, time.monotonic()
        self.run_until(lambda: self.progress()["done"] >= target)
        self.pause()
        self._warming = {"done": self.warm_after, "seconds": time.monotonic() - start}
        if self.place():
            self.drain(_LONGEST_BACKLOG_SECONDS)  # on all cores, the sender outran the switch
        else:
            self.drain()

    def run_until(self, is_under_way: Callable[[], bool]) -> None:
        self.resume()
        if not holds_within(self.route.timeout, is_under_way, *self.senders, *self.receivers):
            raise self.route.dead(f"{self.load.workload} does not get through")

    def slice(self, settle: float, seconds: float) -> None:
        """A slow flow's turn is longer, and starts at a random point between two bursts.

        It would otherwise hold the same one or two bursts over a wide range of speeds. A very
        slow flow then sits out some turns.
        """
        self._seconds_due += _MOST_STRETCH * seconds
        if self._seconds_due <= 0:
            return
        period = self._seconds_a_burst()
        settle = max(settle, period) + random.uniform(0, period)
        seconds = max(seconds, _LEAST_BURSTS * period)
        self._seconds_due -= seconds
        with scheduling.undisturbed():
            self.resume()
            time.sleep(settle)
            before = self._snapshot()
            time.sleep(seconds)
            after = self._snapshot()
            self.pause()
            self.drain()
        self.slices.append({name: after[name] - before[name] for name in after})

    def pause(self) -> None:
        self.pauses += 1
        for sender in self.senders:
            sender.signal(signal.SIGSTOP)

    def resume(self) -> None:
        for sender in self.senders:
            sender.signal(signal.SIGCONT)

    def _seconds_a_burst(self) -> float:
        so_far = self.slices or [self._warming]
        seconds, done = (sum(each[name] for each in so_far) for name in ("seconds", "done"))
        return min(_LONGEST_BURST_SECONDS, seconds * self.burst / max(done, self.burst, 1))

    def _snapshot(self) -> dict[str, float]:
        for process in (*self.senders, *self.receivers):
            process.require_alive()
        return self.progress() | {"seconds": time.monotonic()} | self.cpu_seconds()
