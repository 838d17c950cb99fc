"""What a round does, and in what order."""

from fabricbench.model.messages import SliceFlow
from fabricbench.model.workloads import Load
from topologies.namespace_link import linux_bridge, ovs_veth, veth

TCP = Load("tcp", "peak")
UDP = Load("udp", "quiet")


def test_every_fabric_takes_one_turn_before_any_takes_the_next(script):
    fabrics = script.fabrics(veth, linux_bridge, ovs_veth)
    assert len(fabrics[0].bench.sample([TCP])) == 3
    cycles = [script.turns[first : first + 3] for first in range(0, len(script.turns), 3)]
    for cycle in cycles:
        assert set(cycle) == {fabric.name for fabric in fabrics}
    assert len(cycles) == script.run.timings.full_speed_turns.count


def test_a_death_takes_nothing_from_the_other_side_or_the_next_step(script):
    script.dies = lambda build, load, request: (
        (build.fabric, load) == ("veth", UDP) and isinstance(request, SliceFlow)
    )
    dying, healthy = script.fabrics(veth, linux_bridge)
    taken = dying.bench.sampler.sample(dying.bench.protocol([UDP, TCP]))
    assert list(taken.deaths) == [(dying.side, UDP)]
    assert taken.readings.keys() == {(healthy.side, UDP), (dying.side, TCP), (healthy.side, TCP)}
