"""What a round does, and in what order."""

from fabricbench.model.messages import SliceFlow
from fabricbench.model.workloads import Load
from topologies.namespace_link import linux_bridge, ovs_veth, veth

TCP, UDP = Load("tcp", "peak"), Load("udp", "quiet")


def test_every_fabric_takes_one_turn_before_any_takes_the_next(script):
    fabrics = script.fabrics(veth, linux_bridge, ovs_veth)
    assert len(fabrics[0].bench.sample([TCP])) == 3
    cycles = [tuple(script.turns[n : n + 3]) for n in range(0, len(script.turns), 3)]
    assert {frozenset(each) for each in cycles} == {frozenset(k.name for k in fabrics)}
    assert len(cycles) == script.run.timings.full_speed_turns.count


def test_a_death_takes_nothing_from_the_other_side_or_the_next_step(script):
    script.dies = lambda build, load, request: (
        (build.fabric, load) == ("veth", UDP) and isinstance(request, SliceFlow)
    )
    ours, theirs = script.fabrics(veth, linux_bridge)
    found = ours.bench.sampler.sample(ours.bench.protocol([UDP, TCP]))
    assert list(found.deaths) == [(ours.side, UDP)]
    assert found.readings.keys() == {(theirs.side, UDP), (ours.side, TCP), (theirs.side, TCP)}
