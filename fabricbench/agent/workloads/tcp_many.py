"""Thousands of connections that are open at once, which show caps and tables that are walked."""

from fabricbench.agent.probes.base import Turn
from fabricbench.agent.probes.flow import Counts
from fabricbench.agent.probes.generated import CountedFlow, numbers
from fabricbench.model.declaring import application_workload, fault_share
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import (
    CONNECTIONS_HELD,
    LONGEST_FILL_SECONDS,
    Metric,
    Reading,
    Traffic,
)


class HeldConnections(CountedFlow):
    """The first turn opens all connections. Each later turn has one exchange on every one."""

    def options_of_sender(self) -> list[str]:
        """Ask for no more connections than the receiver, and a proxy on the way, can hold.

        The sender keeps within its own RLIMIT_NOFILE by itself.
        """
        room_at_receiver = numbers(self.ask(self.receivers[0], "room"))["sockets"]
        connections = min(room_at_receiver, self.traffic.flows, self.route.fabric.most_connections)
        return [f"flows={connections:.0f}"]

    def prepare(self) -> None:
        """Give nothing priority. With it, docker-proxy's threads can spin on one core for ever."""

    def run(self, turn: Turn) -> None:
        self.slices.append(self.send(LONGEST_FILL_SECONDS, quota=1))
        if not self.slices[-1]["open"]:
            raise self.dead("does not get through")

    def finish(self) -> Reading:
        """Close the connections a few at a time, where killing the sender would close them all."""
        self.ask(self.senders[0], "leave", LONGEST_FILL_SECONDS)
        return super().finish()

    def summarize(self, totals: Counts) -> Reading:
        reading = super().summarize(totals)
        reading.counts[CONNECTIONS_HELD] = self.slices[-1]["open"]
        return reading

    def statistics(self, totals: Counts) -> dict[str, float]:
        last = self.slices[-1]
        return super().statistics(totals) | {"lost": 1e4 * (1 - last["open"] / last["tried"])}


WORKLOADS = [
    application_workload(
        (
            Metric(
                "tcp_many",
                "kexchanges/s",
                "exchanges/Minstr",
                description="the rate of requests on thousands of open connections",
                group="Connections",
                tolerance=0.33,  # a table that is walked costs several times as much
            ),
            fault_share(
                "tcp_many_lost", "the share lost of thousands of open connections", "Connections"
            ),
        ),
        Traffic(
            "held",
            ("thousands", "lost"),
            (("exchange", 1), ("hangs_up", 1), ("flows", 3000)),
            per_turn=1,
        ),
        HeldConnections,
        order=410,
    ).feeling(Topic.CONNTRACK)
]
