"""The round trip of a TCP request and its response, by sockperf."""

import math
import re
import signal
import statistics
import time

from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.agent.program import holds_within
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.images import SCRATCH
from fabricbench.model.workloads import Length, Reading

# sockperf leaves the first 400 ms and the last 50 ms out of its log. We spend both paused.
_HEAD_SECONDS, _TAIL_SECONDS = 0.41, 0.06
# It allocates its log beforehand, for this rate and duration.
_MOST_A_SECOND, _SPARE_SECONDS = 100_000, 20


class LatencyProbe(SignalledFlow):
    item = "exchange"
    warm_after = 20
    _duration = _SPARE_SECONDS

    def peak(self, length: Length) -> Reading:
        self._duration += length.seconds
        return super().peak(length)

    def launch(self) -> None:
        program, route = require("sockperf"), self.route
        # A namespace that served an earlier build may still have the port in TIME_WAIT.
        listen = [program, "server", "--tcp", "--uc-reuseaddr", "-i", route.receiver.address, "-p"]
        server, port = route.serve(lambda port: [*listen, str(port)])
        target = ["--tcp", "-i", route.destination, "-p"]
        self._log = SCRATCH / f"sockperf-{port}.csv"
        options = ["-m", "64", "-t", str(self._duration), "--mps", str(_MOST_A_SECOND)]
        options += ["--dontwarmup", "--full-rtt", "--full-log", str(self._log)]
        connections = self._sender_counter("ActiveOpens")
        client = route.sender.place.spawn([program, "ping-pong", *target, str(port), *options])
        self.receivers, self.senders = [server], [client]
        # Once connected it sleeps for two seconds. Paused in that sleep, it sits them out while
        # other flows are measured.
        holds_within(route.timeout, lambda: self._sender_counter("ActiveOpens") > connections)
        time.sleep(0.02)

    def warm(self) -> None:
        # The namespace's segments may be an earlier flow's last, while sockperf still sleeps.
        target = self._client_switches() + self.warm_after
        self.run_until(lambda: self._client_switches() >= target)
        super().warm()
        time.sleep(_HEAD_SECONDS)
        self.pauses = 0

    def progress(self) -> dict[str, float]:
        return {"done": self._sender_counter("InSegs")}  # a response is one segment

    def summarize(self, totals: dict[str, float]) -> Reading:
        time.sleep(_TAIL_SECONDS)
        (client,) = self.senders
        target = self.progress()["done"] + 3
        self.resume()
        holds_within(self.route.timeout, lambda: self.progress()["done"] >= target, client)
        client.signal(signal.SIGINT)
        client.finish(self.route.timeout)
        # An exchange that was under way at a pause measures the pause.
        round_trips = sorted(parse_round_trips(self.route.sender.place.read(self._log)))[
            : -self.pauses
        ]
        if not round_trips:
            raise FabricError(client.report("logged no round trip"))
        p99 = round_trips[math.ceil(0.99 * len(round_trips)) - 1]
        return Reading({"latency": statistics.median(round_trips), "latency_p99": p99})

    def _client_switches(self) -> int:
        """It leaves the CPU at least once for each exchange."""
        (client,) = self.senders
        client.require_alive()
        return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", client.proc("status"))))

    def _sender_counter(self, name: str) -> int:
        return self.route.sender.place.protocol_counters()[f"Tcp:{name}"]


def parse_round_trips(log: str) -> list[float]:
    """Microseconds, from the rows `packet, sent, received, round trip` of `--full-log`."""
    return [float(rtt) for rtt in re.findall(r"^\d+, \S+, \S+, ([\d.]+)$", log, re.MULTILINE)]
