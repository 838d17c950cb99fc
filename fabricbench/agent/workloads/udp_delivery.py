"""Numbered datagrams, which show whether each arrives once, whole, in order and unchanged."""

import time

from fabricbench.agent.probes import scheduling
from fabricbench.agent.probes.base import Probe, Turn, tasks_of
from fabricbench.agent.probes.flow import Counts
from fabricbench.agent.probes.generated import CountedFlow
from fabricbench.model.declaring import application_workload, fault_share, packet_rate
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Metric, Reading, Statistic, Traffic


class NumberedFlow(CountedFlow):
    """The generator sends batches of numbered datagrams, and asks the receiver after each."""

    def place(self) -> bool:
        """Put the flow on one core, on either clock, with the sender first in line."""
        is_placed = Probe.place(self)
        if is_placed:
            scheduling.send_first(tasks_of(self.senders), self.downstream)
        return is_placed

    def run(self, turn: Turn) -> None:
        deadline = time.monotonic() + turn.seconds
        super().run(turn)
        # A quick fabric gets more datagrams, or they would all fit into a policer's burst.
        seconds_left = deadline - time.monotonic()
        if seconds_left > 0:
            self.slices.append(self.send(seconds_left))

    def summarize(self, totals: Counts) -> Reading:
        reading = super().summarize(totals)
        for fault, datagrams in _misdelivered(totals).items():
            reading.counts[f"{fault}_datagrams"] = datagrams
        return reading

    def statistics(self, totals: Counts) -> dict[str, float]:
        misdelivered = _misdelivered(totals)
        datagrams_by_fault = {
            **misdelivered,
            "misdelivered": sum(misdelivered.values()),
            "remarked": totals["remarked"],
            "translated": totals["translated"],
        }
        statistics = super().statistics(totals)
        for fault, datagrams in datagrams_by_fault.items():
            statistics[fault] = 1e4 * datagrams / totals["sent"]
        return statistics

    def delivered(self, sent: Counts, settle_seconds: float) -> Counts:
        """Use the receiver's counts that the sender has collected, and the wait for stragglers."""
        return {"done": sent["arrived"], "nanoseconds": sent["nanoseconds"] + sent["straggled"]}


def _misdelivered(totals: Counts) -> Counts:
    """Return the number of datagrams with each fault of delivery."""
    return {
        "lost": max(0, totals["sent"] - totals["done"] - totals["corrupted"]),
        "duplicated": totals["duplicated"],
        "reordered": totals["reordered"],
        "corrupted": totals["corrupted"],
    }


def _numbered(*faults: Statistic, per_turn: int = 512, **options: int) -> Traffic:
    """Describe numbered datagrams. The metrics are their rate and the share of each fault."""
    return Traffic("numbered", ("thousands", *faults), tuple(options.items()), per_turn=per_turn)


def _rate(name: str, description: str, tolerance: float) -> Metric:
    return packet_rate(name, description, tolerance, group="Delivery")


WORKLOADS = [
    application_workload(
        (
            # `udp` holds the cost of a packet to the default tolerance.
            _rate("udp_delivery", "the rate of numbered UDP packets", tolerance=0.2),
            fault_share("udp_loss", "UDP loss"),
            fault_share("udp_duplicates", "UDP duplication"),
            fault_share("udp_reordering", "UDP reordering"),
            fault_share("udp_corruption", "UDP corruption"),
            # RTP and hole punching need their source ports kept.
            fault_share("udp_ports_changed", "the share of UDP source ports rewritten"),
        ),
        _numbered("lost", "duplicated", "reordered", "corrupted", "translated", per_turn=1024),
        NumberedFlow,
        order=330,
    ).feeling(Topic.CONNTRACK, "udp_ports_changed"),
    application_workload(
        (
            # `udp_fragments` holds reassembly to 10%.
            _rate("udp_sizes", "the rate of UDP in many sizes", tolerance=0.33),
            # A fault of one size is 60 in 10,000.
            fault_share("udp_sizes_lost", "the loss of UDP in many sizes"),
            fault_share("udp_sizes_corrupted", "the corruption of UDP in many sizes"),
        ),
        _numbered("lost", "corrupted", sizes=1, per_turn=168),  # a turn sends each size once
        NumberedFlow,
        order=335,
    ).feeling(Topic.FRAGMENTS),
    application_workload(
        (
            # `connect` holds the cost of a new flow to the default tolerance.
            _rate("udp_new_flows", "the rate of new UDP flows", tolerance=0.25),
            fault_share("udp_new_flows_lost", "the loss of new UDP flows' first packets"),
        ),
        _numbered("lost", new_flows=1, per_turn=256),
        NumberedFlow,
        order=340,
    ).feeling(Topic.CONNTRACK),
    application_workload(
        (
            # A slow path costs several times as much.
            _rate("udp_multicast", "the rate of multicast", tolerance=0.2),
            fault_share("udp_multicast_faults", "the share of multicast lost or damaged"),
        ),
        _numbered("misdelivered", multicast=1),
        NumberedFlow,
        order=345,
        repeats_on_ipv6=True,
    ).feeling(Topic.MULTICAST),
    application_workload(
        (
            # Here too, a slow path costs several times as much.
            _rate("udp_broadcast", "the rate of broadcast", tolerance=0.2),
            fault_share("udp_broadcast_faults", "the share of broadcast lost or damaged"),
        ),
        _numbered("misdelivered", broadcast=1),
        NumberedFlow,
        order=350,
    ).feeling(Topic.MULTICAST),
    application_workload(
        (
            # A class that is held back holds up the whole turn.
            _rate("udp_marked", "the rate of UDP with DSCP and ECN marks", tolerance=0.2),
            # A fault of one class hits an eighth of the datagrams.
            fault_share("udp_marked_faults", "the share of marked UDP lost or damaged"),
            fault_share("udp_marks_changed", "the share of DSCP and ECN marks rewritten"),
        ),
        _numbered("misdelivered", "remarked", marks=1),
        NumberedFlow,
        order=355,
    ).feeling(Topic.MARKED_PACKETS),
]
