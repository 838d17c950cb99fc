"""A flow by our own generator, which runs for as long as it is told and counts for itself."""

import math
import os
import secrets
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from statistics import geometric_mean, median_high

from fabricbench.agent.probes import scheduling, tcp_settings
from fabricbench.agent.probes.base import tasks_of
from fabricbench.agent.probes.flow import FlowProbe
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.generator import find_generator
from fabricbench.model.workloads import SENDER_BOUND, Load, Reading, Traffic, Workload

_ITEMS = {
    "bulk": "byte",
    "datagrams": "packet",
    "requests": "exchange",
    "connections": "connection",
    "pings": "ping",
    "numbered": "datagram",
    "held": "exchange",
    "idle": "exchange",
}
_WARM_AFTER = {
    "byte": 256 * 1024,
    "packet": 30,
    "datagram": 30,
    "exchange": 10,
    "connection": 10,
    "ping": 2,
}
_OF_ROUND_TRIPS = {"median", "p99", "wait", "late"}
_MILLISECONDS_IF_FAILED = 2500  # for which the generator waits
_WARMING_SECONDS, _LONGEST_WARMING_SECONDS = 0.002, 0.05
_LONGEST_SLOW_START_SECONDS, _MOST_WRITES_TO_WARM = 0.5, 200
_ROUND_TRIPS_TO_GROW_A_WINDOW = 15
_FLOWS_AT_ONCE = 64  # so many first packets fit into any socket on the way
_FASTEST_IN_ORDER = 3  # times the median slice
_LEAST_SILENCE_SECONDS = 0.005
_DEAD_TRAFFIC, PORT_IN_USE = 3, 4  # the generator's exit statuses
_MOST_PORTS_TRIED = 16
_SHARE_OF_TIME_IF_HELD = 0.05
_MOST_WORKERS = 8
_CONNECTIONS_OF_A_FLOW = 2000
# In each turn. On a slow fabric, the 99th percentile would otherwise be its one or two slowest.
_EXCHANGES_FOR_A_TAIL, _MOST_TURNS_FOR_A_TAIL = 100, 5


