"""The userspace datapath must learn a tunnel's next hop before it carries anything."""

from benchmarks.local_run import local_run
from fabricbench.model.workloads import Load
from fabricbench.sampling.rounds import Side
from fabricbench.sampling.sampler import Sampler
from topologies.density import Scenario, compute_nodes

BUILDS = 300


def test_every_build_of_a_vxlan_fabric_carries_traffic():
    load = Load("latency", "quiet")
    with local_run() as run:
        side = Side(run.subject, compute_nodes(Scenario(), offloads=False))
        sampler = Sampler([side], run.schedule, run.registry.workloads)
        for _ in range(BUILDS):
            sampler.sample([load])
        sampler.tear_down()
    assert len(sampler.readings(side, load)) == BUILDS
