"""UDP at offered rates, the search for the highest that loses little, and VPP."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from traffic import UDP_PAYLOAD_SHARE, assert_reads, one_reading, shape

from fabricbench.claims.bench import Bench
from fabricbench.claims.offered import sweep
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.workloads import SENDER_BOUND, Load
from fabricbench.sampling.run import Run
from fabricbench.topology import Port, Veth
from topologies.udp_sweep import ovs, veth, vpp, vpp_vms


def test_the_search_finds_a_known_cap(workbench):
    fabric = workbench.fabric(ovs())
    # The bucket and the queue hold 4% of what a search's 0.3 s may carry.
    cap = partial(shape, fabric, "host", "to-right", 20, latency="5ms")
    assert_reads(0.02 * UDP_PAYLOAD_SHARE, 0.07, fabric, Load("pdr", "peak"), cap)


@pytest.mark.parametrize(
    ("metric", "expected"), [("udp_sent", 0.04), ("udp_received", 0.02 * UDP_PAYLOAD_SHARE)]
)
def test_the_offered_rate_is_sent_and_the_capped_rate_is_received(workbench, metric, expected):
    fabric, load = workbench.fabric(ovs()), Load("offered", "peak", rate=0.04)
    cap = partial(shape, fabric, "host", "to-right", 20, latency="5ms")
    assert_reads(expected, 0.07, fabric, load, cap, metric)


def test_a_sender_that_falls_short_is_not_the_fabrics_loss(workbench):
    reading = one_reading(workbench.fabric(veth()), Load("offered", "peak", rate=900))
    assert reading.counts[SENDER_BOUND] == 1
    assert abs(reading.counts["loss"]) < 0.001
    assert 0.999 * reading.values["udp_sent"] < reading.values["udp_received"] < 900


def test_dropped_packets_are_loss(workbench):
    fabric = workbench.fabric(veth())
    rule = "udp length 1480 numgen inc mod 4 == 0 drop"
    fabric.run(
        "right",
        "nft",
        f"table ip t {{ chain c {{ type filter hook input priority 0; {rule}; }}; }}",
    )
    loss = one_reading(fabric, Load("offered", "peak", rate=0.05)).counts["loss"]
    assert loss == pytest.approx(0.25, abs=0.02)


def test_duplicates_are_received_above_what_was_sent(workbench):
    fabric = workbench.fabric(ovs())
    fabric.run(
        "host", "ovs-ofctl", "add-flow", "br1", "udp,in_port=to-left,actions=to-right,to-right"
    )
    shares = [point.received / point.sent for point in sweep(fabric, [0.002])]
    assert shares[0] == pytest.approx(2, rel=0.05)  # the later repeats have no such flow


def test_the_veth_and_ovs_sweeps_run_and_are_drawn(suite):
    chosen = "udp_sweep and (low_rate or exceeds) and not vpp"
    ran = suite.run("-k", chosen, "--rates=2M,900G", suite.lax_limits, "--gate", "-v")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 4), ran.output
    assert re.search(r"subnets-ovs +900 Gbit/s .* the sender fell short", ran.output)
    assert (ran.folder / "report.html").read_text().count(">ideal<") == 2


def test_no_vpp_is_a_skip_that_names_the_packages_and_the_option(monkeypatch):
    monkeypatch.setattr("fabricbench.host.vpp_installation.SEARCH_PATH", "/nowhere")
    with pytest.raises(MissingPrerequisite, match=r"FD\.io's packages vpp .* --vpp=PREFIX"):
        find_vpp(None)


@pytest.fixture
def vpp_bench(local_plan, tmp_path):
    """Give a test a bench with the VPP under FABRICBENCH_TEST_VPP, or else the installed one."""
    named_prefix = os.environ.get("FABRICBENCH_TEST_VPP")
    prefix = Path(named_prefix) if named_prefix else None
    try:
        find_vpp(prefix)
    except MissingPrerequisite:
        pytest.skip("VPP is not installed, and FABRICBENCH_TEST_VPP names no prefix")
    run = Run(replace(local_plan, target=replace(local_plan.target, vpp=prefix)), tmp_path)
    yield Bench(run, "selftest")
    run.close()


@pytest.mark.parametrize("fabric", [vpp, vpp_vms])
def test_vpp_counts_the_packets_of_every_probe(vpp_bench, fabric):
    hugepages = Path("/proc/sys/vm/nr_hugepages")
    before = hugepages.read_text(), set(Path("/dev/shm").iterdir())
    side = vpp_bench.fabric(fabric()).side
    loads = [Load(probe, "quiet") for probe in ("tcp", "udp", "latency", "connect", "nuttcp")]
    loads.append(Load("offered", "peak", rate=0.002))
    readings = vpp_bench.sample(loads)
    for reading in (readings[side, load] for load in loads):
        assert min(reading.values.values()) > 0
        assert min(reading.counts["vpp_rx"], reading.counts["vpp_tx"]) >= 20
    assert (hugepages.read_text(), set(Path("/dev/shm").iterdir())) == before


def test_a_call_that_vpp_refuses_is_an_error_with_its_log(vpp_bench):
    topology = vpp()
    same_subnet = Veth(topology.links[1].a, Port("vpp", "to-right", "10.77.1.1/24"))
    vpp_bench.fabric(replace(topology, links=(topology.links[0], same_subnet)))
    with pytest.raises(FabricError, match=r"vpp refused sw_interface_add_del_address with error -"):
        vpp_bench.build()


def test_a_vpp_that_dies_is_an_error_with_its_log(vpp_bench):
    fabric = vpp_bench.fabric(vpp())
    # The sandbox has its own /proc, so this finds only the fabric's VPP.
    match = fabric.run("host", "sh", "-c", "grep -s ^vpp /proc/[0-9]*/comm")
    pid = match.split("/")[2]
    fabric.run("host", "kill", "-9", pid)

    with pytest.raises(FabricError, match=r"vpp died: it was killed by signal 9\. Its output"):
        vpp_bench.sample([])
