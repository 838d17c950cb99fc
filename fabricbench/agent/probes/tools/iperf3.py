"""Run iperf3 along a route: to its end, or as a long flow."""

import signal
from dataclasses import dataclass

from fabricbench.agent.probes.route import Route
from fabricbench.agent.probes.tools.iperf3_output import Iperf3Failed, Iperf3Result, parse_iperf3
from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.agent.program import Program, holds_within
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS

_HANDSHAKE_BYTES = 2048  # a client writes no more than this before its test starts


@dataclass(frozen=True)
class Stream:
    """The two processes of one run of iperf3."""

    client: Program
    server: Program


def start(route: Route, options: list[str]) -> Stream:
    """Start a server, and a client with those options.

    Each stream needs its own pair, since `-P` runs on one thread before iperf 3.16.
    """
    program, address = require("iperf3"), route.receiver.address
    server, port = route.serve(
        lambda port: [program, "-s", "-1", "-J", "-B", address, "-p", str(port)]
    )
    client = [program, "-c", route.destination, "-J", "-p", str(port)]
    patience = ["--connect-timeout", f"{route.timeout * 500:.0f}"]
    return Stream(route.sender.place.spawn([*client, *patience, *options]), server)


def finish(
    route: Route, stream: Stream, seconds: float, symptom: str, may_be_empty: bool = False
) -> Iperf3Result:
    """Wait for a stream that should last `seconds`, and return its client's result.

    `symptom` names the traffic in the error, should it turn out to be dead.
    """
    ended = stream.client.ended_within(seconds + route.timeout)
    for tool in (stream.server, stream.client):
        if (tool.status or 0) < 0:  # a signal has killed it, which is not the fabric's fault
            tool.require_alive()
    if not ended:
        raise route.dead(f"{symptom} stalls")
    try:
        result = parse_iperf3(stream.client.output)
    except Iperf3Failed as error:
        raise route.dead(f"{symptom} fails ({error})") from None
    if not stream.server.ended_within(route.timeout):
        raise FabricError(stream.server.error_text("did not end with its test"))
    if result.received_bytes == 0 and not may_be_empty:
        raise route.dead(f"{symptom} delivers nothing")
    return result


def run(route: Route, options: list[str], symptom: str, may_be_empty: bool = False) -> Iperf3Result:
    """Run a short stream to its end, and return its result."""
    # From iperf 3.16, a test that ends by bytes is noticed only at the next report.
    return finish(route, start(route, [*options, "-i", "0.1"]), 0, symptom, may_be_empty)


class Iperf3Probe(SignalledFlow):
    """A long flow of iperf3, whose progress is read from the bytes that its processes move."""

    def start_flow(self, options: list[str]) -> None:
        """Start each of the load's streams with those options."""
        self.senders = []
        self.receivers = []
        for _ in range(self.load.streams):
            stream = start(self.route, [*options, "-t", str(LONGEST_FLOW_SECONDS), "-i", "0"])
            self.senders.append(stream.client)
            self.receivers.append(stream.server)
            if self.load.streams > 1:
                self._warm_alone(stream)

    def _warm_alone(self, stream: Stream) -> None:
        """Get one stream going and stop it, or it would crowd out the start of the next."""

        def is_warm() -> bool:
            return stream.server.bytes_moved()[0] > self.warm_after

        if not holds_within(self.route.timeout, is_warm, stream.client, stream.server):
            raise self.route.dead(f"{self.load.workload} does not get through")
        stream.client.signal(signal.SIGSTOP)

    def open(self) -> None:
        """Pause only after the handshake, since a pause in a UDP handshake makes iperf3 fail."""
        self.launch()
        self.run_until(self.is_under_way)
        self.pause()

    def is_under_way(self) -> bool:
        """Return whether every client has written more than its handshake."""
        return all(client.bytes_moved()[1] > _HANDSHAKE_BYTES for client in self.senders)

    def bytes_received(self) -> list[int]:
        """Return what each server has read, which is without headers, duplicates or drops."""
        return [server.bytes_moved()[0] for server in self.receivers]

    def run_plainly(
        self, options: list[str], seconds: int
    ) -> tuple[Stream, Iperf3Result, dict[str, float]]:
        """Run one stream without pauses. Return it, its result and the CPU seconds of each role."""
        stream = start(self.route, [*options, "-t", str(seconds)])
        self.senders = [stream.client]
        self.receivers = [stream.server]
        before = self.cpu_seconds()
        result = finish(self.route, stream, seconds, self.load.workload)
        return stream, result, self.cpu_since(before)
