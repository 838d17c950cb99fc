"""New TCP connections, one after another. Each walks the rules, and may need an upcall."""

from fabricbench.agent.probes.flow import Counts, rate_of
from fabricbench.agent.probes.generated import GeneratedFlow
from fabricbench.agent.probes.tools.signalled import SignalledFlow
from fabricbench.host.programs import require
from fabricbench.model.declaring import coarse_workload, connection_rate
from fabricbench.model.workloads import LONGEST_FLOW_SECONDS, Reading, Traffic, Workload

_MOST_CONNECTIONS = 10_000_000
_NO_REPORTS = ["-x", "CDMSV"]
_TIME_WAIT_LIMIT = "ipv4/tcp_max_tw_buckets"


class ConnectProbe(SignalledFlow):
    """iperf 2 connects and closes, as fast as it can."""

    item = "connection"
    warm_after = 20
    burst = 1

    def launch(self) -> None:
        route = self.route
        # iperf closes first, so with TIME_WAIT its rate would show how soon the ports run out.
        ends = (route.sender.place, route.receiver.place)
        self._limits_before = {place: place.sysctl(_TIME_WAIT_LIMIT) or "0" for place in ends}
        for place in ends:
            place.set_sysctl(_TIME_WAIT_LIMIT, "0")

        iperf = [require("iperf"), *_NO_REPORTS]
        listen = [*iperf, "-s", "-B", route.receiver.address]
        server, port = route.serve(lambda port: [*listen, "-p", str(port), "--connect-only"])
        client = [*iperf, "-c", route.destination, "-p", str(port)]
        client += [f"--connect-only={_MOST_CONNECTIONS}", "-t", str(LONGEST_FLOW_SECONDS)]
        self.receivers = [server]
        self.senders = [route.sender.place.spawn(client)]

    def end(self) -> None:
        """End the probe, and restore the limit on TIME_WAIT sockets once iperf is dead."""
        super().end()
        for place, limit in self._limits_before.items():
            place.set_sysctl(_TIME_WAIT_LIMIT, limit)

    def progress(self) -> Counts:
        """Count the handshakes that the receiver has completed. iperf counts failed ones too."""
        return {"done": self.route.receiver.place.protocol_counters()["Tcp:PassiveOpens"]}

    def summarize(self, totals: Counts) -> Reading:
        return Reading({"connect": rate_of(totals) / 1e3})


WORKLOADS = [
    Workload(
        "connect",
        (connection_rate("connect", "the rate of new TCP connections"),),
        forms=("peak", "quiet"),
        probe=GeneratedFlow,
        tool_probe=ConnectProbe,
        traffic=Traffic("connections", ("thousands",)),
        order=115,
    ),
    coarse_workload(
        # `connect` and `latency` hold its two parts to the default tolerance.
        connection_rate(
            "connect_exchange", "the rate of connections with one request each", tolerance=0.1
        ),
        Traffic("connections", ("thousands",), (("exchange", 1),)),
        GeneratedFlow,
        order=165,
    ),
]
