"""Compare our generator's figures with those of iperf3 and sockperf, on new fabrics in turn.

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
    ("tcp at full speed", Load("tcp", "peak")),
    ("tcp on a single core", Load("tcp", "quiet")),
    ("udp on a single core", Load("udp", "quiet")),
    ("round trip", Load("latency", "quiet")),
)


def figure(run: Run, topology: Topology, load: Load, is_capped: bool) -> float:
    # At full speed, the figure to match is iperf3's own report of one second.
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
            is_capped = "through" in name
            our_figures = []
            tool_figures = []
            for _ in range(pairs):
                our_figures.append(figure(ours, topology, load, is_capped))
                tool_figures.append(figure(tools, topology, load, is_capped))
            our_mean = statistics.geometric_mean(our_figures)
            tool_mean = statistics.geometric_mean(tool_figures)
            ratio = our_mean / tool_mean
            print(f"{topology.name}, {name}: {our_mean:.3g} against {tool_mean:.3g}, {ratio:.2f}")


def main(pairs: int) -> None:
    with (
        local_run() as ours,
        TemporaryDirectory() as logs,
        closing(Run(replace(ours.plan, traffic="tools"), Path(logs))) as tools,
    ):
        compare(ours, tools, pairs)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
