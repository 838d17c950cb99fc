"""TCP throughput, by iperf3."""

import math
import time

from fabricbench.agent.probes.tcp_settings import (
    QUIET_CONGESTION,
    QUIET_WINDOW_KIB,
    WRITE_WHEN_COUNTING,
    flow_settings,
    one_packet,
    writes_single_packets,
)
from fabricbench.agent.probes.tools.iperf3 import Iperf3Probe
from fabricbench.model.workloads import Length, Reading

_RAMP_SECONDS = 0.1
_ROUND_TRIPS = 50  # so that slow start is a small part of a peak


class TcpProbe(Iperf3Probe):
    item = "byte"
    warm_after = 256 * 1024
    burst = 128 * 1024  # a quiet flow's window

    @property
    def write_size(self) -> int | None:
        return WRITE_WHEN_COUNTING if self.route.fabric.target.clock == "instructions" else None

    def peak(self, length: Length) -> Reading:
        ramp = _ROUND_TRIPS * self.route.fabric.topology.round_trip_seconds
        seconds = max(length.seconds, math.ceil(ramp))
        if self.load.streams > 1:
            # They start one after another, so the sum of their own reports would be too high.
            return self._counted_peak(seconds)
        _, result, spent = self.run_plainly([], seconds)
        return Reading(
            {"tcp": result.received_bits_per_second / 1e9},
            {
                "retransmits": result.retransmits or 0,
                **self.cpu_counts(spent, result.seconds, result.received_bytes or 0),
            },
            {"congestion": result.congestion or "unknown"},
        )

    def launch(self) -> None:
        options = (
            ["-w", f"{QUIET_WINDOW_KIB}K", "-C", QUIET_CONGESTION]
            if self.load.form == "quiet"
            else []
        )
        if self.write_size:
            options += ["-l", str(self.write_size)]
        elif writes_single_packets(self.route, self.load):
            options += ["-l", str(one_packet(self.route)), "--no-delay"]
        self.start_flow(options)

    def warm(self) -> None:
        self.run_until(lambda: min(self.bytes_received()) > self.warm_after)
        super().warm()

    def progress(self) -> dict[str, float]:
        return {"done": sum(self.bytes_received())}

    def summarize(self, totals: dict[str, float]) -> Reading:
        settings = flow_settings(self.route, self.load)
        return Reading(
            {self.load.workload: 8 * totals["done"] / totals["seconds"] / 1e9}, settings=settings
        )

    def _counted_peak(self, seconds: float) -> Reading:
        """By the receivers' counts: iperf3 times only its own stream."""
        self.launch()
        self.warm()
        self.resume()
        time.sleep(_RAMP_SECONDS)
        self.slice(0, seconds)
        return self.close()
