"""How a build's time and memory grow with bridges, neighbours, flows, ports, ACLs and services.

usage, as root on an idle machine: .venv/bin/python -m benchmarks.growth [ROUNDS [PART-OF-NAME]]
"""

import statistics
import sys
import time

from benchmarks.local_run import local_run
from benchmarks.machine import kernel_has_settled, used_mib
from fabricbench.api import Bench
from fabricbench.sampling.run import Run
from fabricbench.topology import Topology
from topologies.density import Scenario, compute_nodes
from topologies.loaded_switch import loaded_switch
from topologies.ovn_network import ovn
from topologies.ovs_chain import chain

_FREEING_SECONDS = 1.5  # the kernel frees memory some grace periods after its owner


def build(run: Run, topology: Topology) -> tuple[float, float]:
    """Seconds and MiB."""
    fabric = Bench(run, "growth").fabric(topology)
    time.sleep(_FREEING_SECONDS)
    before, start = used_mib(), time.monotonic()
    fabric.bench.sampler.next_build(fabric.side)
    found = time.monotonic() - start, used_mib() - before
    fabric.bench.sample([])
    fabric.bench.close()
    kernel_has_settled()
    return found


def main(repeats: int, part_of_name: str) -> None:
    with local_run() as run:
        offloads = run.plan.target.datapath == "kernel"
        with_rules = Scenario(30, neighbour_rules=500)
        pairs = [
            (chain(8, "veth"), chain(64, "veth")),
            [compute_nodes(Scenario(count), offloads=offloads) for count in (30, 300)],
            [compute_nodes(each, offloads=offloads) for each in (Scenario(30), with_rules)],
            [loaded_switch(flows, 200, offloads) for flows in (20_000, 200_000)],
            [loaded_switch(20_000, ports, offloads) for ports in (200, 2000)],
            *([ovn(path, size, offloads) for size in (500, 5000)] for path in ("acls", "services")),
        ]
        build(run, chain(1))  # starts the target
        for pair in (each for each in pairs if part_of_name in each[0].name):
            rounds = [[build(run, topology) for topology in pair] for _ in range(repeats)]
            medians = [
                [statistics.median(each) for each in zip(*own, strict=True)]
                for own in zip(*rounds, strict=True)
            ]
            for topology, (seconds, mib) in zip(pair, medians, strict=True):
                print(f"{topology.name}: {seconds:.2f} s, {mib:.0f} MiB")
            time_ratio, memory_ratio = (b / a for a, b in zip(*medians, strict=True))
            print(f"  {time_ratio:.1f} times the time, {memory_ratio:.1f} times the memory")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, "".join(sys.argv[2:]))
