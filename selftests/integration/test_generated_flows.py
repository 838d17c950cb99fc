"""The generator's figures against known caps."""

from functools import partial

import pytest
from traffic import TCP_PAYLOAD_SHARE, UDP_PAYLOAD_SHARE, assert_reads, shape

from fabricbench.model.workloads import Load
from topologies.namespace_link import linux_bridge, ovs_veth, veth


@pytest.mark.parametrize(
    ("workload", "form", "mbit", "burst", "expected", "within"),
    [
        ("tcp_streams", "unconstrained", 200, "16k", 0.2 * TCP_PAYLOAD_SHARE, 0.05),
        ("udp", "quiet", 8, "1600", 1e3 / 106, 0.03),  # kpps, of frames of 106 bytes
        ("udp_mtu", "quiet", 50, "16k", 0.05 * UDP_PAYLOAD_SHARE, 0.03),
        ("udp_gso", "quiet", 50, "16k", 0.05 * UDP_PAYLOAD_SHARE, 0.03),
        ("udp_fragments", "quiet", 50, "16k", 0.05 * 10_000 / 10_246, 0.03),
        ("nuttcp", "quiet", 50, "16k", 0.05 * TCP_PAYLOAD_SHARE, 0.04),
        ("connect", "quiet", 2, "400", 250 / (74 + 2 * 66), 0.1),  # kconn/s: SYN, ACK and FIN
        ("latency", "quiet", 1, "400", 130 * 8, 0.03),  # µs for a request of 130 bytes
    ],
)
def test_a_figure_is_what_a_known_cap_allows(
    workbench, workload, form, mbit, burst, expected, within
):
    fabric = workbench.fabric(veth())
    longest_wait = "100ms" if mbit > 8 else "2ms"
    cap = partial(shape, fabric, "left", "eth0", mbit, burst, longest_wait)
    assert_reads(expected, within, fabric, Load(workload, form), cap)


def test_a_long_queue_that_never_blocks_the_sender_gives_its_rate(workbench):
    fabric = workbench.fabric(ovs_veth())
    cap = partial(shape, fabric, "host", "to-right", 10, "3000", "20ms")
    assert_reads(0.01 * UDP_PAYLOAD_SHARE, 0.08, fabric, Load("udp_mtu", "quiet"), cap)


def test_latency_under_load_is_the_length_of_a_queue_that_the_bulk_flow_fills(workbench):
    fabric = workbench.fabric(linux_bridge())

    def queue():
        fabric.run("left", "sysctl", "-w", "net.ipv4.tcp_congestion_control=reno")
        shape(fabric, "host", "to-right", 50, "3000", "10ms")

    # Reno keeps the queue between half full and full, which is a wait of 5 to 10 ms.
    assert_reads(7500, 0.45, fabric, Load("latency_loaded", "unconstrained"), queue)


def test_a_heartbeat_counts_the_share_of_pings_that_a_filter_drops(workbench):
    fabric = workbench.fabric(veth())
    rule = "type filter hook input priority 0; meta l4proto udp numgen inc mod 4 == 0 drop;"
    lossy = partial(fabric.run, "right", "nft", f"table ip t {{ chain c {{ {rule} }}; }}")
    assert_reads(250, 0.05, fabric, Load("heartbeat", "quiet"), lossy)
