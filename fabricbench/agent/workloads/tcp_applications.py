"""TCP as applications use it: short transfers, reused ports, and several ways of writing."""

from fabricbench.agent.probes.generated import CountedFlow, GeneratedFlow
from fabricbench.model.declaring import (
    application_workload,
    bit_rate,
    connection_rate,
    fault_share,
    wait,
)
from fabricbench.model.topics import Topic
from fabricbench.model.workloads import Traffic


def _short_connections(per_turn: int, **options: int) -> Traffic:
    """Describe connections that each carry one request and its response."""
    all_options = (("exchange", 1), *options.items())
    return Traffic("connections", ("thousands", "failed"), all_options, per_turn=per_turn)


def _writes(size: int, **options: int) -> Traffic:
    """Describe a bulk flow in writes of that size."""
    # With Nagle's algorithm, flows settle into rhythms of different speeds.
    return Traffic("bulk", ("gigabits",), (("size", size), ("no_delay", 1), *options.items()))


WORKLOADS = [
    application_workload(
        (
            # A first window of one segment costs far more than this tolerance.
            connection_rate("tcp_transfers", "the rate of short TCP transfers", tolerance=0.2),
            # A transfer fails if it is reset, hangs or is corrupted. One is too many.
            fault_share(
                "tcp_transfers_failed", "the share of short transfers that fail", "Connections"
            ),
        ),
        _short_connections(per_turn=30, transfers=1),
        CountedFlow,
        order=300,
    ).feeling(Topic.TCP_WINDOW),
    application_workload(
        (
            # A tracker that refuses a used port costs a second.
            connection_rate(
                "tcp_reconnect", "the rate of connections from reused ports", tolerance=0.33
            ),
            fault_share(
                "tcp_reconnect_failed",
                "the share of failed connections from reused ports",
                "Connections",
            ),
        ),
        _short_connections(per_turn=24, same_ports=1),
        CountedFlow,
        order=305,
    ).feeling(Topic.CONNTRACK),
    application_workload(
        # `tcp` and `udp` hold the cost of a byte and of a packet to the default tolerance.
        (bit_rate("tcp_small_writes", "TCP in 200-byte writes", tolerance=0.2),),
        # TCP would join writes that are held up, and a slower fabric would then read as faster.
        _writes(200, apart=1),
        GeneratedFlow,
        order=310,
    ),
    application_workload(
        # This is for pages that are copied after all.
        (bit_rate("tcp_sendfile", "TCP sent from a file", tolerance=0.2),),
        _writes(32768, sendfile=1),
        GeneratedFlow,
        order=315,
    ),
    application_workload(
        # A queue or a rate that both directions share costs half.
        (bit_rate("tcp_duplex", "TCP in both directions at once", tolerance=0.25),),
        _writes(32768, echo=1),
        GeneratedFlow,
        order=320,
    ).feeling(Topic.QUEUEING),
    application_workload(
        # The wait is a delayed ACK's 40 ms, or nothing, or a timeout.
        (
            wait(
                "tcp_split_request", "the wait for a request in two writes", tolerance=0.33, base=2
            ),
        ),
        Traffic("requests", ("wait",), (("split", 1),), per_turn=1),
        CountedFlow,
        order=390,
        manner="at_once",
        turns=1,
    ),
]
