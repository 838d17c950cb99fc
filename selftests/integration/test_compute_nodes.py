"""Two Neutron compute nodes: routing, tunnelling, isolation, rules and neighbours."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from traffic import A_FLOW, bytes_crossing, knock

from fabricbench.claims.figures import throughput
from fabricbench.errors import BadInput, DeadTraffic, FabricError
from fabricbench.model.messages import ListShells, MeasurePeak
from fabricbench.model.results import Check, Ending, Results
from fabricbench.model.workloads import Length, Load
from fabricbench.sampling import stand
from fabricbench.target import capacity
from fabricbench.target.builds import kill
from fabricbench.topology import Bystander, Namespace
from fixtures.density import scenarios
from fixtures.density_findings import published_share, remarks
from topologies.density import Scenario, compute_nodes
from topologies.ovs_chain import chain

WEST = "10.0.8.2"
TEN = {each.name: each for each in scenarios([10, 30], [500, 1000])}


@pytest.fixture
def nodes(workbench, local_plan):
    offloads = local_plan.target.datapath == "kernel"
    return lambda *args, **named: workbench.fabric(
        compute_nodes(Scenario(*args, **named), offloads=offloads)
    )


def test_the_default_sizes_give_the_ten_published_scenarios():
    assert len(TEN) == 10
    assert all(published_share(name, "tcp") for name in TEN)
    assert published_share("30_east", "latency") == pytest.approx(1.8 / 5.4)


def test_the_testers_packets_are_routed_and_tunnelled(nodes):
    fabric = nodes()
    assert "ttl=63" in fabric.run("east", "ping", "-c1", "-w5", WEST)
    assert "mtu 1550" in fabric.run("node-a", "ip", "link", "show", "br-phy-a")
    moved = bytes_crossing(fabric, "east_to_west")
    assert min(moved["router-a", "qr-1"], moved["router-a", "qr-2"]) > A_FLOW
    assert moved["node-b", "wire"] > A_FLOW
    flows = fabric.run("node-b", "ovs-appctl", "dpctl/dump-flows")
    assert "tunnel(tun_id=0x3ea,src=192.0.2.1,dst=192.0.2.2" in flows  # west's network
    fabric.run("node-a", "ovs-vsctl", "del-port", "vxlan-peer")
    with pytest.raises(DeadTraffic):
        fabric.bench.sample([])


def test_offloaded_segments_that_die_in_a_userspace_tunnel_are_explained(workbench, local_plan):
    if local_plan.target.datapath != "userspace":
        pytest.skip("the kernel datapath tunnels them")
    fabric = workbench.fabric(compute_nodes(Scenario(), offloads=True))
    with pytest.raises(DeadTraffic, match="give the Topology offloads=False"):
        throughput(fabric).reaches(0)


@pytest.mark.parametrize(("placement", "is_reached"), [("east", True), ("other_network", False)])
def test_networks_are_isolated(nodes, placement, is_reached):
    fabric = nodes(1, placement, paused=True)
    for node in ("n1a", "n1b"):
        # Past the router and ARP, straight to the neighbour's MAC: only the VLAN or the tunnel id
        # stands in the way.
        port = fabric.topology.addressed_port(node)
        address = port.address.partition("/")[0]
        fabric.run("east", "ip", "route", "add", address, "dev", "eth0")
        fabric.run("east", "ip", "neigh", "replace", address, "lladdr", port.mac, "dev", "eth0")
        knock(fabric, "east", address, 5201)
        tcp = fabric.run(node, "grep", "^Tcp:", "/proc/net/snmp").splitlines()
        assert (dict(zip(*map(str.split, tcp), strict=True))["InSegs"] != "0") == is_reached


def test_routed_packets_are_flooded_to_neighbours_in_the_same_network(nodes):
    moved = bytes_crossing(nodes(1, "east", paused=True), "east_to_west_reverse")
    assert moved["node-b", "qvo-n1b"] > A_FLOW > moved["node-a", "qvo-n1a"]


def test_a_rule_opens_its_port_and_the_rest_are_blocked(nodes):
    fabric = nodes(tester_rules=1000)
    assert [knock(fabric, "east", WEST, port) for port in (20_999, 21_000)] == ["open", "dropped"]


def test_the_heaviest_scenario_holds_its_rules_flows_and_routers(nodes):
    fabric = nodes(**vars(TEN["30_own_routers_paused_500_rules"]))
    fabric.bench.sample([])
    there = fabric.bench.run.inventories[fabric.side]
    for node in ("node-a", "node-b"):
        assert there[f"{node} rules"] >= 15_000
        assert there[f"{node} flows"] >= 30 * 6
        assert (there[f"{node} routers"], there[f"{node} ports"]) == (31, 70)


@pytest.mark.parametrize("paused", [True, False])
def test_neighbours_run_only_in_their_own_fabrics_turns(nodes, paused):
    fabric = nodes(1, paused=paused)
    build = fabric.bench.sampler.next_build(fabric.side)

    def pings():
        names, values = fabric.run("n1a", "grep", "^Icmp:", "/proc/net/snmp").splitlines()
        return dict(zip(names.split(), values.split(), strict=True))["OutEchos"]

    before = pings()
    time.sleep(1.2)
    assert pings() == before
    build.send(MeasurePeak(Load("tcp", "peak"), Length())).result()
    assert (pings() == before) == paused


def test_ovs_is_reached_from_a_sandbox_with_over_a_thousand_descriptors(workbench):
    few = chain(1)
    workbench.fabric(replace(few, nodes=(*few.nodes, *(Namespace(f"n{n}") for n in range(1030)))))
    assert len(workbench.sample([Load("latency", "quiet")])) == 1


def test_a_build_that_fails_half_way_leaves_nothing(workbench, monkeypatch):
    lost = replace(
        compute_nodes(Scenario(1), offloads=False),
        bystanders=(Bystander("n1a", "255.255.255.255"),),
    )
    sandboxes = []

    def look_and_kill(builds):
        sandboxes.extend(each.send(ListShells("sh")).result().pid_namespace for each in builds)
        assert all(map(processes_in, sandboxes[len(sandboxes) - len(builds) :]))
        kill(builds)

    monkeypatch.setattr(stand, "kill", look_and_kill)
    workbench.fabric(lost)
    with pytest.raises(FabricError, match="ping died"):
        workbench.build()
    (sandbox,) = sandboxes
    assert not processes_in(sandbox)


def processes_in(pid_namespace):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/pid"):
        with suppress(OSError):
            found += [link] if str(link.readlink()) == pid_namespace else []
    return found


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("MEMINFO", "MemAvailable: 1048576 kB", r"needs about \d{4} MiB of memory, and 1024 MiB"),
        ("ARP_TABLE_SIZE", "512", "needs 608 entries .* holds 512"),
    ],
)
def test_a_size_that_will_not_fit_is_refused_with_the_figure(
    local_plan, monkeypatch, tmp_path, file, text, message
):
    for name, roomy in (("MEMINFO", "MemAvailable: 99999999 kB"), ("ARP_TABLE_SIZE", "4096")):
        monkeypatch.setattr(capacity, name, tmp_path / name)
        (tmp_path / name).write_text(text if name == file else roomy)
    with pytest.raises(BadInput, match=message):
        capacity.require_room("full", capacity.Demand(4, 1212, 0, 0, 608), local_plan)


def test_a_loss_is_split_between_its_causes():
    kept = {
        "30_own_routers": 0.5,
        "30_own_routers_paused": 0.7,
        "30_own_routers_paused_500_rules": 0.6,
    }
    rest = ((0, 1), 0, "pass", "", "", "quiet", "forward", 3)
    results = Results(
        tests=[Ending(name, "density", {"scenario": name}, "passed") for name in kept],
        checks=[Check(name, "ratio", "tcp", share, *rest) for name, share in kept.items()],
    )
    text = " ".join(remarks(results, TEN, "userspace", "namespace"))
    assert "30% to ports and flows, 20% to the neighbours' CPU, 10% to 500 rules" in text
    assert "cost for each polled port" in text


def test_a_scenario_past_its_bound_is_red(suite):
    limits = suite.file("[density]\nrules_on_testers_keep = 50")
    ran = suite.run(
        "-k", "density and testers_7_rules", "--rules=7", "--metrics=tcp", "--limits", limits
    )
    assert (ran.status, ran.outcomes) == (1, ["failed"])
    assert re.search(r"testers_7_rules / density-testers_only, .* at least 50", ran.said)
    assert ran.results["measurements"][0]["inventory"]["node-a routers"] == 1
