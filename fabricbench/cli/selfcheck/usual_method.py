"""The method that the gate is measured against: three 10 s runs a side, and a 10% threshold."""

import statistics
import time
from dataclasses import dataclass, replace

from fabricbench.cli.selfcheck.rig import ONE_BRIDGE
from fabricbench.model.workloads import Length, Load
from fabricbench.sampling.rounds import Side
from fabricbench.sampling.run import Run
from fabricbench.sampling.sampler import Sampler

_RUNS, _SECONDS, _THRESHOLD = 3, 10, 0.1


@dataclass(frozen=True)
class UsualComparison:
    ratio: float
    seconds: float

    @property
    def verdict(self) -> str:
        return "fail" if self.ratio < 1 - _THRESHOLD else "pass"


def compare_usually(run: Run) -> UsualComparison:
    """Before, then after, as with an upgrade."""
    start, load, means = time.monotonic(), Load("tcp", "peak"), []
    for connection in reversed(run.connections):
        side = Side(connection, ONE_BRIDGE)
        sampler = Sampler([side], replace(run.schedule, peak=Length(_SECONDS)))
        for _ in range(_RUNS):
            sampler.sample([load])
        sampler.tear_down()
        means.append(statistics.fmean(each.values["tcp"] for each in sampler.readings(side, load)))
    return UsualComparison(means[1] / means[0], time.monotonic() - start)
