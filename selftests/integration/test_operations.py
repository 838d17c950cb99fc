"""Operations on real daemons, held to what they count. No test here depends on a speed."""

import os
import re
import shutil
from pathlib import Path

import pytest

from fabricbench.api import OPERATIONS
from fabricbench.model.workloads import Load
from fabricbench.registry.bundled import bundled_registry
from selftests.idle_operations import AREAS
from selftests.lasting_connections import least_seconds_left
from topologies.loaded_switch import loaded_switch
from topologies.ovn_network import ovn
from topologies.ovs_chain import chain

pytestmark = pytest.mark.apart
SMALL = ("--flows=500", "--ports=20")
MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text()
EXAMPLE = Path(__file__).parents[2] / "examples/own_workload"
# This goes after the example's conftest.py, and notes the cores on which each turn runs.
SPIES = """
import os

class SpiedLookups(Lookups):
    cores = ()

    def run(self, turn):
        self.cores += (frozenset(os.sched_getaffinity(0)),)
        super().run(turn)

    def read(self):
        reading = super().read()
        reading.counts["turns"] = len(self.cores)
        reading.counts["cores_at_a_time"] = max(map(len, self.cores))
        reading.counts["cores_in_all"] = len(set(self.cores))
        return reading

class SpiedAddresses(AddAddresses):
    def check(self, turn):
        super().check(turn)
        seen = set()
        def has_swapped():
            seen.add(frozenset(os.sched_getaffinity(0)))
            return [len(cores) for cores in seen].count(1) == 2
        self.expect_soon(has_swapped, "it is not in lockstep")

def pytest_fabricbench_register(registry):
    registry.add_metric(LOOKUPS, SpiedLookups)
    registry.add_operation("add_addresses", SpiedAddresses)
"""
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
    """Run these operations once, require that each cost CPU time, and return all their figures."""
    offloads = bench.plan.target.datapath == "kernel"
    if area == "ovn":
        bench.fabric(ovn("two_chassis", 0, offloads))
    else:
        bench.fabric(loaded_switch(500, 20, offloads))
    figures = {}
    for reading in bench.sample(Load(name, "operation") for name in names).values():
        figures |= reading.values
    assert [name for name in names if figures[f"{name}_cpu"] <= 0] == []
    return figures


def out_of_bounds(figures, bounds):
    """Return the figures that have bounds and lie outside them."""
    outside = {}
    for metric, (least, most) in bounds.items():
        if metric in figures and not least <= figures[metric] <= most:
            outside[metric] = figures[metric]
    return outside


def test_a_restarts_timeline_holds_its_longest_outage(workbench):
    workbench.fabric(chain(1))
    (reading,) = workbench.sample([Load("restart", "operation")]).values()
    start, length = max(reading.timeline.outages, key=lambda outage: outage[1])
    assert 1e3 * length == pytest.approx(reading.values["restart_gap"], abs=0.1)
    assert start + length <= reading.timeline.seconds + 0.001


@pytest.mark.parametrize("area", AREAS)
def test_each_operation_costs_cpu_and_leaves_the_traffic_alive(workbench, area):
    names = [name for name in OPERATIONS[area] if name != "policer_rate"]  # few kernels have it
    assert out_of_bounds(figures_of(workbench, area, names), BOUNDS) == {}
    assert [name for name in OPERATIONS[area] if f"`{name}`" not in MANUAL] == []


def test_connections_outlast_the_turns_of_a_slow_machine(local_plan, tmp_path):
    assert least_seconds_left(local_plan, tmp_path) > 600


def test_every_bound_is_of_a_metric_that_an_operation_gives():
    assert BOUNDS.keys() <= bundled_registry().metrics.keys()


def test_the_gate_is_red_on_flows_that_the_datapath_no_longer_shares(suite):
    ran = suite.run(suite.fault("megaflows_off"), "--metrics=ipv4_clients", *SMALL, command="gate")
    assert ran.status == 1
    assert re.search(r"loaded-500-20 ipv4_clients_flows up \d{4} ", ran.said), ran.output
    cause = ran.results["diagnoses"][0]["inferred"]
    assert cause[1:] in ran.said  # where it opens with a capital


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


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the sides need a core each")
def test_the_examples_workload_and_operation_swap_cores_as_the_bundled_ones_do(suite):
    folder = shutil.copytree(EXAMPLE, suite.folder / "mine")
    with (folder / "conftest.py").open("a") as conftest:
        conftest.write(SPIES)
    chosen = ("--metrics=lookups,add_addresses", "--directions=forward", "--tolerance=99%")
    ran = suite.run(folder, "--against=self", *chosen)
    assert ran.status == 0, ran.output
    assert "add_addresses_cpu" in [check["metric"] for check in ran.results["checks"]]
    measurements = ran.results["measurements"]
    new, old = (side["counts"] for side in measurements if side["metric"] == "lookups")
    for counts in (new, old):
        assert counts["turns"] >= 2
        assert (counts["cores_at_a_time"], counts["cores_in_all"]) == (1, 2)


def test_a_figure_that_is_not_judged_may_still_be_named(suite):
    limits = suite.file("[tolerance]\nnft_sets_gap = 0.5")
    chosen = ("--metrics=nft_rules_cpu", f"--limits={limits}", "--tolerance=99%")
    ran = suite.run("--against=self", *chosen, command="gate")
    assert ran.status == 0, ran.output
    judged = {check["metric"] for check in ran.results["checks"]}
    assert {"nft_rules", "nft_rules_fill"} <= judged
    assert judged.isdisjoint({"nft_rules_cpu", "nft_rules_memory"})
    assert "others have taken their place: nft_rules_cpu, nft_sets_gap." in ran.said


@pytest.mark.parametrize(
    ("options", "chosen", "left_out"),
    [
        (
            ["--against=self"],
            ["one_bridge", "test_tables", "linux_node"],
            ["veth_2", "traffic_is_no_slower", "ovn"],
        ),
        (["--against=self", "--bridges=2", "--soak=1m"], ["veth_2", "traffic_is_no_slower"], []),
        (
            ["--ovs=new"],
            ["one_bridge", "not_much_slower", "-downtime]", "[database_sizes]"],
            ["test_tables", "linux_node"],
        ),
    ],
)
def test_the_gate_selects_what_a_change_can_affect(suite, options, chosen, left_out):
    suite.copy_of_ovs("new")
    listed = suite.call("gate", *options, "--collect-only", "-q").stdout
    assert [word for word in chosen if word not in listed] == [], listed
    assert [word for word in left_out if word in listed] == [], listed
