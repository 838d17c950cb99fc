"""Full-size UDP at an offered rate, by iperf3, and the highest rate that loses little."""

import signal
import time

from fabricbench.agent.probes.base import Probe
from fabricbench.agent.probes.tools import iperf3
from fabricbench.agent.probes.tools.rate_search import MOST_LOSS, Offer, highest_rate
from fabricbench.agent.program import holds_within
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, SENDER_BOUND, Length, Reading

_PAYLOAD = 1472
# By default it sends each millisecond's packets as one burst, which fills a socket's buffer.
_OPTIONS = ["-u", "-l", str(_PAYLOAD), "--pacing-timer", "100", "-i", "0"]
_SILENCE_SECONDS = 0.02


class OfferedProbe(Probe):
    def peak(self, length: Length) -> Reading:
        offer = self.offer(self.load.rate, length.offer_seconds)
        if not offer.received:
            raise self.route.dead("udp delivers nothing")
        return Reading(
            {"udp_sent": offer.sent, "udp_received": offer.received},
            {"loss": offer.loss, SENDER_BOUND: offer.is_sender_bound},
        )

    def offer(self, rate: float | None, seconds: float) -> Offer:
        """`rate` is in Gbit/s, and None is as fast as the sender can."""
        route, before = self.route, self._arrived()
        bandwidth = ["-b", str(round((rate or 0) * 1e9)), "-t", str(LONGEST_FLOW_SECONDS)]
        stream = iperf3.start(route, [*_OPTIONS, *bandwidth])
        self.receivers = [stream.server]  # what it has yet to read is not lost

        def sent() -> int:
            return stream.client.bytes_moved()[1] // _PAYLOAD

        if not holds_within(route.timeout, sent, stream.server):
            raise route.dead("udp does not start")
        first, start = sent(), time.monotonic()
        time.sleep(seconds)
        last, end = sent(), time.monotonic()
        # Every packet is then accounted for: none is under way at either count.
        stream.client.signal(signal.SIGSTOP)
        arrived = self._arrived_at_last() - before
        share = (arrived - self._greetings) / sent()
        stream.server.require_alive()
        stream.server.kill()
        stream.client.kill()
        sent_rate = max(1, last - first) * _PAYLOAD * 8 / (end - start) / 1e9
        return Offer(rate, sent_rate, 1 - share)

    @property
    def _greetings(self) -> int:
        """iperf3's ends greet each other with a datagram; on loopback both arrive here."""
        return 2 if self.route.receiver.interface == "lo" else 1

    def _arrived(self) -> int:
        """A packet that finds the receiving program's buffer full was not lost by the fabric."""
        counters = self.route.receiver.place.protocol_counters()
        return counters["Udp:InDatagrams"] + counters["Udp:RcvbufErrors"]

    def _arrived_at_last(self) -> int:
        deadline, previous = time.monotonic() + self.route.timeout, None
        while (arrived := self._arrived()) != previous and time.monotonic() < deadline:
            previous = arrived
            self.drain()
            time.sleep(_SILENCE_SECONDS)
        return arrived


class PdrProbe(OfferedProbe):
    def peak(self, length: Length) -> Reading:
        best = highest_rate(lambda rate: self.offer(rate, length.offer_seconds))
        if not best:
            raise self.route.dead(f"udp loses more than {MOST_LOSS:.1%} at every rate")
        return Reading({"pdr": best.sent}, {"loss": best.loss, SENDER_BOUND: best.is_sender_bound})
