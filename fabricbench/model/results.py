"""The stored record of a run: `results.json`. docs/results.md describes the format.

The engine leaves the fields that hold sentences empty, and sets the typed fields beside them.
`report/stored_text.py` writes the sentences before a run is stored or drawn.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal

from fabricbench.model import verdicts
from fabricbench.model.details import ConnectionsHeld, Detail, Remedy, Silence, Sustained
from fabricbench.model.findings import Walked
from fabricbench.model.omissions import Omission
from fabricbench.model.reachability import WORKLOAD, Reached
from fabricbench.model.workloads import (
    WRITES,
    Direction,
    Family,
    Form,
    Group,
    Load,
    Stage,
    Timeline,
)
from fabricbench.stats.ranking import Difference
from fabricbench.stats.sequential import Spread, Verdict
from fabricbench.topology.drawing import Drawing

FORMAT = 1
SUBJECT, REFERENCE = "subject", "reference"
"""The stored names of the new side and the old."""
PROFILES_FOLDER = "profiles"
FINDINGS_FOLDER = "findings"

Kind = Literal["floor", "ratio", "against", "baseline", "exact"]
Outcome = Literal["passed", "failed", "error", "skipped", "inconclusive"]

_NOT_STORED = {"stored": False}  # the metadata of a field of which only the words are stored


@dataclass
class Measurement:
    """The samples of one metric of one load, on one side. Each repeat gives one sample."""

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
    """The side: `subject`, `reference`, or such as `candidate-2`."""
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
    """A heartbeat and an operation's gap have one timeline for each sample."""

    @property
    def key(self) -> tuple[object, ...]:
        """What tells this measurement from the others of the same fabric and side."""
        load = self.form, self.direction, self.streams, self.ip, self.stage, self.offered
        return self.machine, self.metric, *load

    @property
    def has_long_writes(self) -> bool:
        """Whether this is a single-core TCP flow on the wall clock that wrote 128 KB at a time."""
        is_single_core_tcp = (self.metric, self.form, self.unit) == ("tcp", "quiet", "Gbit/s")
        return is_single_core_tcp and WRITES not in self.settings


@dataclass(frozen=True)
class Meaning:
    """What a metric's declaration says of it, and the heading under which a report lists it."""

    description: str
    group: Group


@dataclass(frozen=True)
class Source:
    """How a check's limit follows from the value `v` of a key in the limits file.

    The limit is `slope * v`, or with `inverse`, `factor / (1 + slope * v)`.
    """

    key: str
    slope: float = 1
    inverse: bool = False
    factor: float = 1

    def value_for(self, limit: float) -> float:
        """Return the value that the key must have to give this limit."""
        if self.inverse:
            return (self.factor / limit - 1) / self.slope
        return limit / self.slope


@dataclass(frozen=True)
class Figures:
    """Both sides of a change, in the metric's own unit."""

    new: float
    old: float
    unit: str
    higher_is_better: bool
    base: float


@dataclass(frozen=True)
class Way:
    """A direction and an IP version in which a workload was sent."""

    direction: Direction
    ip: Family


@dataclass(frozen=True)
class Agreement:
    """What an exact check compared: two sets, or two counts."""

    item: str
    """What is counted, in the singular, such as `flow` or `port`."""
    new_count: int
    old_count: int
    only_new: tuple[str, ...] = ()
    only_old: tuple[str, ...] = ()
    """Both of these are empty if counts were compared."""

    @classmethod
    def of_sets(cls, item: str, new: Collection[str], old: Collection[str]) -> "Agreement":
        new_set, old_set = set(new), set(old)
        only_new, only_old = sorted(new_set - old_set), sorted(old_set - new_set)
        return cls(item, len(new_set), len(old_set), tuple(only_new), tuple(only_old))

    @property
    def holds(self) -> bool:
        return self.new_count == self.old_count and not self.only_new and not self.only_old


