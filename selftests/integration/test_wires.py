"""Tunnels, shaped links and IPv6 addresses. selftests/system has those that need a guest."""

from dataclasses import replace

import pytest
from traffic import A_FLOW, TCP_PAYLOAD_SHARE, assert_reads, bytes_crossing

from fabricbench.model.messages import CloseFlow, OpenFlow, SliceFlow, WarmFlow
from fabricbench.model.workloads import DIRECTIONS, Load
from fabricbench.topology import Veth, Wire
from topologies.endpoints import LEFT, RIGHT
from topologies.namespace_link import veth
from topologies.overlay_tunnel import overlay


@pytest.mark.apart
def test_a_tunnels_traffic_crosses_its_underlay_with_a_header(workbench):
    fabric = workbench.fabric(overlay("vxlan"))
    assert "mtu 1450" in fabric.run("left", "ip", "link", "show", "tun0")
    moved = bytes_crossing(fabric, "forward")
    assert moved["right", "eth0"] > moved["right", "tun0"] > A_FLOW


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_wires_rate_holds_each_way(workbench, direction):
    capped_link = Veth(LEFT, RIGHT, wire=Wire(mbit=40))
    fabric = workbench.fabric(replace(veth(), links=(capped_link,)))
    load = Load("tcp", "quiet", direction)
    assert_reads(0.04 * TCP_PAYLOAD_SHARE, 0.1, fabric, load, lambda: fabric.run("left", "true"))


@pytest.mark.apart
def test_ipv6_traffic_goes_to_a_ports_own_address(workbench):
    left = replace(LEFT, address6="2001:db8::1/64")
    right = replace(RIGHT, address6="2001:db8::2/64")
    fabric = workbench.fabric(replace(veth(), links=(Veth(left, right),)))
    build = workbench.sampler.next_build(fabric.side)
    load = Load("tcp", "quiet", ip=6)
    for request in (OpenFlow(load), WarmFlow(load), SliceFlow(load, 0, 0.01, False)):
        build.send(request).result()
    assert "[2001:db8::2]:" in build.run("left", "ss", "-tn")
    assert build.send(CloseFlow(load)).result().values["tcp"] > 0


@pytest.mark.apart
def test_without_netem_a_delay_says_where_to_get_it(suite):
    environment = suite.stand_in("tc", "echo 'Error: Specified qdisc kind is unknown.' >&2; exit 2")
    chosen = ("-k", "namespace_link and floor and linux_bridge", "--profile=smoke")
    ran = suite.run(*chosen, "--delay=0,20 ms", env=environment)
    assert ran.outcomes == ["passed", "skipped"], ran.output
    assert "has no netem: boot a distribution's with --kernel" in ran.said
