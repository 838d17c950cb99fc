"""The order of a round's turns, and which loads it measures again."""

from itertools import groupby
from types import SimpleNamespace

import pytest
from scripted import HERE

from fabricbench.api import Bench, is_no_slower
from fabricbench.model.messages import CloseFlow, SliceFlow
from fabricbench.model.workloads import Load, Reading
from fabricbench.sampling.passes import averaged
from fabricbench.sampling.rounds import Side, Turns
from topologies.namespace_link import veth
from topologies.ovs_chain import chain

MEASURE = Turns.measure  # which the `script` fixture replaces
AGED = Load("connect", "quiet", stage="aged")


class ScriptedBuild:
    def __init__(self, name, log, values=()):
        self.name, self.log, self.values = name, log, iter(values)

    def send(self, request, _seconds=0):
        if isinstance(request, SliceFlow):
            self.log.append(self.name)
        is_over = isinstance(request, CloseFlow)
        reading = Reading({request.load.workload: next(self.values, 1)}) if is_over else None
        return SimpleNamespace(result=lambda: reading)


def test_the_fabrics_of_a_ratio_take_their_turns_with_no_other_in_between(script):
    run, log = script.run, []
    groups = [[Side(run.subject, chain(n, link)) for link in ("patch", "veth")] for n in (2, 3, 4)]
    builds = {side: ScriptedBuild(side.topology.name, log) for each in groups for side in each}
    turns = Turns(builds, builds, run.schedule, run.registry.workloads, groups=groups)
    assert len(MEASURE(turns, [Load("tcp", "quiet")], {})) == 6
    runs = {length: list(names) for length, names in groupby(log, key=lambda name: name[-1])}
    assert {length: len(names) for length, names in runs.items()} == dict.fromkeys("234", 16)
    assert all(a != b for each in runs.values() for a, b in zip(each[::2], each[1::2], strict=True))


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([0.9, 2], 0.9),  # it passes
        ([1.5, 2], 1.5),
        ([0.3, 1, 2], 1),  # a hiccup
        ([0.75, 0.76, 0.77, 2], 0.77),  # close to the limit
        ([0.3, 0.31, 2], 0.31),  # plain harm
    ],
)
def test_an_aged_load_is_measured_again_only_if_that_may_save_a_build(script, values, kept):
    script.start(reference=HERE)
    run = script.run
    bench = Bench(run, "test", workloads=("connect", "tcp_sustained"))
    assert is_no_slower(bench.fabric(veth()))
    ours, theirs = bench.sides
    builds = {ours: ScriptedBuild("ours", [], values), theirs: ScriptedBuild("theirs", [])}
    turns = Turns(builds, builds, run.schedule, run.registry.workloads)
    assert MEASURE(turns, [AGED], {}, bench.sampler.doubts)[ours, AGED].values == {"connect": kept}


@pytest.mark.parametrize(
    ("rates", "seconds", "mean"),
    [([10, 11, 99], 0.04, 10.5), ([6, 12, 7, 11, 99], 0.04, 9), ([6, 99], 1, 6)],
)
def test_a_brief_peak_gets_more_passes_on_a_noisy_machine(rates, seconds, mean):
    readings = (Reading({"tcp": each}, carried={"seconds": seconds}) for each in rates)
    found = averaged({"one": next(readings)}, 4, lambda keys: {k: next(readings) for k in keys})
    assert found["one"].values == {"tcp": mean}
