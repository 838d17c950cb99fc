"""The seven wirings: their paths and their security groups, with namespaces for endpoints."""

import pytest
from traffic import A_FLOW, assert_bytes_cross_the_path, bytes_crossing, knock

from fabricbench.errors import FabricError
from fabricbench.topology.drawing import hops
from topologies.vm_wiring import DIRECTIONS, WIRINGS

VM1 = "10.77.0.11"
VM2 = "10.77.0.12"
ROUTER = "10.77.0.1"
NEUTRON = pytest.mark.parametrize("wiring", ["neutron_veth", "neutron_internal"])


@pytest.mark.parametrize("wiring", WIRINGS)
def test_the_bytes_cross_every_device_of_each_path(workbench, wiring):
    fabric = workbench.fabric(WIRINGS[wiring]("namespace"))
    for direction in DIRECTIONS:
        assert_bytes_cross_the_path(fabric, direction)


def test_the_hybrids_path_is_the_published_one():
    links = [hop.link for hop in hops(WIRINGS["hybrid_veth"]("vm"), "vm_to_vm")[1:]]
    assert links == ["tap", "veth", "veth", "tap"]
    assert hops(WIRINGS["ovs"]("vm"), "host_to_vm")[-1].link == "virtualport"


@NEUTRON
def test_a_security_group_drops_a_forbidden_port(workbench, wiring):
    fabric = workbench.fabric(WIRINGS[wiring]("namespace"))
    assert knock(fabric, "vm1", VM2, 5201) == "open"
    assert knock(fabric, "vm1", VM2, 22) == "dropped"


@NEUTRON
def test_a_security_group_drops_a_spoofed_address(workbench, wiring):
    fabric = workbench.fabric(WIRINGS[wiring]("namespace"))
    fabric.run("vm1", "ip", "address", "add", "10.77.0.99/24", "dev", "eth0")
    fabric.run("vm1", "ping", "-c1", "-w5", "-I", VM1, ROUTER)
    with pytest.raises(FabricError, match="100% packet loss"):
        fabric.run("vm1", "ping", "-c1", "-w1", "-I", "10.77.0.99", ROUTER)
    assert "[1:84] -A src-vm1 -j DROP" in fabric.run("host", "iptables-save", "-c")


@NEUTRON
def test_the_hosts_traffic_starts_in_the_router_namespace_and_is_tagged(workbench, wiring):
    fabric = workbench.fabric(WIRINGS[wiring]("namespace"))
    assert "inet 10." not in fabric.run("host", "ip", "address")
    assert fabric.run("host", "ovs-vsctl", "get", "port", "qvo-vm1", "tag") == "1\n"
    assert bytes_crossing(fabric, "host_to_vm")["router", "qr"] > A_FLOW
