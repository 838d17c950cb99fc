"""The method that the gate is measured against: three 10 s runs a side, and a 10% threshold."""

import statistics
import time
from dataclasses import dataclass

from fabricbench.claims.bench import Bench
from fabricbench.cli.selfcheck.rig import ONE_BRIDGE
from fabricbench.model.workloads import Load
from fabricbench.sampling.run import Run

_RUNS = 3
_SECONDS = 10
_THRESHOLD = 0.1


@dataclass(frozen=True)
class UsualComparison:
    """The new side's mean rate over the old side's, and how long that took to measure."""

    ratio: float
    seconds: float

    @property
    def verdict(self) -> str:
        return "fail" if self.ratio < 1 - _THRESHOLD else "pass"


def compare_usually(run: Run) -> UsualComparison:
    """Measure TCP at full speed on the old side and then on the new, as around an upgrade."""
    start = time.monotonic()
    load = Load("tcp", "peak")
    bench = Bench(run, "selfcheck", timings=run.timings.as_published(_SECONDS))
    bench.fabric(ONE_BRIDGE)
    means = []
    for side in reversed(bench.sides):
        samples = [bench.sample([load], [side])[side, load] for _ in range(_RUNS)]
        means.append(statistics.fmean(sample.values["tcp"] for sample in samples))
    bench.close()
    old, new = means
    return UsualComparison(new / old, time.monotonic() - start)