class GeneratedFlow(FlowProbe):
    def __init__(self, route: Route, load: Load, workload: Workload, traffic: Traffic) -> None:
        super().__init__(route, load)
        self.item = _ITEMS[traffic.kind]
        self._workload = workload
        self.traffic = traffic
        self._turns = 0
        self._size = 0
        self._warming: dict[str, float] = {}
        self._late_nanoseconds = 5e6  # beyond the quickest ping

    def open(self) -> None:
        route, program, options = self.route, str(find_generator()), self._options()
        kind, is_ipv6 = self.traffic.kind, self.load.ip == 6
        own = route.receiver.address6 if is_ipv6 else route.receiver.address
        for _ in range(_MOST_PORTS_TRIED):
            port = str(route.free_port())
            argv = [program, "serve", kind, own, port, *options, *self._receivers_own()]
            self.receivers = [server := route.receiver.place.spawn(argv, commanded=True)]
            if server.ask(None, 2 * route.timeout) is not None:
                break
            if not (server.ended_within(1) and server.status == PORT_IN_USE):
                raise self._silence_of(server)
        else:
            raise route.out_of_ports()
        dialled = route.destination6 if is_ipv6 else route.destination
        argv = [program, "send", kind, dialled, port, *options, *self._senders_own()]
        self.senders = [route.sender.place.spawn(argv, commanded=True)]
        self._ask(self.senders[0], None)

    def warm(self) -> None:
        self._send_on_each_flow()
        self.place()
        if not holds_within(self.route.patience, lambda: self._turn(0, _WARMING_SECONDS)["done"]):
            raise self._dead("does not get through")
        longest = _LONGEST_SLOW_START_SECONDS if self.item == "byte" else _LONGEST_WARMING_SECONDS
        quota = min(_WARM_AFTER[self.item], _MOST_WRITES_TO_WARM * self._size or math.inf)
        self._warming = self._turn(0, longest, round(quota))
        if self.item == "byte" and (round_trip := self.route.fabric.round_trip_seconds):
            self._turn(0, _ROUND_TRIPS_TO_GROW_A_WINDOW * round_trip)
        self._round_trips()  # which forgets them

    def place(self) -> bool:
        """The instruction clock has one core. When the fair scheduler happens to switch between
        the ends, or to some housekeeping, would move an unconstrained flow by a third. A
        daemon's housekeeping would also be the whole tail of so few exchanges."""
        fabric = self.route.fabric
        is_counted = fabric.target.regime == "instructions" and not fabric.topology.needs_all_cores
        has_tail = self.item == "exchange" and not fabric.bystanders  # which must be felt
        if self._is_bound_by_one_switch():
            ends = tasks_of([*self.senders, *self.receivers])
            self._placed = [*ends, *fabric.switches]
            scheduling.keep_apart(ends, fabric.switches)
            return False
        if not is_counted or (self.load.form == "quiet" and not has_tail):
            is_placed = super().place()
            if is_placed and is_counted and self.item != "ping":  # a heartbeat is there to feel it
                scheduling.put_off_housekeeping(fabric.switches, fabric.slow_paths)
            return is_placed
        senders, receivers = tasks_of(self.senders), tasks_of(self.receivers)
        self._placed = [*senders, *receivers, *fabric.slow_paths]
        self._scheduling = scheduling.keep_core(senders, receivers, fabric.slow_paths)
        return True

    def slice(self, settle: float, seconds: float) -> None:
        self.slices.append(turn := self._turn(settle, seconds))
        fabric, lacking = self.route.fabric, round(_EXCHANGES_FOR_A_TAIL - turn["done"])
        is_built_here = not (fabric.target.existing or fabric.target.emulated)
        is_short = is_built_here and not fabric.round_trip_seconds and lacking > 0
        if is_short and "p99" in self.traffic.statistics:
            self.slices.append(self._turn(0, _MOST_TURNS_FOR_A_TAIL * seconds, lacking))

    def summarize(self, totals: dict[str, float]) -> Reading:
        statistics = self.statistics(totals)
        named = zip(self._workload.metrics, self.traffic.statistics, strict=True)
        reading = Reading({metric.name: statistics[each] for metric, each in named})
        if self.item in ("packet", "datagram", "ping"):
            reading.counts["loss"] = 1 - totals["done"] / max(totals["sent"], totals["done"])
        if self.item == "connection":
            reading.counts |= {f"{each}_connections": totals[each] for each in ("slow", "failed")}
        if self.route.fabric.target.existing and self.item not in ("exchange", "ping"):
            is_held = totals["held"] > _SHARE_OF_TIME_IF_HELD * totals["nanoseconds"]
            reading.counts[SENDER_BOUND] = float(is_held)
        if self.item == "byte":
            reading.settings |= tcp_settings.flow_settings(self.route, self.load)
        return reading

    def statistics(self, totals: dict[str, float]) -> dict[str, float]:
        rate, sent, failed = totals["done"] / totals["seconds"], totals["sent"], totals["failed"]
        round_trips = self._round_trips()
        waited = sum(nanoseconds * count for nanoseconds, count in round_trips.items()) / 1e6
        found = {
            "gigabits": rate * (1 if self.item == "byte" else self._size) * 8 / 1e9,
            "thousands": rate / 1e3,
            "wait": (waited + failed * _MILLISECONDS_IF_FAILED) / sent,
            "failed": 1e4 * failed / sent,
            "faults": 1e4 * (totals["slow"] + failed) / sent,
        }
        if round_trips:
            found["median"] = percentile(round_trips, 0.5) / 1e3
            found["p99"] = tail(round_trips) / 1e3
            found["late"] = 1e3 * (self._late(round_trips) + failed) / sent
        return found

    def counted_slices(self) -> list[dict[str, float]]:
        """Once a slow switch has starved the sender for a second, the kernel lets it run first
        for a while. It then sends a burst, which the switch forwards at a fraction of the cost."""
        slices = super().counted_slices()
        if self.item != "packet" or self._scheduling != scheduling.IN_ORDER:
            return slices
        usual = median_high(each["done"] / each["seconds"] for each in slices)
        most = _FASTEST_IN_ORDER * usual or math.inf
        return [each for each in slices if each["done"] / each["seconds"] <= most]

    def _is_bound_by_one_switch(self) -> bool:
        """One unconstrained stream, which one thread in userspace forwards."""
        load, fabric = self.load, self.route.fabric
        is_one = load.streams == 1 and self.item == "byte" and not self.traffic.on_every_core
        has_one = fabric.target.datapath == "userspace" and len(fabric.switches) == 1
        is_free = load.form == "unconstrained" and not fabric.topology.needs_all_cores
        return is_one and has_one and is_free

    def _send_on_each_flow(self) -> None:
        """Before the flow is placed, so that a slow switch can take the packets in batches."""
        for _ in range(self.traffic.flows // _FLOWS_AT_ONCE):
            self._turn(0, self.route.timeout, quota=_FLOWS_AT_ONCE)

    def _late(self, round_trips: dict[float, float]) -> float:
        too_long = min(round_trips) + self._late_nanoseconds
        return sum(count for nanoseconds, count in round_trips.items() if nanoseconds > too_long)

    def _options(self) -> list[str]:
        load, traffic = self.load, self.traffic
        options: dict[str, object] = {
            "token": secrets.randbits(62),
            "timeout_ms": round(self.route.timeout * 1000),
            "connect_ms": round(self.route.patience * 1000),
            "workers": load.streams,
            **dict(traffic.options),
            **self.route.flow_options(load),
        }
        if traffic.flows > 1:
            # Any two turns visit every flow. On that clock the slowest do not count, so each does.
            is_counted = self.route.fabric.target.clock == "instructions"
            options["least"] = traffic.flows if is_counted else traffic.flows // 2
        if self.route.permit and traffic.kind == "connections" and "same_ports" not in options:
            # To so few ports, Linux would now and then repeat a connection that a tracker still
            # knows. That is the matter of `tcp_reconnect`, and must not hit others by chance.
            ports = self.route.source_ports(traffic.amount + _CONNECTIONS_OF_A_FLOW)
            options |= {"first_port": ports[0], "last_port": ports[-1]}
        if traffic.on_every_core:
            options["workers"] = min(max(2, len(os.sched_getaffinity(0))), _MOST_WORKERS)
        if traffic.kind == "bulk" and load.form == "quiet":
            options |= {
                "window": tcp_settings.QUIET_WINDOW_KIB * 1024,
                "congestion": tcp_settings.QUIET_CONGESTION,
            }
            if self.route.fabric.target.clock == "instructions":
                options.setdefault("size", tcp_settings.WRITE_WHEN_COUNTING)
                # With Nagle, some flows send the tail of each write apart, a third slower.
                options["no_delay"] = 1
            elif tcp_settings.writes_single_packets(self.route, load):
                options |= {"size": tcp_settings.one_packet(self.route), "no_delay": 1}
        return [f"{name}={value}" for name, value in options.items()]

    def _senders_own(self) -> list[str]:
        return []

    def _receivers_own(self) -> list[str]:
        """Linux keeps a packet within half of the receiver's window."""
        is_single = self.item == "byte" and tcp_settings.writes_single_packets(
            self.route, self.load
        )
        return [f"window={2 * tcp_settings.QUIET_WINDOW_KIB * 1024}"] * is_single

    @contextmanager
    def running(self, seconds: float) -> Iterator[None]:
        """Send meanwhile, for that long, and measure nothing."""
        self.senders[0].tell(self._command(0, seconds))
        yield
        self._ask(self.senders[0], None, seconds)
        self.drain()

    def _command(self, settle: float, seconds: float, quota: int = 0) -> str:
        self._turns += 1
        return f"run {self._turns} {settle * 1e6:.0f} {seconds * 1e6:.0f} {quota}"

    def _turn(self, settle: float, seconds: float, quota: int = 0) -> dict[str, float]:
        """With a `quota`, it ends once so many items have been sent."""
        before, start = self.cpu_seconds(), time.monotonic()
        command = self._command(settle, seconds, quota)
        found = numbers(self._ask(self.senders[0], command, settle + seconds))
        elapsed, spent = time.monotonic() - start, self.cpu_since(before)
        self.drain()
        self._size = round(found["size"])
        found["sent"] = found["done"] + found["failed"]
        found |= self._delivered(found, settle)
        found["seconds"] = found["nanoseconds"] / 1e9
        return found | {role: cpu * found["seconds"] / elapsed for role, cpu in spent.items()}

    def _delivered(self, sent: dict[str, float], settle: float) -> dict[str, float]:
        """The counts of a turn that only the receiver knows."""
        if self.item != "packet":
            return {}
        silence = max(settle, _LEAST_SILENCE_SECONDS + self.route.fabric.round_trip_seconds)
        tally = f"tally {self._turns} {sent['done']:.0f} {silence * 1e6:.0f}"
        arrived = numbers(self._ask(self.receivers[0], tally))
        return {
            # What a queue took in quickly, it may have given out slowly.
            "nanoseconds": max(sent["nanoseconds"], arrived["nanoseconds"]),
            # Packets that the fabric made twice are not more work done.
            "done": min(sent["done"], arrived["done"]),
        }

    def _round_trips(self) -> dict[float, float]:
        """Counts by nanoseconds, since it was last asked."""
        if _OF_ROUND_TRIPS.isdisjoint(self.traffic.statistics):
            return {}
        found = numbers(self._ask(self.senders[0], "histogram"))
        return {float(nanoseconds): count for nanoseconds, count in found.items()}

    def _ask(self, program: Program, command: str | None, seconds: float = 0) -> str:
        """It gives a silent peer up by itself, after the route's timeout."""
        reply = program.ask(command, seconds + 2 * self.route.timeout)
        if reply is None:
            raise self._silence_of(program)
        return reply

    def _silence_of(self, program: Program) -> FabricbenchError:
        program.ended_within(1)
        for each in (*self.receivers, program):
            if each.status == _DEAD_TRAFFIC:
                return self._dead(f"fails: {each.output.strip()}")
            each.require_alive()
        return FabricError(program.report("does not answer"))

    def _dead(self, symptom: str) -> DeadTraffic:
        self.end()  # the build may go on to other flows
        return self.route.dead(
            f"{self.load.workload}{' over IPv6' * (self.load.ip == 6)} {symptom}"
        )


def percentile(counts: dict[float, float], share: float) -> float:
    values = sorted(counts)
    totals = list(accumulate(counts[each] for each in values))
    return values[bisect_left(totals, math.ceil(share * totals[-1]))]


def tail(counts: dict[float, float]) -> float:
    """The mean around the 99th percentile. That alone jumps if a timer's tick hits about one
    exchange in a hundred, as at 1,000 Hz and 10 µs."""
    return geometric_mean(percentile(counts, 0.985 + n / 1000) for n in range(11))


def numbers(reply: str) -> dict[str, float]:
    return {name: float(value) for name, value in (each.split("=") for each in reply.split())}
