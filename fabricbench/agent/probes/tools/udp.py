"""Small UDP packets as received, with loss, by iperf3."""

from dataclasses import replace

from fabricbench.agent.probes.tools.iperf3 import Iperf3Probe
from fabricbench.agent.probes.tools.iperf3_output import parse_iperf3
from fabricbench.agent.program import Task, Workers
from fabricbench.model.workloads import Length, Reading

_PAYLOAD = 64
# The largest buffer that Linux's default rmem_max allows; iperf3 refuses to run with less than
# it asked for.
_OPTIONS = ["-u", "-b", "0", "-l", str(_PAYLOAD), "-w", "208K"]


class UdpProbe(Iperf3Probe):
    item = "packet"
    warm_after = 1000
    burst = 1

    @property
    def downstream(self) -> list[Task]:
        """In 3.16 and 3.17 the server's first thread spins until its worker has read a packet.
        At the worker's real-time priority, that would be for ever."""
        if not self.route.fabric.topology.has_own_kernels:
            return [*self.route.fabric.switches, *(Workers(k.task.pid) for k in self.receivers)]
        return super().downstream

    def peak(self, length: Length) -> Reading:
        stream, result, spent = self.run_plainly(_OPTIONS, length.seconds)
        if result.received_bytes is None:  # before 3.11, only the receiver knows
            result = replace(parse_iperf3(stream.server.output), sent_bytes=result.sent_bytes)
        packets = (result.received_bytes or 0) / _PAYLOAD
        if not packets:
            raise self.route.dead("udp delivers nothing")
        counts = {"loss": result.loss or 0, **self.cpu_counts(spent, result.seconds, packets)}
        return Reading({"udp": packets / result.seconds / 1e3}, counts)

    def launch(self) -> None:
        self.start_flow(_OPTIONS)

    def progress(self) -> dict[str, float]:
        sent = self.senders[0].bytes_moved()[1]
        return {"done": sum(self.bytes_received()) // _PAYLOAD, "sent": sent // _PAYLOAD}

    def summarize(self, totals: dict[str, float]) -> Reading:
        loss = 1 - totals["done"] / max(totals["sent"], totals["done"])
        return Reading({"udp": totals["done"] / totals["seconds"] / 1e3}, {"loss": loss})
