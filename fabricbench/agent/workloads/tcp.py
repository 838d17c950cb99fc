"""Bulk TCP: the cost of a byte, and the limits that buffers and locks set."""

import math
import time
from dataclasses import replace

from fabricbench.agent.probes import tcp_settings
from fabricbench.agent.probes.flow import Counts, rate_of
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.tools.iperf3 import Iperf3Probe
from fabricbench.model.declaring import bit_rate, coarse_workload
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Length, Reading, Traffic, Workload

_RAMP_SECONDS = 0.1
_LEAST_ROUND_TRIPS = 50  # so that slow start is a small part of a run at full speed


class TcpProbe(Iperf3Probe):
    """iperf3 sends bulk TCP."""

    item = "byte"
    warm_after = 256 * 1024
    burst = 128 * 1024  # a single-core flow's window

    @property
    def write_size(self) -> int | None:
        """The bytes in each write, or None to leave that to `launch`."""
        return self.route.environment.tcp_write_bytes

    def peak(self, length: Length) -> Reading:
        least_seconds = _LEAST_ROUND_TRIPS * self.route.fabric.topology.round_trip_seconds
        seconds = max(length.seconds, math.ceil(least_seconds))
        if self.load.streams > 1:
            return self._peak_of_several_streams(seconds)
        _, result, cpu_spent = self.run_plainly([], seconds)
        return Reading(
            {"tcp": result.received_bits_per_second / 1e9},
            counts={
                "retransmits": result.retransmits or 0,
                **self.cpu_counts(cpu_spent, result.seconds, result.received_bytes or 0),
            },
            settings={"congestion": result.congestion or "unknown"},
        )

    def launch(self) -> None:
        options = []
        if self.load.form == "quiet":
            options += ["-w", f"{tcp_settings.SINGLE_CORE_WINDOW_KIB}K"]
            options += ["-C", tcp_settings.SINGLE_CORE_CONGESTION]
        if self.write_size:
            options += ["-l", str(self.write_size)]
        elif tcp_settings.writes_single_packets(self.route, self.load, self.workload):
            options += ["-l", str(tcp_settings.bytes_in_one_packet(self.route)), "--no-delay"]
        self.start_flow(options)

    def prepare(self) -> None:
        self.run_until(lambda: min(self.bytes_received()) > self.warm_after)
        super().prepare()

    def progress(self) -> Counts:
        return {"done": sum(self.bytes_received())}

    def summarize(self, totals: Counts) -> Reading:
        settings = tcp_settings.flow_settings(self.route, self.load, self.workload)
        return Reading({self.load.workload: 8 * rate_of(totals) / 1e9}, settings=settings)

    def _peak_of_several_streams(self, seconds: float) -> Reading:
        """Count what all receivers read in the same stretch of time.

        The streams start one after another, so the sum of iperf3's own reports would be too high.
        """
        self.launch()
        self.warm()
        self.resume()
        time.sleep(_RAMP_SECONDS)
        self.take_turn(seconds)
        return self.finish()


# Unconstrained flows share the cores by chance. They are there to catch faults of buffers.
_TCP = replace(
    bit_rate("tcp", "bulk TCP"),
    unconstrained_tolerance=0.15,
    feels_if_unconstrained=Topic.TCP_WINDOW,
)

WORKLOADS = [
    Workload(
        "tcp",
        (_TCP,),
        forms=("peak", "quiet", "unconstrained"),
        probe=GeneratedFlow,
        tool_probe=TcpProbe,
        traffic=Traffic("bulk", ("gigabits",)),
        order=100,
        has_streams=True,
        writes_single_packets=True,
        repeats_on_ipv6=True,
    ),
    coarse_workload(
        # These streams share the cores by chance too. Lock contention costs far more.
        bit_rate("tcp_streams", "bulk TCP with a stream for each core", tolerance=0.15),
        Traffic("bulk", ("gigabits",), on_every_core=True),
        GeneratedFlow,
        order=140,
        form="unconstrained",
    ).feeling(Topic.TCP_WINDOW),
]
