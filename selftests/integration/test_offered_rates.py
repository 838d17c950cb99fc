"""UDP at offered rates, the search for the highest that loses little, and VPP."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import one_reading

from fabricbench.agent.probes.rate_search import Offer, highest_rate
from fabricbench.claims.bench import Bench
from fabricbench.claims.offered import sweep
from fabricbench.errors import BadInput, FabricError, MissingPrerequisite
from fabricbench.host.vpp_installation import find_vpp
from fabricbench.model.workloads import SENDER_BOUND, Load
from fabricbench.plugin.option_values import read_rates
from fabricbench.sampling.run import Run
from fabricbench.topology import Port, Veth
from topologies.udp_sweep import ovs, veth, vpp, vpp_vms


@pytest.mark.parametrize(
    ("text", "rates"),
    [
        ("100M,1G", [0.1, 1]),
        ("0.5G-6G:0.5G", [n / 2 for n in range(1, 13)]),
        (" 1 Gbit/s; 100mbps, 1g ", [0.1, 1]),
        ("0.1G \u2013 0.3G : 100M", [0.1, 0.2, 0.3]),
        ("1G..2.2G:500M", [1, 1.5, 2]),
        ("1M-200M:1M", [n / 1000 for n in range(1, 201)]),
    ],
)
def test_rates_are_read_as_people_type_them(text, rates):
    assert read_rates("--rates", text, 200) == rates


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("100", "not a number with K, M or G"),
        ("0,5G", "'0' is not a number with"),
        ("1GB", "not a number with"),
        ("1G-2G", "FIRST-LAST:STEP"),
        ("2G-1G:1G", "backwards"),
        ("1G-2G:0G", "between 100K and 1000G"),
        ("1M-201M:1M", "more than 200 points"),
        ("100K-1000G:100K", "more than 200 points"),
    ],
)
def test_malformed_rates_are_refused_by_name(text, cause):
    with pytest.raises(BadInput, match=f"--rates.*{cause}"):
        read_rates("--rates", text, 200)


def link(cap, sender, collapses=False):
    def offer(rate):
        sent = min(rate or sender, sender)
        through = cap / 20 if collapses and sent > cap else min(sent, cap)
        return Offer(rate, sent, 1 - through / sent)

    return offer


@given(st.floats(0.01, 10), st.floats(0.5, 20), st.booleans())
def test_the_search_finds_a_cap_or_says_that_the_sender_set_the_rate(cap, sender, collapses):
    best = highest_rate(link(cap, sender, collapses))
    assert best.sent == pytest.approx(min(cap, sender), rel=0.021)
    assert best.is_sender_bound == (best.sent == sender)


def test_a_link_that_always_loses_has_no_rate():
    assert highest_rate(lambda rate: Offer(rate, rate or 1, 0.01)) is None


def test_the_search_never_reports_more_than_a_real_cap(workbench):
    fabric = workbench.fabric(ovs())
    shaper = ["tbf", "rate", "100mbit", "burst", "16k", "latency", "5ms"]
    fabric.run("host", "tc", "qdisc", "add", "dev", "to-right", "root", *shaper)
    assert 0 < one_reading(fabric, Load("pdr", "peak")).values["pdr"] < 0.11


def test_a_sender_that_falls_short_is_not_the_fabrics_loss(workbench):
    reading = one_reading(workbench.fabric(veth()), Load("offered", "peak", rate=900))
    assert (reading.counts[SENDER_BOUND], reading.counts["loss"]) == (True, 0)
    assert reading.values["udp_received"] == reading.values["udp_sent"] < 900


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
    assert any(point.received > point.sent for point in sweep(fabric, [0.002]))


def test_the_veth_and_ovs_sweeps_run_and_are_drawn(suite):
    chosen = "udp_sweep and (low_rate or exceeds) and not vpp"
    ran = suite.run("-k", chosen, "--rates=2M,900G", suite.lax, "--gate")
    assert (ran.status, ran.outcomes) == (0, ["passed"] * 4), ran.output
    assert re.search(r"subnets-ovs +900 Gbit/s .* the sender fell short", ran.output)
    assert (ran.folder / "report.html").read_text().count(">ideal<") == 2


def test_no_vpp_is_a_skip_that_names_the_packages_and_the_option(monkeypatch):
    monkeypatch.setattr("fabricbench.host.vpp_installation.SEARCH_PATH", "/nowhere")
    with pytest.raises(MissingPrerequisite, match=r"FD\.io's packages vpp .* --vpp=PREFIX"):
        find_vpp(None)


@pytest.fixture
def vpp_bench(local_plan, tmp_path):
    """On the installed VPP, or that under FABRICBENCH_TEST_VPP."""
    prefix = Path(given) if (given := os.environ.get("FABRICBENCH_TEST_VPP")) else None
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
    vpp_bench.sampler.sample(loads)
    for (reading,) in (vpp_bench.sampler.readings(side, load) for load in loads):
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
    names = fabric.run("host", "sh", "-c", "grep -s ^vpp /proc/[0-9]*/comm")
    fabric.run("host", "kill", "-9", names.split("/")[2])
    with pytest.raises(FabricError, match=r"vpp died: it was killed by signal 9\. Its output"):
        vpp_bench.sampler.check()
