"""The method that the gate is measured against: three 10 s runs a side, and a 10% threshold."""

import statistics
import time
from dataclasses import dataclass, replace

from fabricbench.lab import Lab
from fabricbench.metrics import Length, Load
from fabricbench.selfcheck.rig import ONE_BRIDGE
from fabricbench.trial import Side, Trial

_RUNS, _SECONDS, _THRESHOLD = 3, 10, 0.1


@dataclass(frozen=True)
class UsualComparison:
    ratio: float
    seconds: float

    @property
    def verdict(self) -> str:
        return "fail" if self.ratio < 1 - _THRESHOLD else "pass"


def compare_usually(lab: Lab) -> UsualComparison:
    """Before, then after, as with an upgrade."""
    start, load, means = time.monotonic(), Load("tcp", "peak"), []
    for station in reversed(lab.stations):
        side = Side(station, ONE_BRIDGE)
        trial = Trial([side], replace(lab.pace, peak=Length(_SECONDS)))
        for _ in range(_RUNS):
            trial.sample([load])
        trial.tear_down()
        means.append(statistics.fmean(each.values["tcp"] for each in trial.readings(side, load)))
    return UsualComparison(means[1] / means[0], time.monotonic() - start)
