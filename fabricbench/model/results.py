"""The record of a run: `results.json`. docs/results.md describes the format."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fabricbench.model.workloads import WRITES, Direction, Family, Form, Stage, Timeline
from fabricbench.stats.ranking import Difference
from fabricbench.stats.sequential import Spread, Verdict
from fabricbench.topology.drawing import Drawing

FORMAT = 1
SUBJECT, REFERENCE = "subject", "reference"
PROFILES_FOLDER = "profiles"

Kind = Literal["floor", "ratio", "against", "baseline"]
Outcome = Literal["passed", "failed", "error", "skipped", "inconclusive"]


@dataclass
class Measurement:
    test: str
    fabric: str
    metric: str
    unit: str
    value: float
    samples: list[float]
    form: Form
    direction: Direction
    streams: int
    site: str
    """The target: `subject`, `reference`, or such as `candidate-2`."""
    topology: str
    """The digest of the topology."""
    counts: dict[str, float] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    offered: float | None = None
    """The rate that was asked for, in a sweep."""
    inventory: dict[str, int] = field(default_factory=dict)
    machine: str = ""
    ip: Family = 4
    stage: Stage = "fresh"
    rounds: list[int] = field(default_factory=list)
    """The number of each sample's round. Samples of one round met the same machine."""
    higher_is_better: bool | None = None
    """None if the file is older than this field."""
    base: float = 0
    timelines: list[Timeline] = field(default_factory=list)
    """One for each sample, of a heartbeat and of an operation's gap."""

    @property
    def has_long_writes(self) -> bool:
        """Of a single-core TCP flow on the wall clock that wrote 128 KB at a time."""
        is_such = (self.metric, self.form, self.unit) == ("tcp", "quiet", "Gbit/s")
        return is_such and WRITES not in self.settings


@dataclass(frozen=True)
class Source:
    """How a check's limit follows from the value `v` of a key in the limits file.

    It is `slope * v`, or with `inverse`, `factor / (1 + slope * v)`.
    """

    key: str
    slope: float = 1
    inverse: bool = False
    factor: float = 1

    def value_for(self, limit: float) -> float:
        return (self.factor / limit - 1 if self.inverse else limit) / self.slope


@dataclass(frozen=True)
class Figures:
    """Both sides of a change, in the metric's own unit."""

    new: float
    old: float
    unit: str
    higher_is_better: bool
    base: float


@dataclass
class Check:
    test: str
    kind: Kind
    metric: str
    value: float
    interval: tuple[float, float]
    limit: float
    verdict: Verdict
    subject: str
    """What was judged, in words."""
    unit: str
    """Of the value, interval and limit. Empty for a ratio."""
    form: Form
    direction: Direction
    instances: int
    at_most: bool = False
    provisional: bool = False
    source: Source | None = None
    detail: str = ""
    reasons: list[str] = field(default_factory=list)
    fabric: str = ""
    """The name of the topology; in a ratio, of the one on top."""
    published: float | None = None
    """The same ratio in a published study. It is context, never a limit."""
    machine: str = ""
    ip: Family = 4
    stage: Stage = "fresh"
    is_dead: bool = False
    """The reference carries this traffic, and the subject does not. The value is then 0."""
    spread: Spread | None = None
    """None if there is no interval, or the file is older than this field."""
    advice: str = ""
    """What would decide it, if it is inconclusive."""
    pooled: list[str] = field(default_factory=list)
    """The directions and families whose mean it is, in words, if they are several."""
    figures: Figures | None = None
    """None unless it is a change, and if the file is older than this field."""

    @property
    def is_change(self) -> bool:
        return self.kind in ("against", "baseline")

    @property
    def is_improvement(self) -> bool:
        """Surely better by more than half the tolerance."""
        return self.is_change and self.interval[0] ** 2 * self.limit > 1

    @property
    def is_borderline(self) -> bool:
        """It failed as surely worse by half the tolerance, and cannot be told from its limit."""
        return self.verdict == "fail" and self.interval[0] <= self.limit <= self.interval[1]


@dataclass
class Ending:
    """How one test ended."""

    test: str
    experiment: str
    parameters: dict[str, Any]
    outcome: Outcome
    message: str = ""
    machine: str = ""
    unused_options: tuple[str, ...] = ()
    """These options of the run have no effect on this test."""


@dataclass(frozen=True)
class Chart:
    """The figures of one test function against one of its parameters."""

    experiment: str
    title: str
    x: str
    series: str | None = None
    count: str | None = None
    """Draw this count of the measurements, such as `rtt_us`, and not the checks' values."""
    fabrics: tuple[str, ...] = ()
    """For an `x` of `offered`: the fabrics whose sweeps are drawn together."""
    function: str = ""


@dataclass(frozen=True)
class Remark:
    """What an experiment has to say about its own figures."""

    experiment: str
    text: str


@dataclass
class Coverage:
    """What stands behind the verdict on one change to one fabric."""

    test: str
    fabric: str
    carried: dict[str, float]
    """The `seconds` that the subject was measured for, and each kind of item that arrived."""
    sustained: list[str]
    """What one build carried in each sustained workload, in words."""
    sustained_metrics: list[str]
    left_out: dict[str, list[str]]
    """Workloads, by the reason."""
    machine: str = ""
    held: list[str] = field(default_factory=list)
    """How many connections were open at once and how long flows were idle, in words."""

    def add(self, carried: Mapping[str, float]) -> None:
        self.carried |= {item: self.carried.get(item, 0) + more for item, more in carried.items()}


