"""Operations on real daemons, held to what they count. No test here depends on a speed."""

import re
from pathlib import Path

import pytest

from fabricbench.api import OPERATIONS
from fabricbench.model.workloads import Load
from topologies.loaded_switch import loaded_switch
from topologies.ovn_network import ovn
from topologies.ovs_chain import chain

pytestmark = pytest.mark.apart
SMALL = ("--flows=500", "--ports=20")
MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text()
BOUNDS = {
    "flow_bundle_memory": (2, 500),
    "ipv4_clients_flows": (0, 100),
    "client_ports_flows": (0, 100),
    "client_macs_flows": (200, 2100),
    "meter_rate_excess": (0, 50),
    "meter_rate_loss_4g_short_burst": (0, 20),
    "restart_memory": (2, 500),
    "restart_gap": (20, 60_000),
}


def figures_of(bench, area, names):
    offloads = bench.plan.target.datapath == "kernel"
    is_ovn = area == "ovn"
    bench.fabric(ovn("two_chassis", 0, offloads) if is_ovn else loaded_switch(500, 20, offloads))
    readings = bench.sample(Load(name, "operation") for name in names)
    values = {name: value for each in readings.values() for name, value in each.values.items()}
    assert [name for name in names if values[f"{name}_cpu"] <= 0] == []
    return values


def test_a_restarts_timeline_holds_its_longest_outage(workbench):
    workbench.fabric(chain(1))
    (reading,) = workbench.sample([Load("restart", "operation")]).values()
    start, length = max(reading.timeline.outages, key=lambda each: each[1])
    assert 1e3 * length == pytest.approx(reading.values["restart_gap"], abs=0.1)
    assert start + length <= reading.timeline.seconds + 0.001


@pytest.mark.parametrize("area", OPERATIONS)
def test_each_operation_costs_cpu_and_leaves_the_traffic_alive(workbench, area):
    names = [each for each in OPERATIONS[area] if each != "policer_rate"]  # few kernels have it
    values = figures_of(workbench, area, names)
    bounded = {name: values[name] for name in BOUNDS.keys() & values.keys()}
    assert {k: n for k, n in bounded.items() if not BOUNDS[k][0] <= n <= BOUNDS[k][1]} == {}
    assert [name for name in OPERATIONS[area] if f"`{name}`" not in MANUAL] == []


def test_the_gate_is_red_on_flows_that_the_datapath_no_longer_shares(suite):
    ran = suite.run(suite.fault("megaflows_off"), "--metrics=ipv4_clients", *SMALL, command="gate")
    assert ran.status == 1
    assert re.search(r"loaded-500-20 ipv4_clients_flows up \d{4} ", ran.said), ran.output
    assert ran.results["diagnoses"][0]["inferred"][1:] in ran.said


def test_traffic_passes_every_stage(suite):
    ran = suite.run("-k", "loaded_switch", *SMALL, "--profile=smoke")
    assert (ran.status, ran.outcomes) == (0, ["passed"]), ran.output


def test_the_manuals_own_operation_joins_a_comparison(suite, router):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    (router / "conftest.py").write_text(f"from fabricbench.api import Operation\n{example}")
    ran = suite.run(router, "--against=self", "--metrics=add_addresses", "--tolerance=99%")
    assert ran.status == 0, ran.output
    assert len(ran.results["checks"]) == 4
    assert "4 checks on 1 fabric showed no change" in ran.said


@pytest.mark.parametrize(
    ("options", "chosen", "left_out"),
    [
        (["--against=self"], ["one_bridge", "[kernel]"], ["veth_2", "traffic_is_no_slower", "ovn"]),
        (["--against=self", "--bridges=2", "--soak=1m"], ["veth_2", "traffic_is_no_slower"], []),
        (["--ovs=new"], ["one_bridge", "not_much_slower", "-downtime]", "[ovsdb]"], ["[kernel]"]),
    ],
)
def test_the_gate_selects_what_a_change_can_affect(suite, options, chosen, left_out):
    suite.copy_of_ovs("new")
    listed = suite.call("gate", *options, "--collect-only", "-q").stdout
    assert [each for each in (*chosen, *left_out) if each in listed] == chosen, listed
