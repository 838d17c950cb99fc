"""The fragments of a datagram reach the loaded switch's connection tracker by one port."""

import sys

import pytest

from selftests.integration.traffic import bytes_in
from topologies.loaded_switch import FLOATING, loaded_switch

pytestmark = pytest.mark.apart
DATAGRAMS = 24
SIZE = 10_000
SEND_FROM_MANY_PORTS = f"""
import socket, time
for _ in range({DATAGRAMS}):
    socket.socket(type=socket.SOCK_DGRAM).sendto(bytes({SIZE}), ("{FLOATING}", 9))
    time.sleep(0.02)
"""


def test_fragments_come_in_by_one_member_of_the_bond_whatever_their_source_port(workbench):
    offloads = workbench.plan.target.datapath == "kernel"
    fabric = workbench.fabric(loaded_switch(500, 20, offloads))
    build = workbench.sampler.next_build(fabric.side)
    ping = ("ping", "-c1", "-i0.2", "-w30", FLOATING)
    build.run("right", *ping)  # waits until LACP has come up

    def fragments_in():
        return [bytes_in(build, "host", member) // 1500 for member in ("up1", "up2")]

    before = fragments_in()
    build.run("right", sys.executable, "-c", SEND_FROM_MANY_PORTS)
    build.run("right", *ping)
    fewer, more = sorted(now - then for now, then in zip(fragments_in(), before, strict=True))
    assert more > DATAGRAMS
    assert fewer <= 2  # LACP's own frames use both members
