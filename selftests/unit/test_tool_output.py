"""The output of iperf3, ping, sockperf and nuttcp is read, and a broken one gives no figure."""

import json

import pytest

from fabricbench.agent.probes.ping import PingSummary, parse_ping
from fabricbench.agent.probes.tools.iperf3_output import parse_iperf3
from fabricbench.agent.workloads.latency import parse_round_trips
from fabricbench.agent.workloads.nuttcp import parse_nuttcp
from fabricbench.errors import FabricError


def iperf3(end, version="3.12", server=False, reverse=0, **more):
    """Return the JSON that iperf3 prints for a test of two seconds, with that `end` section."""
    test = {"duration": 2, "bytes": 0, "blocks": 0, "blksize": 100, "reverse": reverse}
    start = {"version": f"iperf {version}", "test_start": test}
    if server:
        start["accepted_connection"] = {}
    return json.dumps({"start": start, "end": end, **more})


def sums(sent, received, seconds=2.0):
    return {
        "sum_sent": {"bytes": sent, "seconds": seconds, "retransmits": 7},
        "sum_received": {"bytes": received, "seconds": seconds, "lost_packets": 0},
    }


def test_the_rate_is_the_receivers_and_loss_comes_from_bytes():
    result = parse_iperf3("a notice\n" + iperf3(sums(1000, 750)) + "\nanother")
    assert (result.received_bits_per_second, result.loss, result.retransmits) == (3000, 0.25, 7)


def test_a_server_does_not_know_what_was_sent():
    result = parse_iperf3(iperf3(sums(0, 750), server=True))
    assert (result.sent_bytes, result.received_bytes, result.loss) == (None, 750, None)


def test_before_3_11_only_the_receiver_knows_what_udp_delivered():
    end = {"sum": {"bytes": 1000, "seconds": 2.0}}
    intervals = [{"sum": {"bytes": 300, "end": second}} for second in (1.0, 2.0)]
    assert parse_iperf3(iperf3(end, "3.9")).received_bytes is None
    assert parse_iperf3(iperf3(end, "3.9", server=True, intervals=intervals)).received_bytes == 600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (iperf3(sums(1, 1), error="unable to connect"), "unable to connect"),
        (iperf3(sums(1, 1, seconds=0.5)), r"stopped after 0\.50 of 2 s"),
        (iperf3(sums(1, 1), "3.1.6"), r"iperf 3\.1\.6 is too old"),
        (iperf3(sums(1, 1, seconds=None)), "no whole result"),
        (iperf3(sums(1, 1))[:-9], "no whole result"),
        ("", "no whole result"),
    ],
)
def test_a_failed_iperf3_gives_no_figure(text, message):
    with pytest.raises(FabricError, match=message):
        parse_iperf3(text)


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        (
            "4 packets transmitted, 3 received, 25% loss\nrtt min/avg/max/mdev = 1/2.5/4/1 ms",
            PingSummary(4, 3, 2.5),
        ),
        (
            "2 packets transmitted, 2 packets received\nround-trip min/avg/max = 0.1/0.2/0.3 ms",
            PingSummary(2, 2, 0.2),
        ),
        ("5 packets transmitted, 0 received, +5 errors", PingSummary(5, 0, None)),
    ],
)
def test_the_summaries_of_both_pings_are_read(text, summary):
    assert parse_ping(text) == summary


def test_sockperf_rows_are_told_from_its_prose():
    log = "sockperf: 1, 2, 3, 4\npacket, txTime, rxTime, rtt\n0, 2.1, 2.2, 44.5\n1, 2.2, 2.3, 7.0\n"
    assert parse_round_trips(log) == [44.5, 7.0]


def test_nuttcps_line_gives_its_rate_retransmits_and_round_trip():
    result = parse_nuttcp(
        "megabytes=100.0000 real_seconds=2.00 rate_Mbps=419.4304 tx_cpu=46 rx_cpu=7 "
        "retrans=3 cwnd=237 rtt_ms=0.15\n"
    )
    assert result.received_bytes == 100 * 2**20
    assert result.gigabits_per_second == pytest.approx(0.4194304)
    assert result.counts == {"retransmits": 3, "rtt_us": 150}


@pytest.mark.parametrize(
    "text",
    ["", "nuttcp-t: Error: connect", "megabytes=1.0 real_seconds=1.00 rate_Mbps=8.4 tx_cpu=4"],
)
def test_nuttcp_without_the_receivers_figures_is_no_result(text):
    with pytest.raises(FabricError, match="no whole result"):
        parse_nuttcp(text)
