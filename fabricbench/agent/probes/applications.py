"""The generator's flows that count a set number of items, or that wait before they send."""

import time

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.base import tasks_of
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.generated import GeneratedFlow, numbers
from fabricbench.model.workloads import (
    CONNECTIONS_HELD,
    FORGOTTEN,
    LONGEST_FILL_SECONDS,
    SILENT_SECONDS,
    Reading,
)

_LONGEST_TURN_SECONDS, _ROUND_TRIPS_OF_A_TURN = 1, 100
_FAULTS = ("lost", "duplicated", "reordered", "corrupted")


class CountedFlow(GeneratedFlow):
    def slice(self, settle: float, seconds: float) -> None:
        on_long_path = _ROUND_TRIPS_OF_A_TURN * self.route.fabric.round_trip_seconds
        longest = max(_LONGEST_TURN_SECONDS, min(on_long_path, self.route.timeout))
        self.slices.append(self._turn(0, longest, self.traffic.per_turn))

    def counted_slices(self) -> list[dict[str, float]]:
        """The slowest may be the one with the fault."""
        return self.slices


class NumberedFlow(CountedFlow):
    def place(self) -> bool:
        if is_placed := FlowProbe.place(self):
            scheduling.send_first(tasks_of(self.senders), self.downstream)
        return is_placed

    def slice(self, settle: float, seconds: float) -> None:
        """A quick fabric gets more, or they would all fit into a policer's burst."""
        deadline = time.monotonic() + seconds
        super().slice(settle, seconds)
        if (left := deadline - time.monotonic()) > 0:
            self.slices.append(self._turn(0, left))

    def summarize(self, totals: dict[str, float]) -> Reading:
        reading = super().summarize(totals)
        reading.counts |= {f"{name}_datagrams": n for name, n in _faults(totals).items()}
        return reading

    def statistics(self, totals: dict[str, float]) -> dict[str, float]:
        counts = _faults(totals) | {name: totals[name] for name in ("remarked", "translated")}
        counts["misdelivered"] = sum(counts[each] for each in _FAULTS)
        shares = {name: 1e4 * count / totals["sent"] for name, count in counts.items()}
        return super().statistics(totals) | shares

    def _delivered(self, sent: dict[str, float], settle: float) -> dict[str, float]:
        return {"done": sent["arrived"], "nanoseconds": sent["nanoseconds"] + sent["straggled"]}


def _faults(totals: dict[str, float]) -> dict[str, float]:
    lost = max(0, totals["sent"] - totals["done"] - totals["corrupted"])
    return {name: lost if name == "lost" else totals[name] for name in _FAULTS}


class FirstPacket(CountedFlow):
    def slice(self, settle: float, seconds: float) -> None:
        self.route.make_cold()
        super().slice(settle, seconds)


class OccasionalPacket(CountedFlow):
    def slice(self, settle: float, seconds: float) -> None:
        time.sleep(self.traffic.pause)
        before = self.route.cache_misses()
        super().slice(settle, seconds)
        self.slices[-1]["misses"] = max(0, self.route.cache_misses() - before)

    def statistics(self, totals: dict[str, float]) -> dict[str, float]:
        return super().statistics(totals) | {"misses": totals["misses"] / totals["sent"]}


class HeldConnections(CountedFlow):
    """Its first turn opens them all. Each later one has an exchange on every connection."""

    def warm(self) -> None:
        """Nothing gets priority: with it, docker-proxy's threads can spin on one core for ever."""

    def slice(self, settle: float, seconds: float) -> None:
        self.slices.append(self._turn(0, LONGEST_FILL_SECONDS, quota=1))
        if not self.slices[-1]["open"]:
            raise self._dead("does not get through")

    def close(self) -> Reading:
        self._ask(self.senders[0], "leave", LONGEST_FILL_SECONDS)
        return super().close()

    def summarize(self, totals: dict[str, float]) -> Reading:
        reading = super().summarize(totals)
        reading.counts[CONNECTIONS_HELD] = self.slices[-1]["open"]
        return reading

    def statistics(self, totals: dict[str, float]) -> dict[str, float]:
        last = self.slices[-1]
        return super().statistics(totals) | {"lost": 1e4 * (1 - last["open"] / last["tried"])}

    def _senders_own(self) -> list[str]:
        """The sender keeps within its own RLIMIT_NOFILE."""
        room = numbers(self._ask(self.receivers[0], "room"))["sockets"]
        return [f"flows={min(room, self.traffic.flows, self.route.fabric.most_connections):.0f}"]


class IdleFlow(CountedFlow):
    """It is opened before other flows run. Its turn waits out what is left of its least silence."""

    def open(self) -> None:
        super().open()
        self._silent_since = time.monotonic()

    def warm(self) -> None:
        """That would break the silence."""

    def slice(self, settle: float, seconds: float) -> None:
        time.sleep(max(0, self._silent_since + seconds - time.monotonic()))
        silent = time.monotonic() - self._silent_since
        self._ask(self.receivers[0], "speak")
        super().slice(settle, seconds)
        self.slices[-1][SILENT_SECONDS] = silent

    def read(self) -> Reading:
        """One that is forgotten is not dead traffic: a healthy tracker forgets in the end."""
        reading = self.summarize(self.slices[-1])
        reading.counts |= {SILENT_SECONDS: self.slices[-1][SILENT_SECONDS]}
        reading.counts |= {FORGOTTEN: self.slices[-1]["failed"]}
        return reading
