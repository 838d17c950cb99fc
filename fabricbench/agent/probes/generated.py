"""A flow by our own generator, which runs for as long as it is told and counts for itself."""

import math
import os
import random
import time
from bisect import bisect_left
from itertools import accumulate

from fabricbench.agent.probes import tcp_settings
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic, FabricError
from fabricbench.host.generator import find_generator
from fabricbench.model.workloads import Load, Reading, Traffic, Workload

_ITEMS = {
    "bulk": "byte",
    "datagrams": "packet",
    "requests": "exchange",
    "connections": "connection",
}
_WARM_AFTER = {"byte": 256 * 1024, "packet": 1000, "exchange": 20, "connection": 20}
_WARMING_SECONDS, _LONGEST_WARMING_SECONDS = 0.002, 0.5
_LEAST_SILENCE_SECONDS = 0.005
_DEAD_TRAFFIC = 3  # the generator's exit status
_MOST_WORKERS = 8
_SHARE_OF_TIMEOUT_IF_OPTIONAL = 0.2


class GeneratedFlow(FlowProbe):
    def __init__(self, route: Route, load: Load, workload: Workload, traffic: Traffic) -> None:
        super().__init__(route, load)
        self.item = _ITEMS[traffic.kind]
        self._workload = workload
        self._traffic = traffic
        self._turns = 0
        self._size = 0

    def open(self) -> None:
        route, program, options = self.route, find_generator(), self._options()
        kind, port = self._traffic.kind, str(route.free_port())
        for role, end, address, started in (
            ("serve", route.receiver, route.receiver.address, self.receivers),
            ("send", route.sender, route.destination, self.senders),
        ):
            argv = [str(program), role, kind, address, port, *options]
            started.append(end.place.spawn(argv, commanded=True))
            self._ask(started[0], None)

    def warm(self) -> None:
        self.place()
        timeout = self.route.timeout
        timeout *= _SHARE_OF_TIMEOUT_IF_OPTIONAL if self._workload.is_optional else 1
        if not holds_within(timeout, lambda: self._turn(0, _WARMING_SECONDS)["done"]):
            raise self._dead("does not get through")
        done, deadline = 0.0, time.monotonic() + _LONGEST_WARMING_SECONDS
        while done < _WARM_AFTER[self.item] and time.monotonic() < deadline:
            done += self._turn(0, _WARMING_SECONDS)["done"]
        self._round_trips()  # which forgets them

    def slice(self, settle: float, seconds: float) -> None:
        self.slices.append(self._turn(settle, seconds))

    def summarize(self, totals: dict[str, float]) -> Reading:
        rate, round_trips = totals["done"] / totals["seconds"], self._round_trips()
        figures = {
            "gigabits": lambda: rate * (1 if self.item == "byte" else self._size) * 8 / 1e9,
            "thousands": lambda: rate / 1e3,
            "median": lambda: percentile(round_trips, 0.5) / 1e3,
            "p99": lambda: percentile(round_trips, 0.99) / 1e3,
        }
        named = zip(self._workload.metrics, self._traffic.figures, strict=True)
        reading = Reading({metric.name: figures[figure]() for metric, figure in named})
        if self.item == "packet":
            reading.counts["loss"] = 1 - totals["done"] / max(totals["sent"], totals["done"])
        if self.item == "connection":
            reading.counts |= {f"{each}_connections": totals[each] for each in ("slow", "failed")}
        if self.item == "byte":
            reading.settings |= tcp_settings.flow_settings(self.load.form)
        return reading

    def _options(self) -> list[str]:
        load, traffic = self.load, self._traffic
        options: dict[str, object] = {
            "token": random.getrandbits(62),
            "timeout_ms": round(self.route.timeout * 1000),
            "workers": load.streams,
            **dict(traffic.options),
        }
        if traffic.on_every_core:
            options["workers"] = min(max(2, len(os.sched_getaffinity(0))), _MOST_WORKERS)
        if traffic.kind == "bulk" and load.form == "quiet":
            options |= {
                "window": tcp_settings.QUIET_WINDOW_KIB * 1024,
                "congestion": tcp_settings.QUIET_CONGESTION,
            }
        if traffic.kind == "bulk" and self.route.fabric.target.clock == "instructions":
            options.setdefault("size", tcp_settings.WRITE_WHEN_COUNTING)
        return [f"{name}={value}" for name, value in options.items()]

    def _turn(self, settle: float, seconds: float) -> dict[str, float]:
        self._turns += 1
        before, start = self.cpu_seconds(), time.monotonic()
        command = f"run {self._turns} {settle * 1e6:.0f} {seconds * 1e6:.0f}"
        found = _numbers(self._ask(self.senders[0], command, settle + seconds))
        elapsed, spent = time.monotonic() - start, self.cpu_since(before)
        self.drain()
        self._size = round(found["size"])
        found["sent"] = found["done"] + found["failed"]
        if self.item == "packet":
            silence = max(settle, _LEAST_SILENCE_SECONDS)
            tally = f"tally {self._turns} {found['done']:.0f} {silence * 1e6:.0f}"
            arrived = _numbers(self._ask(self.receivers[0], tally))
            # What a queue took in quickly, it may have given out slowly.
            found["nanoseconds"] = max(found["nanoseconds"], arrived["nanoseconds"])
            # Packets that the fabric made twice are not more work done.
            found["done"] = min(found["done"], arrived["done"])
        found["seconds"] = found["nanoseconds"] / 1e9
        return found | {role: cpu * found["seconds"] / elapsed for role, cpu in spent.items()}

    def _round_trips(self) -> dict[float, float]:
        """Counts by nanoseconds, since it was last asked."""
        if self.item != "exchange":
            return {}
        found = _numbers(self._ask(self.senders[0], "histogram"))
        return {float(nanoseconds): count for nanoseconds, count in found.items()}

    def _ask(self, program: Program, command: str | None, seconds: float = 0) -> str:
        """It gives a silent peer up by itself, after the route's timeout."""
        reply = program.ask(command, seconds + 2 * self.route.timeout)
        if reply is not None:
            return reply
        program.ended_within(1)
        for each in self.receivers:
            each.require_alive()
        if program.status == _DEAD_TRAFFIC:
            raise self._dead(f"fails: {program.output.strip()}")
        program.require_alive()
        raise FabricError(program.report("does not answer"))

    def _dead(self, symptom: str) -> DeadTraffic:
        self.end()  # the build may go on to other flows
        return self.route.dead(f"{self.load.workload} {symptom}")


def percentile(counts: dict[float, float], share: float) -> float:
    values = sorted(counts)
    totals = list(accumulate(counts[each] for each in values))
    return values[bisect_left(totals, math.ceil(share * totals[-1]))]


def _numbers(reply: str) -> dict[str, float]:
    return {name: float(value) for name, value in (each.split("=") for each in reply.split())}
