"""New TCP connections a second, one after another, by iperf 2."""

from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.host.programs import require
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, Reading

_MOST_CONNECTIONS = 10_000_000
_NO_REPORTS = ["-x", "CDMSV"]
_TIME_WAITS = "ipv4/tcp_max_tw_buckets"


class ConnectProbe(SignalledFlow):
    item = "connection"
    warm_after = 20
    burst = 1

    def launch(self) -> None:
        # iperf closes first, so with TIME_WAIT its rate would be how soon the ports run out.
        ends = (self.route.sender.place, self.route.receiver.place)
        self._time_waits = {place: place.sysctl(_TIME_WAITS) or "0" for place in ends}
        for place in ends:
            place.set_sysctl(_TIME_WAITS, "0")
        iperf, address = [require("iperf"), *_NO_REPORTS], self.route.receiver.address
        server, port = self.route.serve(
            lambda port: [*iperf, "-s", "-B", address, "-p", str(port), "--connect-only"]
        )
        client = [*iperf, "-c", self.route.destination, "-p", str(port)]
        client.append(f"--connect-only={_MOST_CONNECTIONS}")
        self.receivers = [server]
        self.senders = [self.route.sender.place.spawn([*client, "-t", str(LONGEST_FLOW_SECONDS)])]

    def end(self) -> None:
        super().end()
        for place, before in self._time_waits.items():
            place.set_sysctl(_TIME_WAITS, before)

    def progress(self) -> dict[str, float]:
        """Handshakes that the receiver has completed; iperf would count failed ones too."""
        return {"done": self.route.receiver.place.protocol_counters()["Tcp:PassiveOpens"]}

    def summarize(self, totals: dict[str, float]) -> Reading:
        return Reading({"connect": totals["done"] / totals["seconds"] / 1e3})