@dataclass
class RulesHit:
    """The rules of one bridge that the traffic check hit."""

    fabric: str
    site: str
    bridge: str
    tables: list[int]
    rules: list[str]
    packets: list[int]
    """Of each rule."""
    machine: str = ""


@dataclass
class Series:
    name: str
    unit: str
    site: str
    values: list[float] = field(default_factory=list)


@dataclass
class Soak:
    """One pair of builds over time. Each series has a value for each of `seconds`."""

    test: str
    fabric: str
    planned_seconds: float
    seconds: list[float] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    machine: str = ""


@dataclass
class Standing:
    candidate: str
    site: str
    place: int | None
    """None if it broke. Those that tie have the same."""
    error: str = ""


@dataclass
class Gap:
    """One candidate's speed over that of a row's base."""

    ratio: float
    interval: tuple[float, float]
    difference: Difference


@dataclass
class RankedRow:
    """One metric of one load. Only `base` and the candidates in `gaps` carry it."""

    traffic: str
    form: Form
    instances: int
    base: str
    """The first candidate that carries it."""
    value: float
    unit: str
    gaps: dict[str, Gap]


@dataclass
class Ranking:
    """The candidates of `fabricbench compare` on one fabric, the best first."""

    test: str
    fabric: str
    standings: list[Standing]
    rows: list[RankedRow]
    findings: list[str]
    machine: str = ""


@dataclass
class Flame:
    """One box of a flame graph. The figures are shares of the subject's CPU for each item."""

    name: str
    depth: int
    start: float
    cost: float
    reference_cost: float


@dataclass
class FlameGraph:
    traffic: str
    flames: list[Flame]
    files: dict[str, str]
    """Each target's folded stacks, in the folder of the results."""


@dataclass
class Diagnosis:
    """Why a fabric is slower than on the reference."""

    test: str
    fabric: str
    inferred: str
    """Empty if no check has failed."""
    observed: list[str]
    """The most telling first."""
    missing: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    """Those that stand out in a profile."""
    settings: list[str] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    flame_graphs: list[FlameGraph] = field(default_factory=list)
    seconds: float = 0
    machine: str = ""

    @property
    def lines(self) -> list[str]:
        headed = {"Inferred": [self.inferred], "Observed": self.observed, "Missing": self.missing}
        return [f"{head}: {text}" for head, texts in headed.items() for text in texts if text]


@dataclass
class Results:
    format: int = FORMAT
    started: str = ""
    command: list[str] = field(default_factory=list)
    profile: str = "quick"
    exit_status: int | None = None
    """None while the run lasts, and if it was killed."""
    environment: dict[str, dict[str, str]] = field(default_factory=dict)
    measurements: list[Measurement] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    tests: list[Ending] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    fabrics: dict[str, Drawing] = field(default_factory=dict)
    """By the digests of their topologies."""
    machines: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    """In a run that was spread over a fleet, the `environment` of each machine."""
    rerun: list[str] = field(default_factory=lambda: ["pytest"])
    """The command that, with a test's id added, repeats that test."""
    coverage: list[Coverage] = field(default_factory=list)
    soaks: list[Soak] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    is_comparison: bool = False
    """False too if the file is older than this field."""
    rules_hit: list[RulesHit] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    """Those of the notes that make the run red."""
    launcher: list[str] = field(default_factory=list)
    """What the user types in place of `fabricbench run`, such as `./run`."""
    project_file: str = ""
    """The `fabricbench.toml` that was read, if any."""

    def absorb(self, part: "Results", machine: str) -> None:
        """Add what one machine of a fleet found."""
        of_tests = part.tests, part.coverage, part.soaks, part.rankings, part.diagnoses
        for group in (part.measurements, part.checks, part.rules_hit, *of_tests):
            for each in group:
                each.machine = machine
        self.measurements += part.measurements
        self.checks += part.checks
        self.tests += part.tests
        self.coverage += part.coverage
        self.soaks += part.soaks
        self.rankings += part.rankings
        self.diagnoses += part.diagnoses
        self.rules_hit += part.rules_hit
        self.fabrics |= part.fabrics
        self.labels |= part.labels
        for target, facts in part.environment.items():
            self.machines.setdefault(machine, {}).setdefault(target, {}).update(facts)
        self.environment = next(iter(self.machines.values()))
        self.charts = list(dict.fromkeys([*self.charts, *part.charts]))
        self.notes = list(dict.fromkeys([*self.notes, *part.notes]))
        self.remarks = list(dict.fromkeys([*self.remarks, *part.remarks]))

    def of_tests(self, tests: Collection[str]) -> "Results":
        """The part of the record that is about those tests."""
        measurements = [each for each in self.measurements if each.test in tests]
        digests = dict.fromkeys(each.topology for each in measurements)
        names = {each.fabric for each in measurements}
        return replace(
            self,
            measurements=measurements,
            checks=[each for each in self.checks if each.test in tests],
            tests=[each for each in self.tests if each.test in tests],
            coverage=[each for each in self.coverage if each.test in tests],
            soaks=[each for each in self.soaks if each.test in tests],
            rankings=[each for each in self.rankings if each.test in tests],
            diagnoses=[each for each in self.diagnoses if each.test in tests],
            rules_hit=[each for each in self.rules_hit if each.fabric in names],
            fabrics={each: self.fabrics[each] for each in digests if each in self.fabrics},
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def remark(self, experiment: str, text: str) -> None:
        if Remark(experiment, text) not in self.remarks:
            self.remarks.append(Remark(experiment, text))

    def as_json(self) -> str:
        return json.dumps(self, default=vars, indent=1, allow_nan=False)


def function_of(test: str) -> str:
    """A test's id without its parameters."""
    return test.partition("[")[0]
