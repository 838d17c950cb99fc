"""The round trip of a request and its response, over TCP and over SCTP."""

import math
import re
import signal
import statistics
import time

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.agent.program import holds_within
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.declaring import application_workload, round_trip
from fabricbench.model.images import SCRATCH
from fabricbench.model.workloads import Length, Reading, Traffic, Workload

# On a slow fabric, the 99th percentile would otherwise be the one or two slowest exchanges.
_LEAST_EXCHANGES_IN_A_TURN = 100
_MOST_STRETCH_OF_A_TURN = 5

# sockperf leaves the first 400 ms and the last 50 ms out of its log. It spends both paused.
_HEAD_SECONDS = 0.41
_TAIL_SECONDS = 0.06
# sockperf allocates its log beforehand, for this rate and for the whole duration.
_MOST_EXCHANGES_A_SECOND = 100_000
_SPARE_SECONDS = 20


class RequestFlow(GeneratedFlow):
    """The generator sends requests, and goes on after a turn that had too few for a tail."""

    def run(self, turn: Turn) -> None:
        super().run(turn)
        route = self.route
        # On a slow path, further exchanges would take too long.
        is_slow = not route.environment.has_time_for_tails or route.fabric.round_trip_seconds
        if is_slow or not self.wants_tail:
            return
        lacking = round(_LEAST_EXCHANGES_IN_A_TURN - self.slices[-1]["done"])
        if lacking > 0:
            self.slices.append(self.send(_MOST_STRETCH_OF_A_TURN * turn.seconds, quota=lacking))


class SockperfProbe(SignalledFlow):
    """sockperf sends requests over TCP, and logs each round trip."""

    item = "exchange"
    warm_after = 20
    _duration = _SPARE_SECONDS

    def peak(self, length: Length) -> Reading:
        self._duration += length.seconds
        return super().peak(length)

    def launch(self) -> None:
        program, route = require("sockperf"), self.route
        # A namespace that served an earlier build may still have the port in TIME_WAIT.
        listen = [program, "server", "--tcp", "--uc-reuseaddr", "-i", route.receiver.address]
        server, port = route.serve(lambda port: [*listen, "-p", str(port)])
        self._log = SCRATCH / f"sockperf-{port}.csv"
        argv = [program, "ping-pong", "--tcp", "-i", route.destination, "-p", str(port)]
        argv += ["-m", "64", "-t", str(self._duration), "--mps", str(_MOST_EXCHANGES_A_SECOND)]
        argv += ["--dontwarmup", "--full-rtt", "--full-log", str(self._log)]
        connections_before = self._tcp_counter("ActiveOpens")
        self.senders = [route.sender.place.spawn(argv)]
        self.receivers = [server]
        # Once connected, it sleeps for two seconds. If it is paused in that sleep, it sits them out
        # while other flows are measured.
        holds_within(route.timeout, lambda: self._tcp_counter("ActiveOpens") > connections_before)
        time.sleep(0.02)

    def prepare(self) -> None:
        # Segments would not show that sockperf has woken: they may be an earlier flow's last ones.
        goal = self._context_switches() + self.warm_after
        self.run_until(lambda: self._context_switches() >= goal)
        super().prepare()
        time.sleep(_HEAD_SECONDS)
        self.pauses = 0

    def progress(self) -> Counts:
        return {"done": self._tcp_counter("InSegs")}  # a response is one segment

    def summarize(self, totals: Counts) -> Reading:
        (client,) = self.senders
        # A few exchanges after the last pause make the stretch that sockperf leaves out.
        time.sleep(_TAIL_SECONDS)
        goal = self.progress()["done"] + 3
        self.resume()
        holds_within(self.route.timeout, lambda: self.progress()["done"] >= goal, client)
        client.signal(signal.SIGINT)
        client.finish(self.route.timeout)

        logged = sorted(parse_round_trips(self.route.sender.place.read(self._log)))
        # An exchange that was under way at a pause measures that pause.
        round_trips = logged[: -self.pauses]
        if not round_trips:
            raise FabricError(client.error_text("logged no round trip"))
        p99 = round_trips[math.ceil(0.99 * len(round_trips)) - 1]
        return Reading({"latency": statistics.median(round_trips), "latency_p99": p99})

    def _context_switches(self) -> int:
        """Return how often the client has left the CPU, which it does for each exchange."""
        (client,) = self.senders
        client.require_alive()
        return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", client.proc("status"))))

    def _tcp_counter(self, name: str) -> int:
        """Return one of the sender's TCP counters in /proc/net/snmp."""
        return self.route.sender.place.protocol_counters()[f"Tcp:{name}"]


def parse_round_trips(log: str) -> list[float]:
    """Return the µs of each row `packet, sent, received, round trip` in sockperf's full log."""
    return [float(rtt) for rtt in re.findall(r"^\d+, \S+, \S+, ([\d.]+)$", log, re.MULTILINE)]


WORKLOADS = [
    Workload(
        "latency",
        (
            round_trip("latency", "the median round trip"),
            # A tail rests on a hundredth of the exchanges.
            round_trip(
                "latency_p99", "the 99th percentile of round trips", tolerance=0.25, is_tail=True
            ),
        ),
        forms=("peak", "quiet"),
        probe=RequestFlow,
        tool_probe=SockperfProbe,
        traffic=Traffic("requests", ("median", "p99")),
        order=110,
        starts_slowly=True,
        needs_long_slices=True,  # a pause by signal disturbs the tail
        repeats_on_ipv6=True,
    ),
    application_workload(
        # Checksums in software cost more than this tolerance.
        (round_trip("sctp_latency", "the round trip over SCTP", tolerance=0.2),),
        Traffic("requests", ("median",), (("sctp", 1), ("size", 4000))),
        GeneratedFlow,
        order=325,
    ),
]
