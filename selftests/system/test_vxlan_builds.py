"""The userspace datapath must learn a tunnel's next hop before it carries anything."""

from benchmarks.local_run import local_run
from fabricbench.api import Bench
from fabricbench.model.workloads import Load
from topologies.density import Scenario, compute_nodes

BUILDS = 300


def test_every_build_of_a_vxlan_fabric_carries_traffic():
    load = Load("latency", "quiet")
    with local_run() as run:
        bench = Bench(run, "vxlan")
        bench.fabric(compute_nodes(Scenario(), offloads=False))
        carried = sum(len(bench.sample([load])) for _ in range(BUILDS))
        bench.close()
    assert carried == BUILDS