@dataclass(frozen=True)
class Check:
    """One figure, judged against its limit. A later look replaces a check and never alters it."""

    test: str
    kind: Kind
    metric: str
    value: float
    interval: tuple[float, float]
    limit: float
    verdict: Verdict
    subject: str
    """The name of what was judged: a fabric, or the two of a ratio."""
    unit: str
    """The unit of the value, the interval and the limit. A ratio has none."""
    form: Form
    direction: Direction
    instances: int
    """The number of repeats."""
    at_most: bool = False
    provisional: bool = False
    source: Source | None = None
    detail: str = ""
    """The words for `details`."""
    reasons: list[str] = field(default_factory=list)
    """Why a change may have failed, in words."""
    fabric: str = ""
    """The name of the topology; in a ratio, of the one on top."""
    published: float | None = None
    """The same ratio in a published study. It is context, never a limit."""
    machine: str = ""
    ip: Family = 4
    stage: Stage = "fresh"
    is_dead: bool = False
    """The old side carries this traffic, and the new side does not. The value is then 0."""
    spread: Spread | None = None
    """None if there is no interval, or the file is older than this field."""
    advice: str = ""
    """The words for `remedy`."""
    pooled: list[str] = field(default_factory=list)
    """The words for `pooled_ways`."""
    figures: Figures | None = None
    """None unless the check is of a change, and if the file is older than this field."""
    workload: str = ""
    """The workload or operation that gave the metric."""
    pooled_ways: list[Way] = field(default_factory=list)
    """The ways whose mean was judged, if they are several."""
    remedy: Remedy | None = None
    """What would decide the check, if it is inconclusive."""
    has_caveats: bool = False
    """Whether `detail` says more than the figures of the two sides."""
    agreement: Agreement | None = None
    """None unless the check is of an exact metric."""
    walked: Walked | None = None
    """None unless the check is of a walk."""
    reached: Reached | None = None
    """None unless the check is of reachability."""
    details: tuple[Detail, ...] = field(default=(), metadata=_NOT_STORED)
    position: int | None = field(default=None, metadata=_NOT_STORED, compare=False)
    """The check's place in the record of a run that still lasts."""

    @classmethod
    def exact(
        cls, test: str, fabric: str, metric: str, agreement: Agreement, workload: str = ""
    ) -> "Check":
        """Judge two sets or counts that must agree."""
        check = cls._exact(test, fabric, metric, agreement.holds)
        return replace(check, workload=workload or metric, agreement=agreement)

    @classmethod
    def of_walk(cls, test: str, fabric: str, walk: str, walked: Walked) -> "Check":
        """Judge a walk, which must have no finding."""
        check = cls._exact(test, fabric, walk, holds=not walked.findings)
        return replace(check, workload=walk, walked=walked)

    @classmethod
    def of_reach(cls, test: str, fabric: str, reached: Reached) -> "Check":
        """Judge what gets through, which may differ only as was declared."""
        check = cls._exact(test, fabric, WORKLOAD, reached.holds)
        return replace(check, workload=WORKLOAD, reached=reached)

    @classmethod
    def _exact(cls, test: str, fabric: str, metric: str, holds: bool) -> "Check":
        judgement = verdicts.judge_exact(holds)
        return cls(
            test=test,
            kind="exact",
            metric=metric,
            value=judgement.value,
            interval=judgement.interval,
            limit=1,
            verdict=judgement.verdict,
            subject=fabric,
            unit="",
            form="operation",
            direction="forward",
            instances=judgement.count,
            fabric=fabric,
        )

    @property
    def is_change(self) -> bool:
        """Whether the value is the new side's speed over the old side's."""
        return self.kind in ("against", "baseline")

    @property
    def is_exact(self) -> bool:
        return self.kind == "exact"

    @property
    def is_improvement(self) -> bool:
        """Whether a change is surely better by more than half its tolerance."""
        return self.is_change and verdicts.is_surely_better(self.interval, self.limit)

    @property
    def is_borderline(self) -> bool:
        """Whether a change failed as too close to its limit to pass."""
        return verdicts.is_borderline(self.verdict, self.interval, self.limit)


