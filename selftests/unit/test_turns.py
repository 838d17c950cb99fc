"""What a round does, and in what order."""

from contextlib import suppress

from scripted import HERE, NOISY

from fabricbench.api import Bench, is_no_slower
from fabricbench.errors import Inconclusive
from fabricbench.model.messages import SliceFlow
from fabricbench.model.workloads import Load
from topologies.namespace_link import linux_bridge, ovs_veth, veth

TCP, UDP = Load("tcp", "peak"), Load("udp", "quiet")


def test_every_fabric_takes_one_turn_before_any_takes_the_next(script):
    fabrics = script.fabrics(veth, linux_bridge, ovs_veth)
    assert len(fabrics[0].bench.sample([TCP])) == 3
    cycles = [tuple(script.turns[n : n + 3]) for n in range(0, len(script.turns), 3)]
    assert {frozenset(each) for each in cycles} == {frozenset(k.name for k in fabrics)}
    assert len(cycles) == script.run.timings.peak_turns.count


def test_a_death_takes_nothing_from_the_other_side_or_the_next_step(script):
    script.dies = lambda build, load, request: (
        (build.fabric, load) == ("veth", UDP) and isinstance(request, SliceFlow)
    )
    ours, theirs = script.fabrics(veth, linux_bridge)
    found = ours.bench.sampler.sample(ours.bench.protocol([UDP, TCP]))
    assert list(found.deaths) == [(ours.side, UDP)]
    assert found.readings.keys() == {(theirs.side, UDP), (ours.side, TCP), (theirs.side, TCP)}


def test_a_later_round_ends_early_and_skips_nothing(script):
    script.start(reference=HERE, families=(4,))
    script.gives("veth", *NOISY, workload="connect")
    workloads = ["idle_cpu", "udp_mtu", "udp", "connect"]
    with suppress(Inconclusive):
        is_no_slower(Bench(script.run, "test", workloads=workloads).fabric(veth()))
    orders = {tuple(k.workload for k in build.ran) for build in script.builds.values()}
    assert orders == {(), ("udp", "connect", "udp_mtu", "idle_cpu"), ("udp", "connect")}
