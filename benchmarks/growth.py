"""Show how the time and memory to build a fabric grow with its bridges, rules, ports and so on.

usage, as root on an idle machine: .venv/bin/python -m benchmarks.growth [ROUNDS [PART-OF-NAME]]
"""

import statistics
import sys
import time

from benchmarks.local_run import local_run
from benchmarks.machine import used_mib, wait_for_kernel
from fabricbench.api import Bench
from fabricbench.sampling.run import Run
from fabricbench.topology import Topology
from topologies.density import Scenario, compute_nodes
from topologies.linux_node import Interfaces, linux_node
from topologies.loaded_switch import loaded_switch
from topologies.ovn_network import ovn
from topologies.ovs_chain import chain

_FREEING_SECONDS = 1.5  # the kernel frees memory some grace periods after its owner


def build(run: Run, topology: Topology) -> tuple[float, float]:
    """Build the fabric once, and return the seconds and the MiB that it took."""
    fabric = Bench(run, "growth").fabric(topology)
    time.sleep(_FREEING_SECONDS)
    before = used_mib()
    start = time.monotonic()
    fabric.bench.sampler.next_build(fabric.side)
    cost = time.monotonic() - start, used_mib() - before
    fabric.bench.sample([])
    fabric.bench.close()
    wait_for_kernel()
    return cost


def compare(run: Run, small: Topology, large: Topology, repeats: int) -> None:
    """Build both in turn, and print the median cost of each and the ratios."""
    costs: dict[Topology, list[tuple[float, float]]] = {small: [], large: []}
    for _ in range(repeats):
        for topology in (small, large):
            costs[topology].append(build(run, topology))
    seconds = {}
    mib = {}
    for topology, samples in costs.items():
        seconds[topology] = statistics.median(taken for taken, _ in samples)
        mib[topology] = statistics.median(used for _, used in samples)
        print(f"{topology.name}: {seconds[topology]:.2f} s, {mib[topology]:.0f} MiB")
    time_ratio = seconds[large] / seconds[small]
    print(f"  {time_ratio:.1f} times the time, {mib[large] / mib[small]:.1f} times the memory")


def main(repeats: int, part_of_name: str) -> None:
    with local_run() as run:
        offloads = run.plan.target.datapath == "kernel"
        with_rules = Scenario(30, neighbour_rules=500)
        pairs = [
            (chain(8, "veth"), chain(64, "veth")),
            [compute_nodes(Scenario(count), offloads=offloads) for count in (30, 300)],
            [compute_nodes(scenario, offloads=offloads) for scenario in (Scenario(30), with_rules)],
            [loaded_switch(flows, 200, offloads) for flows in (20_000, 200_000)],
            [loaded_switch(20_000, ports, offloads) for ports in (200, 2000)],
            [linux_node(services, Interfaces()) for services in (500, 5000)],
            *([ovn(path, size, offloads) for size in (500, 5000)] for path in ("acls", "services")),
        ]
        build(run, chain(1))  # starts the target
        for small, large in pairs:
            if part_of_name in small.name:
                compare(run, small, large, repeats)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, "".join(sys.argv[2:]))