@dataclass
class Ending:
    """How one test ended."""

    test: str
    experiment: str
    parameters: dict[str, Any]
    outcome: Outcome
    """The outcome that pytest was given. A strict run fails a test that is inconclusive."""
    message: str = ""
    machine: str = ""
    unused_options: tuple[str, ...] = ()
    """These options of the run have no effect on this test."""
    undecided_by: Literal["noise", "budget"] | None = None
    """What kept the test from a verdict: its checks stayed open, or --budget cut it short."""

    @property
    def true_outcome(self) -> Outcome:
        """The outcome that the test would have had in a run that is not strict."""
        return "inconclusive" if self.undecided_by else self.outcome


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
    """If `x` is `offered`, the sweeps of these fabrics are drawn together."""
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
    carried: dict[str, float] = field(default_factory=dict)
    """The `seconds` that the new side was measured for, and each kind of item that arrived."""
    sustained: list[str] = field(default_factory=list)
    """The words for `sustained_amounts`."""
    sustained_metrics: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The words for `omissions`: names, by their reason."""
    machine: str = ""
    held: list[str] = field(default_factory=list)
    """The words for `held_flows`."""
    omissions: list[Omission] = field(default_factory=list)
    sustained_amounts: list[Sustained] = field(default_factory=list, metadata=_NOT_STORED)
    held_flows: list[ConnectionsHeld | Silence] = field(default_factory=list, metadata=_NOT_STORED)

    def add(self, carried: Mapping[str, float]) -> None:
        """Add what one reading carried to the totals."""
        for item, amount in carried.items():
            self.carried[item] = self.carried.get(item, 0) + amount


@dataclass
class RulesHit:
    """The rules of one bridge that the traffic check hit."""

    fabric: str
    site: str
    bridge: str
    tables: list[int]
    rules: list[str]
    packets: list[int]
    """How many packets hit each of the rules."""
    machine: str = ""


@dataclass(frozen=True)
class LoadMetric:
    """One metric of one load."""

    load: Load
    metric: str


SoakFigure = LoadMetric | Literal["daemon_cpu", "daemon_memory"]


@dataclass
class Series:
    """One figure of one side, in each period of a soak."""

    name: str
    """The words for `figure`."""
    unit: str
    site: str
    values: list[float] = field(default_factory=list)
    figure: SoakFigure | None = field(default=None, metadata=_NOT_STORED)


@dataclass
class Soak:
    """One repeat of both sides over time. Each series has a value for each of `seconds`."""

    test: str
    fabric: str
    planned_seconds: float
    seconds: list[float] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    machine: str = ""


@dataclass
class Standing:
    """A candidate's place in a ranking."""

    candidate: str
    site: str
    place: int | None
    """None if the candidate broke. Candidates that tie have the same place."""
    error: str = ""


@dataclass
class Gap:
    """One candidate's speed over that of another."""

    ratio: float
    interval: tuple[float, float]
    difference: Difference


@dataclass
class RankedRow:
    """One metric of one load. Only `base` and the candidates in `gaps` carry it."""

    traffic: str
    """The words for the metric, the form, the direction and the IP version."""
    form: Form
    instances: int
    base: str
    """The first candidate that carries the load. The value is its own, and each gap is to it."""
    value: float
    unit: str
    gaps: dict[str, Gap]
    metric: str = ""
    direction: Direction = "forward"
    ip: Family = 4


@dataclass(frozen=True)
class Neighbours:
    """How a candidate differs from the one just above it in a ranking."""

    upper: str
    lower: str
    gaps: Mapping[LoadMetric, Gap]
    """The lower one's speed over the upper one's: 0 or infinite if only one carries the load."""


@dataclass
class Ranking:
    """The candidates of `fabricbench compare` on one fabric, the best first."""

    test: str
    fabric: str
    standings: list[Standing]
    rows: list[RankedRow]
    findings: list[str] = field(default_factory=list)
    """The words for `neighbours`, for the candidates that broke, and for `uncarried`."""
    machine: str = ""
    neighbours: list[Neighbours] = field(default_factory=list, metadata=_NOT_STORED)
    uncarried: list[Load] = field(default_factory=list, metadata=_NOT_STORED)
    """The loads that no candidate carries."""


@dataclass
class Flame:
    """One box of a flame graph. The figures are shares of the new side's CPU for each item."""

    name: str
    depth: int
    start: float
    cost: float
    reference_cost: float


@dataclass
class FlameGraph:
    """Where the CPU went under one load, on the new side and on the old."""

    traffic: str
    flames: list[Flame]
    files: dict[str, str]
    """The file of each side's folded stacks, in the folder of the results."""


@dataclass
class Diagnosis:
    """Why a fabric is slower on the new side than on the old, in words."""

    test: str
    fabric: str
    inferred: str
    """The likely cause. It is empty if no check has failed."""
    observed: list[str]
    """The evidence, the most telling first."""
    missing: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    """The functions that stand out in a profile."""
    settings: list[str] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    flame_graphs: list[FlameGraph] = field(default_factory=list)
    seconds: float = 0
    machine: str = ""

    @property
    def lines(self) -> list[str]:
        """The cause, the evidence and what is missing, each under its heading."""
        lines = [f"Inferred: {self.inferred}"] if self.inferred else []
        lines += [f"Observed: {text}" for text in self.observed]
        lines += [f"Missing: {text}" for text in self.missing]
        return lines


