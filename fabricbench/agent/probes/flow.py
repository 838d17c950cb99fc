"""A probe whose tool can also be a long flow, which runs only during its slices."""

import random
import signal
import statistics
import time
from abc import abstractmethod
from collections.abc import Callable

from fabricbench.agent.probes import cpu_calibration, scheduling
from fabricbench.agent.probes.base import Probe, tasks_of
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Task, holds_within
from fabricbench.model.workloads import CPU_CALIBRATION, Length, Load, Reading

_LONGEST_BACKLOG_SECONDS = 2
_LEAST_BURSTS, _LONGEST_BURST_SECONDS = 4, 0.1  # of a slice
_MOST_STRETCH = 3  # of all slices together


class FlowProbe(Probe):
    """It can also be a long flow: `open`, `warm`, `slice`... and `close`."""

    item: str
    """What the flow's `done` counts, and CPU time is divided by."""
    warm_after: int
    """So many items show that the flow is past its handshake."""
    burst = 0
    """So many items may arrive at once."""

    def __init__(self, route: Route, load: Load) -> None:
        super().__init__(route, load)
        self.pauses = 0
        self._slices: list[dict[str, float]] = []
        self._warming = {"done": 0.0, "seconds": 0.0}
        self._seconds_due = 0.0
        self._calibrations: list[float] = []
        self._scheduling = "all cores"
        self._placed: list[Task] = []

    @abstractmethod
    def launch(self) -> None:
        """Start a long flow, filling `senders` and `receivers`."""

    @abstractmethod
    def progress(self) -> dict[str, float]:
        """Running totals; `done` counts the items that have arrived."""

    @abstractmethod
    def summarize(self, totals: dict[str, float]) -> Reading:
        """The reading for what happened in the slices, which lasted `totals["seconds"]`."""

    def peak(self, length: Length) -> Reading:
        self.open()
        self.warm()
        self.slice(0, length.seconds)
        return self.close()

    def open(self) -> None:
        self.launch()
        self.pause()

    def warm(self) -> None:
        target, start = self.progress()["done"] + self.warm_after, time.monotonic()
        self.run_until(lambda: self.progress()["done"] >= target)
        self.pause()
        self._warming = {"done": self.warm_after, "seconds": time.monotonic() - start}
        # With several streams, one core would hide the contention that they are there to show.
        fabric = self.route.fabric
        if self.load.is_one_quiet_flow and not fabric.topology.needs_all_cores:
            self._placed = [*tasks_of(self.senders), *(each.task for each in fabric.bystanders)]
            self._scheduling = scheduling.share_one_core(self._placed, self.downstream)
            self._placed += self.downstream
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
        self._slices.append({name: after[name] - before[name] for name in after})

    def calibrate(self, seconds: float) -> None:
        """Time the core's own speed, right after a slice of that length."""
        with scheduling.undisturbed():
            self._calibrations += [
                cpu_calibration.microseconds() for _ in range(round(seconds / 0.008))
            ]

    def close(self) -> Reading:
        self._wait_out_stall()
        totals = self._totals()
        reading = self.summarize(totals)
        # First, or a receiver that spins on its closed socket starves the dying sender.
        scheduling.release(self._placed)
        for process in (*self.receivers, *self.senders):
            process.kill()
        if self._calibrations:
            reading.counts[CPU_CALIBRATION] = statistics.harmonic_mean(self._calibrations)
            reading.settings[CPU_CALIBRATION] = cpu_calibration.NAME
        reading.settings["scheduling"] = self._scheduling
        reading.counts |= self.cpu_counts(totals, totals["seconds"], totals["done"])
        return reading

    def pause(self) -> None:
        self.pauses += 1
        for sender in self.senders:
            sender.signal(signal.SIGSTOP)

    def resume(self) -> None:
        for sender in self.senders:
            sender.signal(signal.SIGCONT)

    def cpu_seconds(self) -> dict[str, float]:
        roles = {
            "cpu_sender": tasks_of(self.senders),
            "cpu_receiver": tasks_of(self.receivers),
            "cpu_switch": self.route.fabric.switches,
        }
        return {role: sum(each.cpu_seconds() for each in group) for role, group in roles.items()}

    def cpu_since(self, before: dict[str, float]) -> dict[str, float]:
        return {role: cpu - before[role] for role, cpu in self.cpu_seconds().items()}

    def cpu_counts(self, spent: dict[str, float], seconds: float, items: float) -> dict[str, float]:
        """Cores used by each role, and nanoseconds of CPU for each item."""
        cores = {role: cpu / seconds for role, cpu in spent.items() if role.startswith("cpu_")}
        return cores | {f"cpu_ns_per_{self.item}": sum(cores.values()) * seconds * 1e9 / items}

    def _seconds_a_burst(self) -> float:
        so_far = self._slices or [self._warming]
        seconds, done = (sum(each[name] for each in so_far) for name in ("seconds", "done"))
        return min(_LONGEST_BURST_SECONDS, seconds * self.burst / max(done, self.burst, 1))

    def _totals(self) -> dict[str, float]:
        """Every slice counts: a median would hide stalls, and they are slowdowns too."""
        slices = self._slices
        if self.route.fabric.target.clock == "instructions" and self.load.form == "quiet":
            # Except here, where the flow is so short that one round of a daemon's housekeeping
            # would be a few percent of it. The unconstrained flow still sees stalls.
            ranked = sorted(slices, key=lambda each: each["done"] / each["seconds"])
            slices = ranked[len(ranked) // 2 :]
        return {name: sum(each[name] for each in slices) for name in slices[0]}

    def _snapshot(self) -> dict[str, float]:
        for process in (*self.senders, *self.receivers):
            process.require_alive()
        return self.progress() | {"seconds": time.monotonic()} | self.cpu_seconds()

    def _wait_out_stall(self) -> None:
        """A busy machine can starve a few short slices. Only a long silence is dead traffic."""
        deadline = time.monotonic() + self.route.timeout
        while not any(each["done"] for each in self._slices):
            if time.monotonic() > deadline:
                raise self.route.dead(f"{self.load.workload} stalled")
            self.slice(0, 0.2)
