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
def ovn_topology(workbench):
    """Give a function that makes a bundled OVN topology, with offloads on the kernel datapath."""
    offloads = workbench.plan.target.datapath == "kernel"
    return lambda name, size=0: ovn(name, size, offloads)


def with_central(topology, **fields):
    """Return the topology with these fields of its OvnCentral replaced."""
    nodes = [
        replace(node, **fields) if isinstance(node, OvnCentral) else node for node in topology.nodes
    ]
    return replace(topology, nodes=tuple(nodes))


def resets_sent_by(fabric, pod):
    counters = fabric.run(pod, "nstat", "-asz", "TcpOutRsts")
    return int(re.search(r"TcpOutRsts +(\d+)", counters)[1])


@pytest.mark.parametrize(
    ("name", "is_tunnelled", "ttl"),
    [("one_chassis", False, 64), ("two_chassis", True, 64), ("router", True, 63)],
)
def test_traffic_takes_its_path(workbench, ovn_topology, name, is_tunnelled, ttl):
    fabric = workbench.fabric(ovn_topology(name))
    address = fabric.topology.addressed_port("right").address.partition("/")[0]
    assert f"ttl={ttl}" in fabric.run("left", "ping", "-c1", "-i0.2", "-w10", address)
    moved = bytes_crossing(fabric, "forward")
    assert moved["right", "eth0"] > A_FLOW
    assert (moved["node2", "wire"] > A_FLOW) == is_tunnelled


def test_the_acls_are_all_there_and_admit_only_the_probes(workbench, ovn_topology):
    fabric = workbench.fabric(ovn_topology("acls", 40))
    assert fabric.run("host", "ovn-nbctl", "acl-list", "10.77.1.0/24").count("to-lport") == 40
    assert bytes_crossing(fabric, "forward")["right", "eth0"] > A_FLOW
    assert "dst=10.77.1.3" in fabric.run("node2", "ovs-appctl", "dpctl/dump-conntrack")
    assert knock(fabric, "left", "10.77.1.3", FIRST_PORT + 99) == "open"
    assert knock(fabric, "left", "10.77.1.3", 22) == "dropped"


def test_a_denying_acl_kills_the_path(workbench, ovn_topology):
    workbench.fabric(with_central(ovn_topology("two_chassis"), acls=(Acl(2000, "ip4", "drop"),)))
    with pytest.raises(DeadTraffic, match="ping gets no reply"):
        workbench.sample([])


def test_a_load_balancers_backends_are_the_ones_that_answer(workbench, ovn_topology):
    service = Service(VIP, ("10.77.2.2", "10.77.2.3"))  # These are the pods "right" and "second".
    usual = with_central(ovn_topology("services", 1), services=(service,))
    more_pods = {"second": "10.77.2.3/24", "idle": "10.77.2.4/24"}
    more_links = [pod_port(pod, address, 2) for pod, address in more_pods.items()]
    more_routes = [IpRoute(pod, "default", "10.77.2.1") for pod in more_pods]
    fabric = workbench.fabric(
        replace(
            usual,
            nodes=(*usual.nodes, *map(Namespace, more_pods)),
            links=(*usual.links, *more_links),
            routes=(*usual.routes, *more_routes),
        )
    )
    # Nothing listens, so whichever pod gets a connection answers it with a reset.
    assert {knock(fabric, "left", VIP, port) for port in range(80, 110)} == {"open"}
    from_backends = [resets_sent_by(fabric, "right"), resets_sent_by(fabric, "second")]
    assert min(from_backends) > 0
    assert sum(from_backends) == 30
    assert resets_sent_by(fabric, "idle") == 0


def test_a_new_port_is_timed_until_its_first_packet(workbench, ovn_topology):
    fabric = workbench.fabric(ovn_topology("router"))
    # northd stands still for two seconds from the moment that it is shown the first new port.
    await_port = "until ovn-nbctl show | grep -q spare1; do sleep 0.01; done"
    # After `resume`, northd 23.03 may sleep on until something else wakes it, as `status` does.
    resume = "ovn-appctl -t ovn-northd resume; ovn-appctl -t ovn-northd status"
    fabric.run("host", "ovn-appctl", "-t", "ovn-northd", "pause")
    fabric.run("host", "sh", "-c", f"({await_port}; sleep 2; {resume}) >/dev/null 2>&1 &")
    assert one_reading(fabric, Load("port_up", "peak")).values["port_up"] > 2000 / 3


def test_without_ovn_its_experiments_are_left_out_unless_they_are_named(suite):
    def collected(*selection):
        before = suite.without("ovn-northd")
        return suite.call("run", "--collect-only", "-q", *selection, before=before).stdout

    assert not re.search("test_ovn_network|test_overlay_tunnel", collected())
    assert "test_ovn_network" in collected("-k", "ovn or ovs_chain")
    assert "test_overlay_tunnel" in collected("-k", "wireguard")
