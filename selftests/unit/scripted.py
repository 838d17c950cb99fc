"""Stands in for the agent, so that the real protocols, runner and loop can be tried alone."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fabricbench.api import Bench
from fabricbench.errors import DeadTraffic
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model import messages
from fabricbench.model.bundled_workloads import WORKLOADS
from fabricbench.model.evidence import Configuration
from fabricbench.model.limits_reader import load_limits
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import CPU_CALIBRATION, WRITES, Reading, Usage
from fabricbench.sampling import budget, sampler, soak, stand, timings
from fabricbench.sampling.run import Run
from fabricbench.target.builds import Build

HERE = Target("userspace")
PLAN = Plan(HERE, load_limits(DEFAULT_LIMITS, None, HERE.regime), explain="never")
NOISY = (0.8, 1.25)
"""Around 1, and too noisy to be told from it."""


@dataclass
class History:
    """Of one build."""

    target: str
    fabric: str
    number: int
    """So many builds of its side came before it."""
    ran: list = field(default_factory=list)
    """The load of each reading that it has given."""

    @property
    def is_subject(self):
        return self.target == "subject"


class Answer:
    def __init__(self, value=None, error=None):
        self._value, self._error = value, error

    def result(self):
        if self._error:
            raise self._error
        return self._value


class Script:
    """The builds, their traffic and the clock.

    `reads(history, load)` gives a number, or one for each metric. `dies(history, load, request)`
    says whether that request finds the traffic dead. `breaks(history)` gives a build's error.
    """

    def __init__(self, logs, monkeypatch):
        self._logs, self._values, self._taken = logs, {}, Counter()
        self.reads, self.dies, self.breaks = self._next_value, self._next_is_none, lambda _: None
        self.seconds_a_round = self.now = 0
        self.core_microseconds = 100
        self.turns = []
        """The fabric of each, in order."""
        self.opened = []
        """The workload of each flow, in order."""
        monkeypatch.setattr(Build, "send", lambda build, request, _=0: self._ask(build, request))
        monkeypatch.setattr(stand, "try_building", self._build)
        for module in (budget, sampler, soak, stand):
            monkeypatch.setattr(module, "clock", self)
        self.start()

    def start(self, tests=1, **plan):
        self.run = Run(replace(PLAN, **plan), self._logs, tests)
        self.builds, self._numbers = {}, Counter()
        self._taken.clear()

    def gives(self, fabric, *values, workload="tcp", target="subject", stage="fresh"):
        """For each load of that workload, over and over. None is dead traffic."""
        self._values[target, fabric, workload, stage] = values

    def fabrics(self, *topologies, timings=None):
        bench = Bench(self.run, "test", timings=timings)
        return [bench.fabric(each()) for each in topologies]

    def monotonic(self):
        return self.now

    @property
    def rounds(self):
        """The fabrics and the loads of each but the pilot's."""
        found = [
            (each.number, {k.topology.name for k in protocol.sides}, each.readings)
            for protocol, samples in self.run.samples.items()
            if not any(step.timing == timings.Slicing(0, 0, 0) for step in protocol.steps)
            for each in samples.rounds
        ]
        return [
            (
                {side.topology.name for side, _ in cells} or names,
                {(load.workload, load.form) for _, load in cells},
            )
            for _, names, cells in sorted(found)
        ]

    @property
    def verdicts(self):
        return [(check.verdict, check.instances) for check in self.run.results.checks]

    def _build(self, builds):
        self.now += self.seconds_a_round
        for build in builds:
            names = build.connection.name, build.topology.name
            self.builds[build.connection, build.sandbox] = History(*names, self._numbers[names])
            self._numbers[names] += 1
        errors = {k: self.breaks(self.builds[k.connection, k.sandbox]) for k in builds}
        return {build: error for build, error in errors.items() if error}

    def _ask(self, build, request):
        history, kind = self.builds[build.connection, build.sandbox], type(request)
        if kind is messages.ReadUsage:
            self.now += 0.001
            return Answer(Usage(self.now, 0, {"switch": 15}))
        if kind is messages.ReadConfiguration:
            return Answer(Configuration([]))
        if kind is messages.ReadRulesHit:
            return Answer([])
        if kind in _MAY_DIE and self.dies(history, request.load, request):
            return Answer(error=DeadTraffic(f"{request.load.workload} vanishes"))
        if kind is messages.OpenFlow:
            self.opened.append(request.load.workload)
        if kind is messages.SliceFlow:
            self.turns.append(history.fabric)
            self.now += request.seconds * bool(self.run.results.soaks)
        if kind not in _READ:
            return Answer()
        values, metrics = (
            self.reads(history, request.load),
            WORKLOADS[request.load.workload].metrics,
        )
        history.ran.append(request.load)
        values = values if isinstance(values, dict) else {each.name: values for each in metrics}
        is_single = request.load.form == "quiet" and not build.connection.target.long_writes
        settings = {WRITES: "one packet"} if is_single and "tcp" in values else {}
        counts, carried = {CPU_CALIBRATION: self.core_microseconds}, {"seconds": 1, "byte": 1e9}
        return Answer(Reading(values, counts, settings, carried))

    def _upcoming(self, history, load):
        key = history.target, history.fabric, load.workload, load.stage
        values = self._values.get(key, (1,))
        return (key, load), values[self._taken[key, load] % len(values)]

    def _next_value(self, history, load):
        key, value = self._upcoming(history, load)
        self._taken[key] += 1
        return value

    def _next_is_none(self, history, load, request):
        if type(request) is messages.SliceFlow:
            return False
        key, value = self._upcoming(history, load)
        self._taken[key] += value is None
        return value is None


_MAY_DIE = {messages.WarmFlow, messages.SliceFlow, messages.MeasurePeak}
_READ = {messages.CloseFlow, messages.ReadFlow, messages.MeasurePeak}
