"""Full-size UDP at an offered rate, and the highest such rate that loses little."""

import signal
import time

from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.tools import iperf3
from fabricbench.agent.probes.tools.rate_search import MOST_LOSS, Offer, highest_rate
from fabricbench.agent.program import holds_within
from fabricbench.model.declaring import bit_rate
from fabricbench.model.workloads import (
    LONGEST_FLOW_SECONDS,
    SENDER_BOUND,
    Length,
    Reading,
    Workload,
)

_PAYLOAD_BYTES = 1472
# By default iperf3 sends each millisecond's packets as one burst, which fills a socket's buffer.
_IPERF3_OPTIONS = ["-u", "-l", str(_PAYLOAD_BYTES), "--pacing-timer", "100", "-i", "0"]
_SILENCE_SECONDS = 0.02


class OfferedProbe(Probe):
    """iperf3 sends at the load's `rate`, and the receiver's kernel counts what arrives."""

    def peak(self, length: Length) -> Reading:
        offer = self.offer(self.load.rate, length.offer_seconds)
        if not offer.received:
            raise self.route.dead("udp delivers nothing")
        return Reading(
            {"udp_sent": offer.sent, "udp_received": offer.received},
            {"loss": offer.loss, SENDER_BOUND: offer.is_sender_bound},
        )

    def offer(self, rate: float | None, seconds: float) -> Offer:
        """Send at `rate` Gbit/s for that long. With a rate of None, send as fast as possible."""
        route = self.route
        arrived_before = self._packets_arrived()
        bandwidth = ["-b", str(round((rate or 0) * 1e9)), "-t", str(LONGEST_FLOW_SECONDS)]
        stream = iperf3.start(route, [*_IPERF3_OPTIONS, *bandwidth])
        self.receivers = [stream.server]  # `drain` waits for it, so nothing unread counts as lost

        def packets_sent() -> int:
            _, bytes_written = stream.client.bytes_moved()
            return bytes_written // _PAYLOAD_BYTES

        if not holds_within(route.timeout, packets_sent, stream.server):
            raise route.dead("udp does not start")
        sent_at_start, start = packets_sent(), time.monotonic()
        time.sleep(seconds)
        sent_at_end, end = packets_sent(), time.monotonic()

        # With the sender stopped, no packet is under way when the two ends are counted.
        stream.client.signal(signal.SIGSTOP)
        arrived = self._packets_arrived_once_silent() - arrived_before - self._greetings
        loss = 1 - arrived / packets_sent()
        stream.server.require_alive()
        stream.server.kill()
        stream.client.kill()
        bits_sent = max(1, sent_at_end - sent_at_start) * _PAYLOAD_BYTES * 8
        return Offer(rate, bits_sent / (end - start) / 1e9, loss)

    @property
    def _greetings(self) -> int:
        """The datagrams with which iperf3's ends greet each other. On loopback, both count."""
        return 2 if self.route.receiver.interface == "lo" else 1

    def _packets_arrived(self) -> int:
        """Return the receiver's running total of UDP packets."""
        counters = self.route.receiver.place.protocol_counters()
        # A packet that finds the receiving program's buffer full was not lost by the fabric.
        return counters["Udp:InDatagrams"] + counters["Udp:RcvbufErrors"]

    def _packets_arrived_once_silent(self) -> int:
        """Wait until the receiver's total stops rising, and return it."""
        deadline = time.monotonic() + self.route.timeout
        previous, arrived = None, self._packets_arrived()
        while arrived != previous and time.monotonic() < deadline:
            self.drain()
            time.sleep(_SILENCE_SECONDS)
            previous, arrived = arrived, self._packets_arrived()
        return arrived


class PdrProbe(OfferedProbe):
    """A search over offered rates finds the partial drop rate."""

    def peak(self, length: Length) -> Reading:
        best = highest_rate(lambda rate: self.offer(rate, length.offer_seconds))
        if not best:
            raise self.route.dead(f"udp loses more than {MOST_LOSS:.1%} at every rate")
        return Reading({"pdr": best.sent}, {"loss": best.loss, SENDER_BOUND: best.is_sender_bound})


WORKLOADS = [
    Workload(
        "pdr",
        (bit_rate("pdr", "the highest UDP rate with at most 0.5% loss"),),
        in_gate=False,
        probe=PdrProbe,
        order=125,
    ),
    Workload(
        "offered",
        (
            bit_rate("udp_sent", "the UDP that is sent"),
            bit_rate("udp_received", "the UDP that arrives"),
        ),
        in_gate=False,
        probe=OfferedProbe,
        order=130,
    ),
]
