"""A real OVN. Counts of packets show which way the traffic takes."""

import re
from dataclasses import replace

import pytest
from traffic import A_FLOW, bytes_crossing, knock, one_reading

from fabricbench.errors import DeadTraffic
from fabricbench.model.workloads import Load
from fabricbench.topology import FIRST_PORT, Acl, IpRoute, Namespace, OvnCentral, Service
from topologies.ovn_network import VIP, ovn, pod_port

pytestmark = pytest.mark.apart


@pytest.fixture
def path(workbench):
    return lambda name, size=0: ovn(name, size, workbench.plan.target.datapath == "kernel")


def with_central(topology, **fields):
    nodes = [replace(k, **fields) if isinstance(k, OvnCentral) else k for k in topology.nodes]
    return replace(topology, nodes=tuple(nodes))


@pytest.mark.parametrize(
    ("name", "is_tunnelled", "ttl"),
    [("one_chassis", False, 64), ("two_chassis", True, 64), ("router", True, 63)],
)
def test_traffic_takes_its_path(workbench, path, name, is_tunnelled, ttl):
    fabric = workbench.fabric(path(name))
    address = fabric.topology.addressed_port("right").address.partition("/")[0]
    assert f"ttl={ttl}" in fabric.run("left", "ping", "-c1", "-i0.2", "-w10", address)
    moved = bytes_crossing(fabric, "forward")
    assert moved["right", "eth0"] > A_FLOW
    assert (moved["node2", "wire"] > A_FLOW) == is_tunnelled


def test_the_acls_are_all_there_and_admit_only_the_probes(workbench, path):
    fabric = workbench.fabric(path("acls", 40))
    assert fabric.run("host", "ovn-nbctl", "acl-list", "10.77.1.0/24").count("to-lport") == 40
    assert bytes_crossing(fabric, "forward")["right", "eth0"] > A_FLOW
    assert "dst=10.77.1.3" in fabric.run("node2", "ovs-appctl", "dpctl/dump-conntrack")
    assert [knock(fabric, "left", "10.77.1.3", k) for k in (FIRST_PORT + 99, 22)] == [
        "open",
        "dropped",
    ]


def test_a_denying_acl_kills_the_path(workbench, path):
    workbench.fabric(with_central(path("two_chassis"), acls=(Acl(2000, "ip4", "drop"),)))
    with pytest.raises(DeadTraffic, match="ping gets no reply"):
        workbench.sample([])


def test_a_load_balancers_backends_are_the_ones_that_answer(workbench, path):
    usual = with_central(path("services", 1), services=(Service(VIP, ("10.77.2.2", "10.77.2.3")),))
    pods = {"second": "10.77.2.3/24", "idle": "10.77.2.4/24"}
    fabric = workbench.fabric(
        replace(
            usual,
            nodes=(*usual.nodes, *map(Namespace, pods)),
            links=(*usual.links, *(pod_port(k, address, 2) for k, address in pods.items())),
            routes=(*usual.routes, *(IpRoute(k, "default", "10.77.2.1") for k in pods)),
        )
    )
    assert {knock(fabric, "left", VIP, port) for port in range(80, 110)} == {"open"}
    resets = [
        int(re.search(r"TcpOutRsts +(\d+)", fabric.run(pod, "nstat", "-asz", "TcpOutRsts"))[1])
        for pod in ("right", "second", "idle")
    ]
    assert (min(resets[:2]) > 0, sum(resets), resets[2]) == (True, 30, 0)


def test_a_new_port_is_timed_until_its_first_packet(workbench, path):
    fabric = workbench.fabric(path("router"))
    # northd stands still for two seconds from the moment that it is shown the first new port.
    shown = "until ovn-nbctl show | grep -q spare1; do sleep 0.01; done"
    # After `resume`, northd 23.03 may sleep on until something else wakes it, as `status` does.
    resume = "ovn-appctl -t ovn-northd resume; ovn-appctl -t ovn-northd status"
    pause = f"{shown}; sleep 2; {resume}"
    fabric.run("host", "ovn-appctl", "-t", "ovn-northd", "pause")
    fabric.run("host", "sh", "-c", f"({pause}) >/dev/null 2>&1 &")
    assert one_reading(fabric, Load("port_up", "peak")).values["port_up"] > 2000 / 3


def test_without_ovn_it_is_left_out_unless_it_is_named(suite):
    def collected(*selection):
        before = suite.without("ovn-northd")
        return suite.call("run", "--collect-only", "-q", *selection, before=before).stdout

    assert not re.search("test_ovn_network|test_overlay_tunnel", collected())
    assert "test_ovn_network" in collected("-k", "ovn or ovs_chain")
    assert "test_overlay_tunnel" in collected("-k", "wireguard")
