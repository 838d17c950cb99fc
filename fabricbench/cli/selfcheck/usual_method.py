"""The method that the gate is measured against: three 10 s runs a side, and a 10% threshold."""

import statistics
import time
from dataclasses import dataclass

from fabricbench.claims.bench import Bench
from fabricbench.cli.selfcheck.rig import ONE_BRIDGE
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run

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
    bench = Bench(run, "selfcheck", timings=run.timings.as_published(_SECONDS))
    bench.fabric(ONE_BRIDGE)
    for side in reversed(bench.sides):
        peaks = (bench.sample([load], [side])[side, load] for _ in range(_RUNS))
        means.append(statistics.fmean(each.values["tcp"] for each in peaks))
    bench.close()
    return UsualComparison(means[1] / means[0], time.monotonic() - start)
