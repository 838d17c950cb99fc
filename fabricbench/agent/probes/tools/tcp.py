"""TCP throughput, by iperf3."""

import math
import time

from fabricbench.agent.probes.tcp_settings import (
    QUIET_CONGESTION,
    QUIET_WINDOW_KIB,
    WRITE_WHEN_COUNTING,
    flow_settings,
)
from fabricbench.agent.probes.tools.iperf3 import Iperf3Probe
from fabricbench.model.workloads import Length, Reading

# A flow that has moved so much after so long is at its full speed.
_RAMP_SECONDS, _RAMP_BYTES = 0.1, 8_000_000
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
            return self._counted_peak(seconds, seconds)
        if length.brief_seconds and self.route.joins_namespaces and not ramp:
            return self._counted_peak(length.brief_seconds, seconds)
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
        self.start_flow(options)

    def warm(self) -> None:
        self.run_until(lambda: min(self.bytes_received()) > self.warm_after)
        super().warm()

    def progress(self) -> dict[str, float]:
        return {"done": sum(self.bytes_received())}

    def summarize(self, totals: dict[str, float]) -> Reading:
        settings = flow_settings(self.load.form)
        return Reading(
            {self.load.workload: 8 * totals["done"] / totals["seconds"] / 1e9}, settings=settings
        )

    def _counted_peak(self, seconds: float, if_slow: float) -> Reading:
        """By the receivers' counts: iperf3 times only whole seconds, and only its own stream."""
        self.launch()
        self.warm()
        self.resume()
        share = min(1, 2 * seconds / _RAMP_SECONDS)
        time.sleep(share * _RAMP_SECONDS)
        self.slice(0, seconds if self.progress()["done"] > share * _RAMP_BYTES else if_slow)
        reading, sender = self.close(), self.route.sender.place
        reading.settings["congestion"] = sender.sysctl("ipv4/tcp_congestion_control") or ""
        return reading
