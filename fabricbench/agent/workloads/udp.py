"""Floods of UDP: the cost of a packet, and what depends on its size or on the number of flows."""

from dataclasses import replace

from fabricbench.agent.probes.flow import Counts, rate_of
from fabricbench.agent.probes.generated import UDP_BUFFER, GeneratedFlow
from fabricbench.agent.probes.tools.iperf3 import Iperf3Probe
from fabricbench.agent.probes.tools.iperf3_output import parse_iperf3
from fabricbench.agent.program import Task, Workers
from fabricbench.model.declaring import bit_rate, coarse_workload, packet_rate
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Length, Reading, Statistic, Traffic, Workload

_PAYLOAD_BYTES = 64
# 208K is the largest buffer that Linux's default rmem_max allows. iperf3 refuses to run with less
# than it has asked for.
_IPERF3_OPTIONS = ["-u", "-b", "0", "-l", str(_PAYLOAD_BYTES), "-w", "208K"]


class UdpProbe(Iperf3Probe):
    """iperf3 sends small datagrams as fast as it can, and those that arrive are counted."""

    item = "packet"
    warm_after = 1000
    burst = 1

    @property
    def downstream(self) -> list[Task]:
        """The switches and the server, but without the server's first thread.

        In iperf 3.16 and 3.17 that thread spins until its worker has read a packet. At the
        worker's real-time priority, that would be for ever.
        """
        if self.route.fabric.topology.has_own_kernels:
            return super().downstream
        servers = [Workers(server.task.pid) for server in self.receivers]
        return [*self.route.fabric.switches, *servers]

    def peak(self, length: Length) -> Reading:
        stream, result, cpu_spent = self.run_plainly(_IPERF3_OPTIONS, length.seconds)
        if result.received_bytes is None:  # before iperf 3.11, only the receiver knows
            result = replace(parse_iperf3(stream.server.output), sent_bytes=result.sent_bytes)
        packets = (result.received_bytes or 0) / _PAYLOAD_BYTES
        if not packets:
            raise self.route.dead("udp delivers nothing")
        counts = {"loss": result.loss or 0, **self.cpu_counts(cpu_spent, result.seconds, packets)}
        return Reading({"udp": packets / result.seconds / 1e3}, counts)

    def launch(self) -> None:
        self.start_flow(_IPERF3_OPTIONS)

    def progress(self) -> Counts:
        _, bytes_sent = self.senders[0].bytes_moved()
        return {
            "done": sum(self.bytes_received()) // _PAYLOAD_BYTES,
            "sent": bytes_sent // _PAYLOAD_BYTES,
        }

    def summarize(self, totals: Counts) -> Reading:
        loss = 1 - totals["done"] / max(totals["sent"], totals["done"])
        return Reading({"udp": rate_of(totals) / 1e3}, {"loss": loss})


def _datagrams(statistic: Statistic, **options: int) -> Traffic:
    """Describe a flood of datagrams. Without a `size`, each fills the path's MTU."""
    return Traffic("datagrams", (statistic,), (UDP_BUFFER, *options.items()))


# `udp` holds the cost of a packet to the default tolerance, so its variants may have wider ones.
WORKLOADS = [
    Workload(
        "udp",
        (packet_rate("udp", "the rate of 64-byte UDP packets"),),
        forms=("peak", "quiet"),
        probe=GeneratedFlow,
        tool_probe=UdpProbe,
        traffic=_datagrams("thousands", size=_PAYLOAD_BYTES),
        order=105,
        is_optional=True,
        repeats_on_ipv6=True,
    ),
    coarse_workload(
        # A flow cache that is missed costs far more than this tolerance.
        packet_rate("udp_flows", "UDP from 512 source ports", tolerance=0.1),
        _datagrams("thousands", size=_PAYLOAD_BYTES, flows=512),
        GeneratedFlow,
        order=145,
    ),
    coarse_workload(
        # This is for costs and drops that depend on a packet's size.
        bit_rate("udp_mtu", "full-size UDP", tolerance=0.1),
        _datagrams("gigabits"),
        GeneratedFlow,
        order=150,
    ).feeling(Topic.SEGMENTATION),
    coarse_workload(
        # Batching that is lost costs nine tenths.
        bit_rate("udp_gso", "UDP with segmentation offload", tolerance=0.1),
        _datagrams("gigabits", segments=32),
        GeneratedFlow,
        order=155,
    ).feeling(Topic.SEGMENTATION),
    coarse_workload(
        # This is for reassembly.
        bit_rate("udp_fragments", "fragmented UDP", tolerance=0.1),
        # Each datagram waits for the last one's receipt. A flood would lose fragments, and their
        # siblings would then fill the reassembly queue for 30 s.
        _datagrams("gigabits", size=10_000, receipts=1),
        GeneratedFlow,
        order=160,
        repeats_on_ipv6=True,
    ).feeling(Topic.FRAGMENTS),
]
