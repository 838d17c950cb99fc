"""Flows of our own generator, which sends for as long as it is told and counts for itself.

generator/generator.h describes its commands and its replies.
"""

import math
import time
from statistics import median_high

from fabricbench.agent.probes import generator_options, scheduling, tcp_settings
from fabricbench.agent.probes.base import Turn, tasks_of
from fabricbench.agent.probes.flow import Counts, FlowProbe, rate_of
from fabricbench.agent.probes.histogram import Histogram, percentile, tail
from fabricbench.agent.probes.placement import placement_of
from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import DeadTraffic, FabricbenchError, FabricError
from fabricbench.host.compiled import find_generator
from fabricbench.model.workloads import SENDER_BOUND, Load, Reading, Workload

# The generator's exit statuses.
_DEAD_TRAFFIC = 3
PORT_IN_USE = 4

UDP_BUFFER = ("window", 208 * 1024)
"""The option for the largest socket buffer that Linux's default rmem_max allows."""

_ITEM_OF_KIND = {
    "bulk": "byte",
    "datagrams": "packet",
    "requests": "exchange",
    "connections": "connection",
    "pings": "ping",
    "numbered": "datagram",
    "held": "exchange",
    "idle": "exchange",
}
_ITEMS_TO_WARM = {
    "byte": 256 * 1024,
    "packet": 30,
    "datagram": 30,
    "exchange": 10,
    "connection": 10,
    "ping": 2,
}
_STATISTICS_OF_ROUND_TRIPS = {"median", "p99", "wait", "late"}
_MOST_PORTS_TRIED = 16

_FIRST_CONTACT_SECONDS = 0.002
_LONGEST_WARMING_SECONDS = 0.05
_LONGEST_SLOW_START_SECONDS = 0.5
_MOST_WRITES_TO_WARM = 200
_ROUND_TRIPS_TO_GROW_A_WINDOW = 15
_FLOWS_STARTED_AT_ONCE = 64  # so many first packets fit into any socket on the way

_MILLISECONDS_OF_A_FAILURE = 2500  # the generator gives an exchange up after that long
_MOST_TIMES_THE_MEDIAN_RATE = 3
_LEAST_SILENCE_SECONDS = 0.005
_SHARE_OF_TIME_IF_HELD_BACK = 0.05

_LONGEST_COUNTED_TURN_SECONDS = 1
_ROUND_TRIPS_OF_A_COUNTED_TURN = 100


