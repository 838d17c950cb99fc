"""`--traffic tools`: the standard tools as flows that take turns."""

import sys
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from traffic import TCP_PAYLOAD_SHARE, assert_reads, one_reading, shape

from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from fabricbench.topology import FIRST_PORT
from topologies.namespace_link import veth


@pytest.fixture(scope="module")
def shared_run(local_plan, tmp_path_factory):
    """Make this file's workbenches send their traffic with the standard tools."""
    with closing(Run(replace(local_plan, traffic="tools"), tmp_path_factory.mktemp("logs"))) as run:
        yield run


@pytest.mark.parametrize(
    ("workload", "mbit", "burst", "expected", "within"),
    [
        ("tcp", 200, "16k", 0.2 * TCP_PAYLOAD_SHARE, 0.04),
        ("udp", 8, "1600", 1e3 / 106, 0.05),  # kpps, of frames of 106 bytes
        ("latency", 1, "400", 130 * 8, 0.04),  # µs for a request of 130 bytes
        ("connect", 2, "400", 250 / (74 + 3 * 66), 0.1),  # kconn/s: SYN, ACK, FIN and ACK
    ],
)
def test_a_figure_is_what_a_known_cap_allows(workbench, workload, mbit, burst, expected, within):
    fabric = workbench.fabric(veth())
    longest_wait = "20ms" if mbit > 8 else "2ms"
    cap = partial(shape, fabric, "left", "eth0", mbit, burst, longest_wait)

    assert_reads(expected, within, fabric, Load(workload, "quiet"), cap)


def test_iperfs_connections_leave_the_namespace_with_a_real_hosts_time_wait(workbench):
    fabric = workbench.fabric(veth())
    build = workbench.sampler.next_build(fabric.side)
    setting = partial(build.run, "left", "sysctl", "-n", "net.ipv4.tcp_max_tw_buckets")
    before = setting()
    one_reading(fabric, Load("connect", "quiet"))
    assert int(setting()) == int(before) > 0


def test_other_tcp_at_the_sender_is_not_taken_for_the_start_of_a_latency_flow(workbench):
    fabric = workbench.fabric(veth())
    client = "until iperf3 -c 127.0.0.1 -p 999 -b 1M -l 100 -N -t 30; do sleep 0.05; done"
    fabric.run("left", "sh", "-c", f"iperf3 -s -p 999 & {client} &")
    assert one_reading(fabric, Load("latency", "quiet")).values["latency"] > 0


def test_a_latency_flow_takes_a_port_that_an_earlier_one_left_in_time_wait(workbench):
    fabric = workbench.fabric(veth())
    hang_up_first = (
        f"import socket; server = socket.create_server(('10.77.0.2', {FIRST_PORT} + n)); "
        "client = socket.create_connection(server.getsockname()); "
        "server.accept()[0].close(); client.close()"
    )
    fabric.run("right", sys.executable, "-c", f"for n in range(8): {hang_up_first}")
    assert fabric.run("right", "ss", "-Htn", "state", "time-wait").count("\n") == 8
    assert one_reading(fabric, Load("latency", "quiet")).values["latency"] > 0
