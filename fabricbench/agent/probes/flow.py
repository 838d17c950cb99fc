"""A probe that can also be a long flow, which runs only during its slices."""

import statistics
import time
from abc import abstractmethod

from fabricbench.agent.probes import cpu_calibration, scheduling
from fabricbench.agent.probes.base import Probe, tasks_of
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Task
from fabricbench.model.workloads import CPU_CALIBRATION, CPU_POLICY, Length, Load, Reading, Timeline


class FlowProbe(Probe):
    """Its life is `open`, `warm`, `slice`... and `close`."""

    item: str
    """What a slice's `done` counts, and CPU time is divided by."""

    def __init__(self, route: Route, load: Load) -> None:
        super().__init__(route, load)
        self.slices: list[dict[str, float]] = []
        """Each has `seconds`, `done` and the CPU seconds of each role."""
        self.builds_at_once = 1
        """How many builds run this flow at the same time."""
        self.timeline: Timeline | None = None
        self._calibrations: list[float] = []
        self._scheduling = "all cores"
        self._placed: list[Task] = []
        self._threads: list[int] = []

    @abstractmethod
    def open(self) -> None:
        """Start the programs, filling `senders` and `receivers`."""

    @abstractmethod
    def warm(self) -> None:
        """Get the flow going, and `place` it."""

    @abstractmethod
    def slice(self, settle: float, seconds: float) -> None:
        """One turn, which leaves no traffic under way."""

    @abstractmethod
    def summarize(self, totals: dict[str, float]) -> Reading:
        """The reading for what happened in the slices, which lasted `totals["seconds"]`."""

    def peak(self, length: Length) -> Reading:
        self.open()
        self.warm()
        self.slice(0, length.seconds)
        return self.close()

    def place(self) -> bool:
        """Put a quiet flow on one core, and say whether that was done."""
        # With several streams, one core would hide the contention that they are there to show.
        fabric = self.route.fabric
        if not self.load.is_one_quiet_flow or fabric.topology.needs_all_cores:
            return False
        self._placed = [*tasks_of(self.senders), *(each.task for each in fabric.bystanders)]
        self._scheduling = scheduling.share_one_core(self._placed, self.downstream)
        self._placed += self.downstream
        return True

    def move_to(self, core: int) -> None:
        """For a slice beside another flow's. Nothing may then come between its steps."""
        self._threads = self._threads or scheduling.take_the_lead(
            tasks_of(self.senders), self.downstream
        )
        scheduling.move(self._threads, core)

    def end(self) -> None:
        # First, or a receiver that spins on its closed socket starves the dying sender.
        scheduling.release(self._placed)
        for process in (*self.receivers, *self.senders):
            process.kill()

    def calibrate(self, seconds: float) -> None:
        """Time the core's own speed, right after a slice of that length."""
        with scheduling.undisturbed():
            self._calibrations += [
                cpu_calibration.microseconds() for _ in range(max(1, round(seconds / 0.008)))
            ]

    def keep_if_worst(self, timeline: Timeline | None) -> None:
        both = filter(None, (self.timeline, timeline))
        self.timeline = max(both, key=lambda each: each.longest, default=None)

    def close(self) -> Reading:
        reading = self.read()
        self.end()
        return reading

    def read(self) -> Reading:
        """Of the slices since the last reading."""
        self._wait_out_stall()
        totals = self._totals()
        reading = self.summarize(totals)
        reading.carried = {"seconds": totals["seconds"], self.item: totals["done"]}
        if self._calibrations:
            reading.counts[CPU_CALIBRATION] = statistics.harmonic_mean(self._calibrations)
            reading.settings[CPU_CALIBRATION] = cpu_calibration.NAME
            if policy := cpu_calibration.policy():
                reading.settings[CPU_POLICY] = policy
        reading.settings["scheduling"] = self._scheduling
        reading.counts |= self.cpu_counts(totals, totals["seconds"], totals["done"])
        reading.timeline = self.timeline
        self.slices, self._calibrations, self.timeline = [], [], None
        return reading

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

    def counted_slices(self) -> list[dict[str, float]]:
        """Every slow slice counts: a median would hide stalls, and they are slowdowns too."""
        slices = self.slices
        if self.route.fabric.target.clock == "instructions" and self.load.form == "quiet":
            # Except here, where the flow is so short that one round of a daemon's housekeeping
            # would be a few percent of it. The unconstrained flow still sees stalls.
            ranked = sorted(slices, key=lambda each: each["done"] / each["seconds"])
            slices = ranked[len(ranked) // 2 :]
        return slices

    def _totals(self) -> dict[str, float]:
        slices = self.counted_slices()
        return {name: sum(each[name] for each in slices) for name in slices[0]}

    def _wait_out_stall(self) -> None:
        """A busy machine can starve a few short slices. Only a long silence is dead traffic."""
        deadline = time.monotonic() + self.route.timeout
        while not any(each["done"] for each in self.slices):
            if time.monotonic() > deadline:
                raise self.route.dead(f"{self.load.workload} stalled")
            self.slice(0, 0.2)
