"""TCP in 1500-byte writes, by nuttcp: what each system call and segment costs."""

import re
from dataclasses import dataclass

from fabricbench.agent.probes.tools.tcp import TcpProbe
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, Length, Reading

_WRITE = 1500


@dataclass(frozen=True)
class NuttcpResult:
    received_bytes: float
    seconds: float
    gigabits_per_second: float
    counts: dict[str, float]


def parse_nuttcp(text: str) -> NuttcpResult:
    """The last line of `-fparse`. Without the receiver's CPU, it holds only the sender's guess."""
    lines = [line for line in text.splitlines() if "rx_cpu=" in line]
    found = {k: float(v) for k, v in re.findall(r"(\w+)=([\d.]+)(?!\S)", "".join(lines[-1:]))}
    try:
        counts = {"cpu_sender": found["tx_cpu"] / 100, "cpu_receiver": found["rx_cpu"] / 100}
        counts |= {"retransmits": found["retrans"], "rtt_us": found["rtt_ms"] * 1000}
        rate = found["rate_Mbps"] / 1e3
        return NuttcpResult(found["megabytes"] * 2**20, found["real_seconds"], rate, counts)
    except KeyError:
        raise FabricError(f"nuttcp gave no whole result: {text.strip()[-300:]!r}") from None


class NuttcpProbe(TcpProbe):
    """nuttcp takes a write that a signal cuts short for its end, so it cannot be paused.

    The flows that take turns are therefore iperf3's, with the same writes.
    """

    @property
    def write_size(self) -> int:
        return _WRITE

    def peak(self, length: Length) -> Reading:
        seconds = length.short_seconds or length.seconds
        self._start([f"-n{length.bytes // _WRITE}" if length.bytes else f"-T{seconds}"])
        before, (client,) = self.cpu_seconds(), self.senders
        longest = LONGEST_FLOW_SECONDS if length.bytes else seconds
        if not client.ended_within(longest + self.route.timeout):
            raise self.route.dead("nuttcp stalls")
        result = parse_nuttcp(client.finish(0))
        if not result.received_bytes or (not length.bytes and result.seconds < 0.9 * longest):
            raise self.route.dead(f"nuttcp stopped after {result.seconds:g} s")
        spent = self.cpu_since(before)
        self.receivers[0].kill()
        counts = self.cpu_counts(spent, result.seconds, result.received_bytes) | result.counts
        return Reading({"nuttcp": result.gigabits_per_second}, counts)

    def _start(self, options: list[str]) -> None:
        program, route = require("nuttcp"), self.route
        server, port = route.serve(lambda port: [program, "-1", "--nofork", f"-P{port}"])
        # Versions 6 and 8 differ in their usual data port.
        client = [program, "-fparse", f"-l{_WRITE}", f"-P{port}", f"-p{route.free_port()}"]
        self.receivers = [server]
        self.senders = [route.sender.place.spawn([*client, *options, route.destination])]
