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
from fabricbench.sampling import running_fabrics
from fabricbench.target import capacity
from fabricbench.target.builds import kill
from fabricbench.topology import Bystander, Namespace
from fixtures.density import scenarios
from fixtures.density_findings import published_share, remarks
from topologies.density import Scenario, compute_nodes
from topologies.ovs_chain import chain

WEST = "10.0.8.2"
SCENARIOS = {scenario.name: scenario for scenario in scenarios([10, 30], [500, 1000])}


@pytest.fixture
def nodes(workbench, local_plan):
    """Give a function that takes the arguments of a Scenario, and returns its fabric."""
    offloads = local_plan.target.datapath == "kernel"

    def fabric_of(*arguments, **keywords):
        return workbench.fabric(compute_nodes(Scenario(*arguments, **keywords), offloads=offloads))

    return fabric_of


def snmp_counter(fabric, node, protocol, name):
    """Read one counter of a node's /proc/net/snmp."""
    names, values = fabric.run(node, "grep", f"^{protocol}:", "/proc/net/snmp").splitlines()
    return int(values.split()[names.split().index(name)])


def test_the_default_sizes_give_the_ten_published_scenarios():
    assert len(SCENARIOS) == 10
    assert all(published_share(name, "tcp") for name in SCENARIOS)
    assert published_share("30_east", "latency") == pytest.approx(1.8 / 5.4)


def test_the_testers_packets_are_routed_and_tunnelled(nodes):
    fabric = nodes()
    assert "ttl=63" in fabric.run("east", "ping", "-c1", "-w5", WEST)
    assert "mtu 1550" in fabric.run("node-a", "ip", "link", "show", "br-phy-a")
    moved = bytes_crossing(fabric, "east_to_west")
    assert min(moved["router-a", "qr-1"], moved["router-a", "qr-2"]) > A_FLOW
    assert moved["node-b", "wire"] > A_FLOW
    flows = fabric.run("node-b", "ovs-appctl", "dpctl/dump-flows")
    assert "tunnel(tun_id=0x3ea,src=192.0.2.1,dst=192.0.2.2" in flows  # That is west's network.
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
        # Send straight to the neighbour's MAC, past the router and ARP. Only the VLAN or the
        # tunnel id then stands in the way.
        port = fabric.topology.addressed_port(node)
        address = port.address.partition("/")[0]
        fabric.run("east", "ip", "route", "add", address, "dev", "eth0")
        fabric.run("east", "ip", "neigh", "replace", address, "lladdr", port.mac, "dev", "eth0")
        knock(fabric, "east", address, 5201)
        assert (snmp_counter(fabric, node, "Tcp", "InSegs") > 0) == is_reached


def test_routed_packets_are_flooded_to_neighbours_in_the_same_network(nodes):
    moved = bytes_crossing(nodes(1, "east", paused=True), "east_to_west_reverse")
    assert moved["node-b", "qvo-n1b"] > A_FLOW > moved["node-a", "qvo-n1a"]


def test_a_rule_opens_its_port_and_the_rest_are_blocked(nodes):
    fabric = nodes(tester_rules=1000)
    assert knock(fabric, "east", WEST, 20_999) == "open"
    assert knock(fabric, "east", WEST, 21_000) == "dropped"


def test_the_heaviest_scenario_holds_its_rules_flows_and_routers(nodes):
    fabric = nodes(**vars(SCENARIOS["30_own_routers_paused_500_rules"]))
    fabric.bench.sample([])
    inventory = fabric.bench.run.inventories[fabric.side]
    for node in ("node-a", "node-b"):
        assert inventory[f"{node} rules"] >= 15_000
        assert inventory[f"{node} flows"] >= 30 * 6
        assert inventory[f"{node} routers"] == 31
        assert inventory[f"{node} ports"] == 70


@pytest.mark.parametrize("paused", [True, False])
def test_neighbours_run_only_in_their_own_fabrics_turns(nodes, paused):
    fabric = nodes(1, paused=paused)
    build = fabric.bench.sampler.next_build(fabric.side)

    def pings_sent():
        return snmp_counter(fabric, "n1a", "Icmp", "OutEchos")

    before = pings_sent()
    time.sleep(1.2)  # A running ping sends one packet a second.
    assert pings_sent() == before
    build.send(MeasurePeak(Load("tcp", "peak"), Length())).result()
    assert (pings_sent() == before) == paused


def test_ovs_is_reached_from_a_sandbox_with_over_a_thousand_descriptors(workbench):
    one_bridge = chain(1)
    idle_namespaces = [Namespace(f"n{number}") for number in range(1030)]
    workbench.fabric(replace(one_bridge, nodes=(*one_bridge.nodes, *idle_namespaces)))
    assert len(workbench.sample([Load("latency", "quiet")])) == 1


def test_a_build_that_fails_half_way_leaves_nothing(workbench, monkeypatch):
    # This bystander's ping refuses a broadcast address, and so dies late in the build.
    failing = replace(
        compute_nodes(Scenario(1), offloads=False),
        bystanders=(Bystander("n1a", "255.255.255.255"),),
    )
    sandboxes = []

    def look_and_kill(builds):
        for build in builds:
            pid_namespace = build.send(ListShells("sh")).result().pid_namespace
            assert processes_in(pid_namespace)
            sandboxes.append(pid_namespace)
        kill(builds)

    monkeypatch.setattr(running_fabrics, "kill", look_and_kill)
    workbench.fabric(failing)
    with pytest.raises(FabricError, match="ping died"):
        workbench.build()
    (sandbox,) = sandboxes
    assert not processes_in(sandbox)


def processes_in(pid_namespace):
    processes = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # Processes come and go.
            if str((folder / "ns/pid").readlink()) == pid_namespace:
                processes.append(folder.name)
    return processes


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
    roomy_machine = {"MEMINFO": "MemAvailable: 99999999 kB", "ARP_TABLE_SIZE": "4096"}
    for name, content in (roomy_machine | {file: text}).items():
        monkeypatch.setattr(capacity, name, tmp_path / name)
        (tmp_path / name).write_text(content)
    demand = capacity.Demand(switches=4, namespaces=1212, bare_vms=0, rules=0, arp_entries=608)
    with pytest.raises(BadInput, match=message):
        capacity.require_room("full", demand, local_plan)


def test_a_loss_is_split_between_its_causes():
    share_kept = {
        "30_own_routers": 0.5,
        "30_own_routers_paused": 0.7,
        "30_own_routers_paused_500_rules": 0.6,
    }
    other_fields = ((0, 1), 0, "pass", "", "", "quiet", "forward", 3)
    results = Results(
        tests=[Ending(name, "density", {"scenario": name}, "passed") for name in share_kept],
        checks=[
            Check(name, "ratio", "tcp", share, *other_fields) for name, share in share_kept.items()
        ],
    )
    text = " ".join(remarks(results, SCENARIOS, "userspace", "namespace"))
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
