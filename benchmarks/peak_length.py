"""The brief TCP peak against iperf3's own report of one second, on new builds in turn.

usage, as root: .venv/bin/python -m benchmarks.peak_length
"""

import math
import statistics
from dataclasses import replace

from benchmarks.local_run import local_run
from fabricbench.model.workloads import Length, Load
from fabricbench.sampling.rounds import Side
from fabricbench.sampling.sampler import Sampler
from topologies.ovs_chain import chain

_BUILDS = 20
_FABRICS = (chain(1), chain(9, "patch"), chain(9, "veth"))


def main() -> None:
    load = Load("tcp", "peak")
    with local_run() as run:
        schedules = {"brief": run.schedule, "1 s": replace(run.schedule, peak=Length(seconds=1))}
        for topology in _FABRICS:
            side = Side(run.subject, topology)
            samplers = {name: Sampler([side], schedule) for name, schedule in schedules.items()}
            for sampler in [*samplers.values()] * _BUILDS:
                sampler.sample([load])
                sampler.tear_down()
            for name, sampler in samplers.items():
                logs = [math.log(each.values["tcp"]) for each in sampler.readings(side, load)]
                mean, spread = math.exp(statistics.fmean(logs)), statistics.stdev(logs)
                print(f"{topology.name}, {name}: {mean:.2f} Gbit/s, spread {spread:.0%}")


if __name__ == "__main__":
    main()
