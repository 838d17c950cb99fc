"""Stands in for builds and traffic, so that the deciding can be tried alone."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle

from fabricbench.api import Bench
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import CPU_CALIBRATION, Reading
from fabricbench.sampling.run import Run

HERE = Target("userspace")
PLAN = Plan(HERE, load_limits(DEFAULT_LIMITS, None, HERE.regime))
NOISY = (0.8, 1.25)
"""Around 1, and too noisy to be told from it."""


class Script:
    """Stands in for the builds and their traffic, and for the clock."""

    def __init__(self, logs):
        self._logs = logs
        self._values = defaultdict(lambda: cycle([1]))
        self.rounds = []
        self.seconds_a_round = self.now = 0
        self.core_microseconds = 100
        self.start()

    def start(self, tests=1, **plan):
        self.run = Run(replace(PLAN, **plan), self._logs, tests)

    def gives(self, fabric, *values, workload="tcp", target="subject", stage="fresh"):
        """None is dead traffic."""
        self._values[target, fabric, workload, stage] = cycle(values)

    def fabrics(self, *topologies, schedule=None):
        bench = Bench(self.run, "test", schedule=schedule)
        return [bench.fabric(each()) for each in topologies]

    def measure(self, turns, loads, lengths, doubts=None):
        sides, self.lengths = turns._builds, lengths
        self.now += self.seconds_a_round
        self.rounds.append(
            ({s.topology.name for s in sides}, {(k.workload, k.form) for k in loads})
        )
        found = {}
        for side in sides:
            names = side.connection.name, side.topology.name
            values = {
                k: next(self._values[*names, *k]) for k in {(k.workload, k.stage) for k in loads}
            }
            for load in loads:
                if (value := values[load.workload, load.stage]) is None:
                    turns.dead[side, load] = "it vanishes"
                found[side, load] = Reading(
                    {each.name: value for each in WORKLOADS[load.workload].metrics},
                    {CPU_CALIBRATION: self.core_microseconds},
                    carried={"seconds": 1, "byte": 1e9},
                )
        dead = {load for _, load in turns.dead}
        return {cell: reading for cell, reading in found.items() if cell[1] not in dead}

    def monotonic(self):
        return self.now

    @property
    def verdicts(self):
        return [(check.verdict, check.instances) for check in self.run.results.checks]