class GeneratedFlow(FlowProbe):
    """The generator sends the workload's `traffic`, for the length of each turn."""

    def __init__(self, route: Route, load: Load, workload: Workload) -> None:
        super().__init__(route, load, workload)
        assert workload.traffic
        self.traffic = workload.traffic
        self.item = _ITEM_OF_KIND[self.traffic.kind]
        self._run_number = 0
        self._message_bytes = 0
        self._warming: Counts = {}

    def open(self) -> None:
        route = self.route
        options = generator_options.options_of_both_ends(route, self.load, self.workload)
        port = self._start_receiver(options)
        destination = route.destination6 if self.load.ip == 6 else route.destination
        argv = [str(find_generator()), "send", self.traffic.kind, destination, str(port), *options]
        sender = route.sender.place.spawn([*argv, *self.options_of_sender()], commanded=True)
        self.senders = [sender]
        self.ask(sender, None)  # it prints a line once it is ready

    def options_of_sender(self) -> list[str]:
        """Return arguments for the sender alone. The receiver already runs."""
        return []

    def prepare(self) -> None:
        # Each source port sends once before the flow is placed, so that a slow switch can take
        # the first packets in batches.
        for _ in range(self.traffic.flows // _FLOWS_STARTED_AT_ONCE):
            self.send(self.route.timeout, quota=_FLOWS_STARTED_AT_ONCE)
        self.place()
        if not holds_within(self.route.patience, lambda: self.send(_FIRST_CONTACT_SECONDS)["done"]):
            raise self.dead("does not get through")

        is_bulk = self.item == "byte"
        quota = _ITEMS_TO_WARM[self.item]
        if self._message_bytes:
            quota = min(quota, _MOST_WRITES_TO_WARM * self._message_bytes)
        longest = _LONGEST_SLOW_START_SECONDS if is_bulk else _LONGEST_WARMING_SECONDS
        self._warming = self.send(longest, quota=quota)
        round_trip = self.route.fabric.round_trip_seconds
        if is_bulk and round_trip:
            self.send(_ROUND_TRIPS_TO_GROW_A_WINDOW * round_trip)
        self.take_round_trips()  # those of the warming must not count

    def place(self) -> bool:
        """Choose the flow's cores and priorities, and return whether it has a single core."""
        fabric = self.route.fabric
        if self._is_bound_by_one_switch():
            ends = tasks_of([*self.senders, *self.receivers])
            self._placed = [*ends, *fabric.switches]
            scheduling.keep_apart(ends, fabric.switches)
            return False

        placement = placement_of(fabric)
        if placement.needs_core_to_itself(self.load, self.item):
            senders, receivers = tasks_of(self.senders), tasks_of(self.receivers)
            self._placed = [*senders, *receivers, *fabric.slow_paths]
            self._scheduling = scheduling.keep_core(senders, receivers, fabric.slow_paths)
            return True
        is_placed = super().place()
        if is_placed:
            placement.put_off_housekeeping(self.item)
        return is_placed

    def run(self, turn: Turn) -> None:
        self.slices.append(self.send(turn.seconds, turn.settle_seconds))

    def summarize(self, totals: Counts) -> Reading:
        statistics = self.statistics(totals)
        pairs = zip(self.workload.metrics, self.traffic.statistics, strict=True)
        reading = Reading({metric.name: statistics[statistic] for metric, statistic in pairs})
        if self.item in ("packet", "datagram", "ping"):
            reading.counts["loss"] = 1 - totals["done"] / max(totals["sent"], totals["done"])
        if self.item == "connection":
            reading.counts["slow_connections"] = totals["slow"]
            reading.counts["failed_connections"] = totals["failed"]
        if self.route.environment.may_cap_the_sender and self.item not in ("exchange", "ping"):
            is_held_back = totals["held"] > _SHARE_OF_TIME_IF_HELD_BACK * totals["nanoseconds"]
            reading.counts[SENDER_BOUND] = float(is_held_back)
        if self.item == "byte":
            reading.settings |= tcp_settings.flow_settings(self.route, self.load, self.workload)
        return reading

    def statistics(self, totals: Counts) -> dict[str, float]:
        """Return each `Statistic` that this flow can give, from the sums of its slices' counts."""
        rate, sent, failed = rate_of(totals), totals["sent"], totals["failed"]
        bytes_an_item = 1 if self.item == "byte" else self._message_bytes
        round_trips = self.take_round_trips()
        waited_ms = sum(nanoseconds * count for nanoseconds, count in round_trips.items()) / 1e6
        statistics = {
            "gigabits": rate * bytes_an_item * 8 / 1e9,
            "thousands": rate / 1e3,
            "wait": (waited_ms + failed * _MILLISECONDS_OF_A_FAILURE) / sent,
            "failed": 1e4 * failed / sent,
            "faults": 1e4 * (totals["slow"] + failed) / sent,
        }
        if round_trips:
            statistics |= self.statistics_of_round_trips(round_trips, totals)
        return statistics

    def statistics_of_round_trips(self, round_trips: Histogram, totals: Counts) -> dict[str, float]:
        """Return the statistics that rest on the histogram, which is not empty."""
        return {"median": percentile(round_trips, 0.5) / 1e3, "p99": tail(round_trips) / 1e3}

    def counted_slices(self) -> list[Counts]:
        """Leave out the slices in which a single-core UDP sender got ahead of the switch.

        Once a slow switch has starved the sender for a second, the kernel lets the sender run first
        for a while. It then sends a burst, which the switch forwards at a fraction of the cost.
        """
        slices = super().counted_slices()
        if self.item != "packet" or self._scheduling != scheduling.IN_ORDER:
            return slices
        median_rate = median_high(map(rate_of, slices))
        highest_rate = _MOST_TIMES_THE_MEDIAN_RATE * median_rate if median_rate else math.inf
        return [counts for counts in slices if rate_of(counts) <= highest_rate]

    def send(self, seconds: float, settle_seconds: float = 0, quota: int = 0) -> Counts:
        """Have the sender run once, and return the counts. A `quota` of items ends it sooner."""
        cpu_before, start = self.cpu_seconds(), time.monotonic()
        command = self.run_command(seconds, settle_seconds, quota)
        counts = numbers(self.ask(self.senders[0], command, settle_seconds + seconds))
        elapsed, cpu_spent = time.monotonic() - start, self.cpu_since(cpu_before)
        self.drain()
        self._message_bytes = round(counts["size"])
        counts["sent"] = counts["done"] + counts["failed"]
        counts |= self.delivered(counts, settle_seconds)
        counts["seconds"] = counts["nanoseconds"] / 1e9
        # Only the measured part of the time counts, and so only that part of the CPU time.
        for role, cpu_seconds in cpu_spent.items():
            counts[role] = cpu_seconds * counts["seconds"] / elapsed
        return counts

    def run_command(self, seconds: float, settle_seconds: float = 0, quota: int = 0) -> str:
        """Return the sender's next `run` command. Each has a new number, which datagrams carry."""
        self._run_number += 1
        return f"run {self._run_number} {settle_seconds * 1e6:.0f} {seconds * 1e6:.0f} {quota}"

    def delivered(self, sent: Counts, settle_seconds: float) -> Counts:
        """Return what must replace the sender's counts of a run, since only the receiver knows."""
        if self.item != "packet":
            return {}
        least_silence = _LEAST_SILENCE_SECONDS + self.route.fabric.round_trip_seconds
        silence = max(settle_seconds, least_silence)
        command = f"tally {self._run_number} {sent['done']:.0f} {silence * 1e6:.0f}"
        arrived = numbers(self.ask(self.receivers[0], command))
        return {
            # What a queue took in quickly, it may have given out slowly.
            "nanoseconds": max(sent["nanoseconds"], arrived["nanoseconds"]),
            # Packets that the fabric has duplicated are not more work done.
            "done": min(sent["done"], arrived["done"]),
        }

    def take_round_trips(self) -> Histogram:
        """Return the round trips since the last call, or none if no metric needs them."""
        if _STATISTICS_OF_ROUND_TRIPS.isdisjoint(self.traffic.statistics):
            return {}
        reply = numbers(self.ask(self.senders[0], "histogram"))
        return {float(nanoseconds): count for nanoseconds, count in reply.items()}

    def ask(self, program: Program, command: str | None, seconds: float = 0) -> str:
        """Give one end a command that takes `seconds`, and return its reply."""
        # The generator gives up a silent peer by itself, after the route's timeout.
        reply = program.ask(command, seconds + 2 * self.route.timeout)
        if reply is None:
            raise self._error_for_silence(program)
        return reply

    def dead(self, symptom: str) -> DeadTraffic:
        """End this flow, so that the build can go on to others, and return the error to raise."""
        self.end()
        name = f"{self.load.workload} over IPv6" if self.load.ip == 6 else self.load.workload
        return self.route.dead(f"{name} {symptom}")

    def _start_receiver(self, options: list[str]) -> int:
        """Start the receiver on a port that is free, and return that port."""
        route = self.route
        address = route.receiver.address6 if self.load.ip == 6 else route.receiver.address
        serve = [str(find_generator()), "serve", self.traffic.kind, address]
        options = options + generator_options.options_of_receiver(route, self.load, self.workload)
        for _ in range(_MOST_PORTS_TRIED):
            port = route.free_port("udp" if self.traffic.is_udp else "tcp")
            receiver = route.receiver.place.spawn([*serve, str(port), *options], commanded=True)
            self.receivers = [receiver]
            if receiver.ask(None, 2 * route.timeout) is not None:
                return port
            if not (receiver.ended_within(1) and receiver.status == PORT_IN_USE):
                raise self._error_for_silence(receiver)
        raise route.out_of_ports()

    def _is_bound_by_one_switch(self) -> bool:
        """Return whether this is one unconstrained stream that one thread in userspace forwards."""
        load, fabric = self.load, self.route.fabric
        if load.form != "unconstrained" or fabric.topology.needs_all_cores:
            return False
        is_one_stream = load.streams == 1 and self.item == "byte" and not self.traffic.on_every_core
        return is_one_stream and fabric.target.datapath == "userspace" and len(fabric.switches) == 1

    def _error_for_silence(self, silent: Program) -> FabricbenchError:
        """Find out why one end does not answer. Either end may have given up on the traffic."""
        silent.ended_within(1)
        for program in (*self.receivers, silent):
            if program.status == _DEAD_TRAFFIC:
                return self.dead(f"fails: {program.output.strip()}")
            program.require_alive()
        return FabricError(silent.error_text("does not answer"))


class CountedFlow(GeneratedFlow):
    """Each turn sends the `per_turn` items of the workload's `traffic`, and not for a set time."""

    def run(self, turn: Turn) -> None:
        on_a_long_path = _ROUND_TRIPS_OF_A_COUNTED_TURN * self.route.fabric.round_trip_seconds
        longest = max(_LONGEST_COUNTED_TURN_SECONDS, min(on_a_long_path, self.route.timeout))
        self.slices.append(self.send(longest, quota=self.traffic.per_turn))

    def counted_slices(self) -> list[Counts]:
        """Return every slice, since the slowest may be the one with the fault."""
        return self.slices


def numbers(reply: str) -> Counts:
    """Parse a reply of the generator, which is one line of NAME=VALUE pairs."""
    pairs = (pair.split("=") for pair in reply.split())
    return {name: float(value) for name, value in pairs}
