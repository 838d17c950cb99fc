"""The brief TCP peak against iperf3's own report of one second, on new instances in turn.

usage, as root: .venv/bin/python -m benchmarks.peak_length
"""

import math
import statistics
from dataclasses import replace

from benchmarks.lab import local_lab
from fabricbench.metrics import Length, Load
from fabricbench.trial import Side, Trial
from topologies.ovs_chain import chain

_INSTANCES = 20
_FABRICS = (chain(1), chain(9, "patch"), chain(9, "veth"))


def main() -> None:
    load = Load("tcp", "peak")
    with local_lab() as lab:
        paces = {"brief": lab.pace, "1 s": replace(lab.pace, peak=Length(seconds=1))}
        for topology in _FABRICS:
            side = Side(lab.subject, topology)
            trials = {name: Trial([side], pace) for name, pace in paces.items()}
            for trial in [*trials.values()] * _INSTANCES:
                trial.sample([load])
                trial.tear_down()
            for name, trial in trials.items():
                logs = [math.log(each.values["tcp"]) for each in trial.readings(side, load)]
                mean, spread = math.exp(statistics.fmean(logs)), statistics.stdev(logs)
                print(f"{topology.name}, {name}: {mean:.2f} Gbit/s, spread {spread:.0%}")


if __name__ == "__main__":
    main()
