"""Run iperf3 along a route: to its end, or as a long flow."""

from dataclasses import dataclass

from fabricbench.agent.probes.route import Route
from fabricbench.agent.probes.tools.iperf3_output import Iperf3Failed, Iperf3Result, parse_iperf3
from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.agent.program import Program
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS

_HANDSHAKE_BYTES = 2048  # at most, of what a client writes


@dataclass(frozen=True)
class Stream:
    client: Program
    server: Program


def start(route: Route, options: list[str], streams: int) -> list[Stream]:
    """A process for each stream, since `-P` runs on one thread before iperf 3.16."""
    program, address = require("iperf3"), route.receiver.address
    servers = [
        route.serve(lambda port: [program, "-s", "-1", "-J", "-B", address, "-p", str(port)])
        for _ in range(streams)
    ]
    client = [
        program,
        "-c",
        route.destination,
        "-J",
        "--connect-timeout",
        f"{route.timeout * 500:.0f}",
    ]
    return [
        Stream(route.sender.place.spawn([*client, "-p", str(port), *options]), server)
        for server, port in servers
    ]


def finish(
    route: Route, stream: Stream, seconds: float, symptom: str, may_be_empty: bool = False
) -> Iperf3Result:
    """The client's result. `symptom` names the traffic, should it turn out dead."""
    ended = stream.client.ended_within(seconds + route.timeout)
    for tool in (stream.server, stream.client):
        if (tool.status or 0) < 0:
            tool.require_alive()
    if not ended:
        raise route.dead(f"{symptom} stalls")
    try:
        result = parse_iperf3(stream.client.output)
    except Iperf3Failed as error:
        raise route.dead(f"{symptom} fails ({error})") from None
    if not stream.server.ended_within(route.timeout):
        raise FabricError(stream.server.report("did not end with its test"))
    if result.received_bytes == 0 and not may_be_empty:
        raise route.dead(f"{symptom} delivers nothing")
    return result


def run(route: Route, options: list[str], symptom: str, may_be_empty: bool = False) -> Iperf3Result:
    # From 3.16, a test that ends by bytes is noticed only at the next report.
    (stream,) = start(route, [*options, "-i", "0.1"], streams=1)
    return finish(route, stream, 0, symptom, may_be_empty)


class Iperf3Probe(SignalledFlow):
    def start_streams(self, options: list[str]) -> list[Stream]:
        streams = start(self.route, options, self.load.streams)
        self.senders = [stream.client for stream in streams]
        self.receivers = [stream.server for stream in streams]
        return streams

    def start_flow(self, options: list[str]) -> None:
        self.start_streams([*options, "-t", str(LONGEST_FLOW_SECONDS), "-i", "0"])

    def open(self) -> None:
        """A pause in its UDP handshake would end it, with "interrupted system call"."""
        self.launch()
        self.run_until(self.is_under_way)
        self.pause()

    def is_under_way(self) -> bool:
        return min(each.bytes_moved()[1] for each in self.senders) > _HANDSHAKE_BYTES

    def bytes_received(self) -> list[int]:
        """What each receiving program has read: no headers, duplicates or later drops."""
        return [server.bytes_moved()[0] for server in self.receivers]

    def run_plainly(
        self, options: list[str], seconds: int
    ) -> tuple[list[Stream], list[Iperf3Result], dict[str, float]]:
        """The streams, their results, and the CPU seconds of each role."""
        streams = self.start_streams([*options, "-t", str(seconds)])
        before = self.cpu_seconds()
        results = [finish(self.route, each, seconds, self.load.workload) for each in streams]
        return streams, results, self.cpu_since(before)
