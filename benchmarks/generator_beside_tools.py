"""Our generator's figures over those of iperf3 and sockperf, on new builds in turn.

usage, as root: .venv/bin/python -m benchmarks.generator_beside_tools [PAIRS]
"""

import statistics
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.local_run import local_run
from fabricbench.api import Bench
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run
from fabricbench.topology import Topology
from topologies.namespace_link import veth
from topologies.ovs_chain import chain

_CAP = ("tc", "qdisc", "add", "dev", "eth0", "root", "tbf", "rate", "200mbit", "burst", "16k")
_CASES = (
    ("tcp through 200 Mbit/s", Load("tcp", "unconstrained")),
    ("tcp unconstrained", Load("tcp", "unconstrained")),
    ("tcp peak", Load("tcp", "peak")),
    ("tcp quiet", Load("tcp", "quiet")),
    ("udp quiet", Load("udp", "quiet")),
    ("round trip", Load("latency", "quiet")),
)


def figure(run: Run, topology: Topology, load: Load, is_capped: bool) -> float:
    # A peak's reference is iperf3's own report of one second.
    timings = run.timings.as_published(1) if run.plan.traffic == "tools" else None
    fabric = Bench(run, "beside tools", timings=timings).fabric(topology)
    if is_capped:
        fabric.run("left", *_CAP, "latency", "20ms")
    reading = fabric.bench.sample([load])[fabric.side, load]
    fabric.bench.close()
    return reading.values[load.workload]


def compare(ours: Run, tools: Run, pairs: int) -> None:
    for topology in (veth(), chain(1)):
        for name, load in _CASES:
            found = [
                [figure(run, topology, load, "through" in name) for run in (ours, tools)]
                for _ in range(pairs)
            ]
            own, theirs = map(statistics.geometric_mean, zip(*found, strict=True))
            print(f"{topology.name}, {name}: {own:.3g} against {theirs:.3g}, {own / theirs:.2f}")


def main(pairs: int) -> None:
    with (
        local_run() as ours,
        TemporaryDirectory() as logs,
        closing(Run(replace(ours.plan, traffic="tools"), Path(logs))) as tools,
    ):
        compare(ours, tools, pairs)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