@dataclass
class Results:
    """All that is stored of a run."""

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
    """Each fabric's drawing, by the digest of its topology."""
    machines: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    """A run that was spread over a fleet has the `environment` of each machine here."""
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
    """The notes that make the run red."""
    launcher: list[str] = field(default_factory=list)
    """What the user types in place of `fabricbench run`, such as `./run`."""
    project_file: str = ""
    """The `fabricbench.toml` that was read, if any."""
    routine_notes: list[str] = field(default_factory=list)
    """The notes that a summary leaves out, since the options explain them."""
    root_command: list[str] = field(default_factory=list)
    """The command that would run the tests which were skipped for want of root."""
    omissions: list[Omission] = field(default_factory=list)
    """What the run left out whole, so that no entry of `coverage` has it."""
    metrics: dict[str, Meaning] = field(default_factory=dict)
    """The meaning of each metric that was measured, by its name."""
    names_tried: list[str] = field(default_factory=list)
    """Those names of --expect-open and --expect-closed that some fabric has."""

    def absorb(self, part: "Results", machine: str) -> None:
        """Add what one machine of a fleet found."""
        self.measurements += [replace(entry, machine=machine) for entry in part.measurements]
        self.checks += [replace(entry, machine=machine) for entry in part.checks]
        self.tests += [replace(entry, machine=machine) for entry in part.tests]
        self.coverage += [replace(entry, machine=machine) for entry in part.coverage]
        self.soaks += [replace(entry, machine=machine) for entry in part.soaks]
        self.rankings += [replace(entry, machine=machine) for entry in part.rankings]
        self.diagnoses += [replace(entry, machine=machine) for entry in part.diagnoses]
        self.rules_hit += [replace(entry, machine=machine) for entry in part.rules_hit]
        self.fabrics |= part.fabrics
        self.labels |= part.labels
        self.metrics |= part.metrics
        for site, facts in part.environment.items():
            self.machines.setdefault(machine, {}).setdefault(site, {}).update(facts)
        self.environment = next(iter(self.machines.values()))
        self.charts = list(dict.fromkeys([*self.charts, *part.charts]))
        self.notes = list(dict.fromkeys([*self.notes, *part.notes]))
        self.routine_notes = list(dict.fromkeys([*self.routine_notes, *part.routine_notes]))
        self.remarks = list(dict.fromkeys([*self.remarks, *part.remarks]))
        self.omissions = list(dict.fromkeys([*self.omissions, *part.omissions]))
        self.names_tried += part.names_tried
        self.root_command = self.root_command or part.root_command

    def of_tests(self, tests: Collection[str]) -> "Results":
        """Return the part of the results that is about these tests."""
        measurements = [entry for entry in self.measurements if entry.test in tests]
        digests = dict.fromkeys(measurement.topology for measurement in measurements)
        names = {measurement.fabric for measurement in measurements}
        return replace(
            self,
            measurements=measurements,
            checks=[entry for entry in self.checks if entry.test in tests],
            tests=[entry for entry in self.tests if entry.test in tests],
            coverage=[entry for entry in self.coverage if entry.test in tests],
            soaks=[entry for entry in self.soaks if entry.test in tests],
            rankings=[entry for entry in self.rankings if entry.test in tests],
            diagnoses=[entry for entry in self.diagnoses if entry.test in tests],
            rules_hit=[entry for entry in self.rules_hit if entry.fabric in names],
            fabrics={digest: self.fabrics[digest] for digest in digests if digest in self.fabrics},
        )

    def remark(self, experiment: str, text: str) -> None:
        """Add a paragraph of an experiment's own to the report, unless it is there already."""
        if Remark(experiment, text) not in self.remarks:
            self.remarks.append(Remark(experiment, text))

    def as_json(self) -> str:
        return json.dumps(self, default=_stored_fields, indent=1, allow_nan=False)


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
    return test.partition("[")[0]


def _stored_fields(record: Any) -> dict[str, object]:
    record_type: type = type(record)
    return {name: getattr(record, name) for name in _stored_names(record_type)}


@cache
def _stored_names(record_type: type) -> list[str]:
    return [entry.name for entry in fields(record_type) if entry.metadata != _NOT_STORED]
