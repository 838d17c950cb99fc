"""TCP in 1500-byte writes, which shows what each system call and each segment costs."""

import re
from dataclasses import dataclass

from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.workloads.tcp import TcpProbe
from fabricbench.errors import FabricError
from fabricbench.host.programs import require
from fabricbench.model.declaring import bit_rate
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, Length, Reading, Traffic, Workload

_WRITE_BYTES = 1500


@dataclass(frozen=True)
class NuttcpResult:
    """What nuttcp reports at the end of a run."""

    received_bytes: float
    seconds: float
    gigabits_per_second: float
    counts: dict[str, float]


def parse_nuttcp(text: str) -> NuttcpResult:
    """Parse the summary line of `nuttcp -fparse`."""
    # A line without the receiver's CPU holds only the sender's guess.
    summaries = [line for line in text.splitlines() if "rx_cpu=" in line]
    summary = summaries[-1] if summaries else ""
    fields = {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)(?!\S)", summary)}
    try:
        return NuttcpResult(
            received_bytes=fields["megabytes"] * 2**20,
            seconds=fields["real_seconds"],
            gigabits_per_second=fields["rate_Mbps"] / 1e3,
            # Its CPU times are in whole percents, so the probe counts those itself.
            counts={"retransmits": fields["retrans"], "rtt_us": fields["rtt_ms"] * 1000},
        )
    except KeyError:
        raise FabricError(f"nuttcp gave no whole result: {text.strip()[-300:]!r}") from None


class NuttcpProbe(TcpProbe):
    """Full speed is measured by nuttcp, and turns are taken by iperf3 with the same writes.

    nuttcp cannot be paused, since it ends when a signal cuts one of its writes short.
    """

    @property
    def write_size(self) -> int:
        return _WRITE_BYTES

    def peak(self, length: Length) -> Reading:
        if length.bytes:
            seconds: float = LONGEST_FLOW_SECONDS
            self._start([f"-n{length.bytes // _WRITE_BYTES}"])
        else:
            seconds = length.short_seconds or length.seconds
            self._start([f"-T{seconds}"])
        (client,) = self.senders
        cpu_before = self.cpu_seconds()
        if not client.ended_within(seconds + self.route.timeout):
            raise self.route.dead("nuttcp stalls")
        result = parse_nuttcp(client.finish(0))
        has_ended_early = not length.bytes and result.seconds < 0.9 * seconds
        if has_ended_early or not result.received_bytes:
            raise self.route.dead(f"nuttcp stopped after {result.seconds:g} s")
        spent = self.cpu_since(cpu_before)
        self.receivers[0].kill()
        counts = self.cpu_counts(spent, result.seconds, result.received_bytes) | result.counts
        return Reading({"nuttcp": result.gigabits_per_second}, counts)

    def _start(self, options: list[str]) -> None:
        program, route = require("nuttcp"), self.route
        server, port = route.serve(lambda port: [program, "-1", "--nofork", f"-P{port}"])
        # Versions 6 and 8 differ in their usual data port.
        client = [program, "-fparse", f"-l{_WRITE_BYTES}", f"-P{port}", f"-p{route.free_port()}"]
        self.receivers = [server]
        self.senders = [route.sender.place.spawn([*client, *options, route.destination])]


WORKLOADS = [
    Workload(
        "nuttcp",
        (bit_rate("nuttcp", "bulk TCP in 1500-byte writes"),),
        forms=("peak", "quiet"),
        in_gate=False,
        probe=GeneratedFlow,
        tool_probe=NuttcpProbe,
        traffic=Traffic("bulk", ("gigabits",), (("size", _WRITE_BYTES),)),
        order=120,
    )
]
