"""A user's suite, with the claims, fixtures, markers and hooks of the first release's manual."""

import pytest

from fabricbench.api import Figure, delivers, is_no_slower, keeps, measure, sweep, throughput
from fabricbench.topology import (
    HOST,
    ArpEntry,
    Bystander,
    InternalPort,
    IpRoute,
    LinuxBridge,
    Namespace,
    OvsBridge,
    Patch,
    Port,
    Ruleset,
    Topology,
    TrafficPath,
    Veth,
)

DESK = Port("desk", address="10.1.0.2/24", mac="02:00:00:00:00:02", mtu=1400)
SERVER = Port("server", address="10.1.0.3/24", mtu=1400)
ENDS = (Namespace("desk"), Namespace("server"))


def cable(offloads=True):
    return Topology("cable", ENDS, (Veth(DESK, SERVER),), "desk", "server", offloads=offloads)


OFFICE = Topology(
    name="office",
    nodes=(
        *ENDS,
        Namespace("printer"),
        LinuxBridge("floor", "10.1.0.1/24"),
        OvsBridge("edge"),
        OvsBridge("core", flows="actions=normal\n"),
    ),
    links=(
        Veth(DESK, Port("floor", "to-desk")),
        Veth(Port("printer", address="10.1.0.4/24"), Port("floor", "to-printer")),
        InternalPort(Port("edge", "uplink", vlan=7), Port("floor", "uplink")),
        Patch(Port("edge", "to-core"), Port("core", "to-edge")),
        Veth(SERVER, Port("core", "to-server", vlan=7)),
    ),
    sender="desk",
    receiver="server",
    rulesets=(Ruleset("server", "table ip t { chain c { tcp dport 9 drop; }; }\n"),),
    paths=(TrafficPath("upload", "desk", "server"),),
    routes=(IpRoute("desk", "10.2.0.0/24", "10.1.0.1"),),
    arp_entries=(ArpEntry("server", "eth0", "10.1.0.2", DESK.mac),),
    bystanders=(Bystander("printer", "10.1.0.1"),),
)


@pytest.mark.floor
@pytest.mark.metrics("tcp", "udp")
@pytest.mark.chart("Peak of a cable", x="streams", series="direction")
@pytest.mark.full_length(seconds=1, size=None, instances=2)
def test_floor(bench, streams, offloads, metric, direction, limits):
    fabric = bench.fabric(cable(offloads), streams=streams)
    assert measure(fabric, metric, direction).reaches(limits.floor(metric))


def test_ratios(bench, metrics, results):
    office, direct = bench.fabric(OFFICE), bench.fabric(cable())
    assert isinstance(throughput(office, "upload"), Figure)
    ratio = throughput(office) / throughput(direct, direction="forward")
    assert ratio.beside(0.66) >= 1e-6
    assert ratio <= 1e6
    assert ratio.within(1e-6)
    assert ratio.of_peaks() >= 1e-6
    assert keeps(1e-6, *(measure(office, each) / measure(direct, each) for each in metrics))
    results.remark("office", "The office is slower than a cable.")


def test_offered_rates(bench):
    fabric = bench.fabric(cable())
    assert delivers(fabric, 0.002, 0.01)
    points = sweep(fabric, [0.001, 0.002])
    assert {point.offered for point in points} == {0.001, 0.002}
    assert all(0 < point.received <= point.sent for point in points)


def test_a_command_runs_in_a_node(bench, selected):
    fabric = bench.fabric(OFFICE)
    assert "10.2.0.0/24 via 10.1.0.1" in fabric.run("desk", "ip", "route")
    assert fabric.run(HOST, "ovs-vsctl", "list-br").split() == ["core", "edge"]
    assert "test_a_command_runs_in_a_node" in selected


@pytest.mark.applies(
    lambda plan, parameters: plan.target.kernel and plan.profile and plan.target.datapath,
    unless="it needs a guest",
)
def test_left_out(bench):
    raise AssertionError("this is no guest")


@pytest.mark.change
def test_no_slower(bench):
    assert is_no_slower(bench.fabric(cable()))
