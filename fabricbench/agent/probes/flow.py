"""A long flow between two programs, which sends only during its turns and counts each of them."""

import time
from abc import ABC, abstractmethod

from fabricbench.agent.probes.base import Probe, tasks_of
from fabricbench.model.workloads import Reading, Timeline

_SECONDS_OF_AN_EXTRA_TURN = 0.2

Counts = dict[str, float]


class FlowProbe(Probe, ABC):
    """A probe whose `open` starts a sender and a receiver, and whose `run` adds to `slices`.

    Each slice has its `seconds`, the items `done`, and the CPU seconds of each role. `prepare` gets
    the flow going, and calls `place` at the point that suits its program.
    """

    timeline: Timeline | None = None
    """The outages of the worst turn so far, if the flow keeps track of them."""

    @abstractmethod
    def summarize(self, totals: Counts) -> Reading:
        """Work out the metrics from the sums of the slices' counts."""

    def warm(self) -> None:
        self.prepare()
        self._is_prepared = True

    def take_turn(self, seconds: float, settle_seconds: float = 0) -> None:
        """Call `run`. The agent only gives commands, so it stays off the flow's core."""
        self.run(self._next_turn(seconds, settle_seconds))

    def read(self) -> Reading:
        """Return the figures of the slices since the last reading, and forget those slices."""
        self._wait_out_stall()
        totals = self.totals()
        reading = self.summarize(totals)
        reading.carried = {"seconds": totals["seconds"], self.item: totals["done"]}
        reading.counts |= self.cpu_counts(totals, totals["seconds"], totals["done"])
        reading.timeline = self.timeline
        self.slices = []
        self.timeline = None
        return reading

    def totals(self) -> Counts:
        """Return the sum of each count over the slices that count."""
        slices = self.counted_slices()
        return {name: sum(counts[name] for counts in slices) for name in slices[0]}

    def counted_slices(self) -> list[Counts]:
        """Return the slices that make up the reading.

        Usually those are all: a median would hide stalls, and stalls are slowdowns too.
        """
        if self.route.environment.counts_slower_slices or self.load.form != "quiet":
            return self.slices
        slowest_first = sorted(self.slices, key=rate_of)
        return slowest_first[len(slowest_first) // 2 :]

    def cpu_seconds(self) -> Counts:
        """Return the running total of CPU time for each role: sender, receiver and switch."""
        tasks_by_role = {
            "cpu_sender": tasks_of(self.senders),
            "cpu_receiver": tasks_of(self.receivers),
            "cpu_switch": self.route.fabric.switches,
        }
        return {
            role: sum(task.cpu_seconds() for task in tasks) for role, tasks in tasks_by_role.items()
        }

    def cpu_since(self, before: Counts) -> Counts:
        """Return the CPU seconds of each role since an earlier result of `cpu_seconds`."""
        return {role: total - before[role] for role, total in self.cpu_seconds().items()}

    def cpu_counts(self, spent: Counts, seconds: float, items: float) -> Counts:
        """Return the cores that each role used, and the nanoseconds of CPU time for each item."""
        cores = {role: cpu / seconds for role, cpu in spent.items() if role.startswith("cpu_")}
        nanoseconds_an_item = sum(cores.values()) * seconds * 1e9 / items
        return cores | {f"cpu_ns_per_{self.item}": nanoseconds_an_item}

    def _wait_out_stall(self) -> None:
        """Take extra turns until something has arrived.

        A busy machine can starve a few short turns. Only a long silence is dead traffic.
        """
        deadline = time.monotonic() + self.route.timeout
        while not any(counts["done"] for counts in self.slices):
            if time.monotonic() > deadline:
                raise self.route.dead(f"{self.load.workload} stalled")
            self.take_turn(_SECONDS_OF_AN_EXTRA_TURN)


def rate_of(counts: Counts) -> float:
    """Return the items a second of one slice, or of the sum of several."""
    return counts["done"] / counts["seconds"]


def worse_timeline(earlier: Timeline | None, later: Timeline) -> Timeline:
    """Return the timeline that has the longer outage."""
    if earlier and earlier.longest >= later.longest:
        return earlier
    return later
