"""A stand-in for the agent, so that the real schedule, sampler and verdicts can be tried alone."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fabricbench.api import Bench
from fabricbench.environments import environment_of
from fabricbench.errors import DeadTraffic
from fabricbench.host.suite_folder import DEFAULT_LIMITS
from fabricbench.model import messages
from fabricbench.model.evidence import Configuration
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import CPU_CALIBRATION, WRITES, Reading, Usage
from fabricbench.registry.bundled import bundled_registry
from fabricbench.registry.limits_reader import load_limits
from fabricbench.sampling import budget, questions, running_fabrics, sampler, soak
from fabricbench.sampling.protocol import NO_TURNS
from fabricbench.sampling.run import Run
from fabricbench.schedule.making import make_schedule
from fabricbench.target.builds import Build

HERE = Target("userspace")
PLAN = Plan(HERE, load_limits(DEFAULT_LIMITS, None, environment_of(HERE).regime), explain="never")
NOISY = (0.8, 1.25)
"""These readings lie around 1, and are too noisy to be told from it."""

_REQUESTS_THAT_MAY_DIE = {messages.WarmFlow, messages.SliceFlow, messages.MeasurePeak}
_REQUESTS_FOR_A_READING = {messages.CloseFlow, messages.ReadFlow, messages.MeasurePeak}


@dataclass
class ScriptedBuild:
    """This is what a script knows of one build."""

    target: str
    fabric: str
    number: int
    """This many builds of its side came before it."""
    ran: list = field(default_factory=list)
    """This has the load of each reading that the build has given."""

    @property
    def is_new(self):
        """Whether it is on the new side."""
        return self.target == "subject"


class Answer:
    def __init__(self, value=None, error=None):
        self._value = value
        self._error = error

    def result(self):
        if self._error:
            raise self._error
        return self._value


class Script:
    """A script plays the builds, their traffic and the clock. A test may replace three functions.

    - `reads(build, load)` gives one number for all metrics, a dict by metric, or a Reading.
    - `dies(build, load, request)` says whether that request finds the traffic dead.
    - `breaks(build)` gives the error of a build that fails.
    """

    def __init__(self, logs, monkeypatch):
        self.reads = self._next_value
        self.dies = self._next_is_none
        self.breaks = lambda build: None
        self.next_error = None
        """The next death is this error, if it is set."""
        self.registry = bundled_registry()
        self.now = 0
        self.seconds_a_round = 0
        self.core_microseconds = 100
        self.turns = []
        """This has the fabric of each slice, in order."""
        self.opened = []
        """This has the workload of each flow, in order."""
        self._logs = logs
        self._values = {}
        monkeypatch.setattr(Build, "send", lambda build, request, _=0: self._ask(build, request))
        monkeypatch.setattr(running_fabrics, "try_building", self._build)
        for module in (budget, questions, running_fabrics, sampler, soak):
            monkeypatch.setattr(module, "clock", self)
        self.start()

    def start(self, tests=None, outlines=(), **plan):
        """Begin a new run of these `outlines`, or one whose alarms so many `tests` share."""
        plan = replace(PLAN, **plan)
        schedule = make_schedule(plan, self.registry.sent_by(plan.traffic), outlines)
        self.run = Run(plan, self._logs, schedule, self.registry)
        self.run.tests = tests or self.run.tests
        self.builds = {}
        self._builds_so_far = Counter()
        self._values_taken = Counter()

    def gives(self, fabric, *values, workload="tcp", target="subject", stage="fresh"):
        """Let each load of that workload read these values, over and over. None is dead traffic."""
        self._values[target, fabric, workload, stage] = values

    def fabrics(self, *make_topologies, timings=None):
        """Return the fabrics of one test."""
        bench = Bench(self.run, "test", timings=timings)
        return [bench.fabric(make_topology()) for make_topology in make_topologies]

    def monotonic(self):
        return self.now

    @property
    def rounds(self):
        """The fabrics and the loads of each round, in order, without the preflights."""
        by_number = {}
        for protocol, samples in self.run.samples.items():
            if any(step.timing == NO_TURNS for step in protocol.steps):
                continue
            for taken in samples.rounds:
                sides = [side for side, _ in taken.readings] or protocol.sides
                loads = {(load.workload, load.form) for _, load in taken.readings}
                by_number[taken.number] = {side.topology.name for side in sides}, loads
        return [by_number[number] for number in sorted(by_number)]

    @property
    def verdicts(self):
        return [(check.verdict, check.instances) for check in self.run.results.checks]

    def _build(self, builds):
        self.now += self.seconds_a_round
        errors = {}
        for build in builds:
            side = build.connection.name, build.topology.name
            scripted = ScriptedBuild(*side, self._builds_so_far[side])
            self.builds[build.connection, build.sandbox] = scripted
            self._builds_so_far[side] += 1
            if error := self.breaks(scripted):
                errors[build] = error
        return errors

    def _ask(self, build, request):
        scripted, kind = self.builds[build.connection, build.sandbox], type(request)
        if kind is messages.ReadUsage:
            self.now += 0.001
            return Answer(Usage(self.now, 0, {"switch": 15}))
        if kind is messages.ReadConfiguration:
            return Answer(Configuration([]))
        if kind is messages.ReadRulesHit:
            return Answer([])
        if kind in _REQUESTS_THAT_MAY_DIE and self.dies(scripted, request.load, request):
            error, self.next_error = self.next_error, None
            return Answer(error=error or DeadTraffic(f"{request.load.workload} vanishes"))
        if kind is messages.OpenFlow:
            self.opened.append(request.load.workload)
        if kind is messages.SliceFlow:
            self.turns.append(scripted.fabric)
            if self.run.results.soaks:  # which ends only by the clock
                self.now += request.seconds
        if kind in _REQUESTS_FOR_A_READING:
            return Answer(self._reading(scripted, request.load, build.connection.target))
        return Answer()

    def _reading(self, build, load, target):
        values = self.reads(build, load)
        build.ran.append(load)
        if isinstance(values, Reading):
            return values
        if not isinstance(values, dict):
            metrics = self.registry.workloads[load.workload].metrics
            values = {metric.name: values for metric in metrics}
        writes_one_packet = "tcp" in values and load.form == "quiet" and not target.long_writes
        return Reading(
            values,
            counts={CPU_CALIBRATION: self.core_microseconds},
            settings={WRITES: "one packet"} if writes_one_packet else {},
            carried={"seconds": 1, "byte": 1e9},
        )

    def _upcoming(self, build, load):
        """Return a key for that load on the build's side, and the value that is next for it."""
        values = self._values.get((build.target, build.fabric, load.workload, load.stage), (1,))
        key = build.target, build.fabric, load
        return key, values[self._values_taken[key] % len(values)]

    def _next_value(self, build, load):
        key, value = self._upcoming(build, load)
        self._values_taken[key] += 1
        return value

    def _next_is_none(self, build, load, request):
        if type(request) is messages.SliceFlow:
            return False
        key, value = self._upcoming(build, load)
        if value is None:
            self._values_taken[key] += 1
        return value is None
