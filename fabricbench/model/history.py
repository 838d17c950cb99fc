"""A history of stored runs: what is kept of each run, their series, and what was found in those.

report/histories.py puts these values into words.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fabricbench.model.results import Measurement, Outcome
from fabricbench.model.run_verdict import RunVerdict
from fabricbench.model.workloads import Direction, Family, Form
from fabricbench.stats.sequential import Verdict


class Machine(NamedTuple):
    """All that must be the same for the figures of two runs to compare."""

    label: str
    """The value of `--label machine=NAME`, if the run had one."""
    host: str
    """The machine's name in a fleet. It is empty outside one."""
    cpu: str
    facts: tuple[tuple[str, str], ...]
    """Further keys and values of the environment, such as the datapath and the clock."""
    profile: str


@dataclass(frozen=True, eq=False)
class StoredRun:
    """What a history keeps of one run, beside its figures."""

    path: Path
    started: str
    seconds: float
    """The time of its start, since the epoch."""
    damage: str = ""
    """The error with which the run is refused, if it set out to have figures and has none."""

    # These are known of any run whose file can be read.
    is_red: bool = False
    ran_on: tuple[str, ...] = ()
    """The machine's label, CPU and datapath, which even a run that built nothing knows."""
    tests: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    unused_options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """This maps a test to the options of `rerun` that had no effect on it."""

    # These are known only of a run that has figures.
    verdict: RunVerdict = "interrupted"
    outcomes: Mapping[Outcome, int] = field(default_factory=dict)
    """How many tests ended in each way."""
    labels: dict[str, str] = field(default_factory=dict)
    environments: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """The new side's environment on each host of a fleet. Outside one, the host's name is empty."""
    machines: tuple[Machine, ...] = ()
    rerun: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Return the name of the run's folder, or of its file if that has a name of its own."""
        return self.path.parent.name if self.path.name == "results.json" else self.path.name


class Traffic(NamedTuple):
    """One metric of one kind of traffic through one fabric."""

    metric: str
    direction: Direction
    ip: Family
    form: Form
    fabric: str
    streams: int
    offered: float
    """The rate that a sweep asked for, and otherwise 0."""

    @classmethod
    def of(cls, measurement: Measurement) -> "Traffic":
        """Return what a stored measurement is of."""
        return cls(
            metric=measurement.metric,
            direction=measurement.direction,
            ip=measurement.ip,
            form=measurement.form,
            fabric=measurement.fabric,
            streams=measurement.streams,
            offered=measurement.offered or 0,
        )


class Figure(NamedTuple):
    """What is measured night after night. Runs that differ in any of this are never mixed."""

    machine: Machine
    traffic: Traffic
    topology: str
    """The digest of the fabric's topology."""
    unit: str
    higher_is_better: bool
    is_paired: bool
    """Whether it was measured under --against, in turns with an old side."""
    writes: str = ""
    """The setting for the size of a single-core TCP flow's writes, which moves its rate."""


@dataclass(eq=False)
class Series:
    """One figure over all the runs that have it, the oldest first."""

    figure: Figure
    test: str
    drift: float
    """The share by which the figure may move for good, with the machine alone as the cause."""
    runs: list[StoredRun]
    speeds: list[float]
    """Each run's logarithm, less that of the core's own speed if it is known. Higher is better."""
    latest_value: float
    """The figure of the latest run, in the figure's unit."""
    shift_starts: list[int] = field(default_factory=list)
    """The positions in `runs` at which the series' steps and slides begin."""


@dataclass(frozen=True)
class Shift:
    """A step or a slide in one series."""

    series: Series
    before: StoredRun
    """The last run at the old level."""
    first: StoredRun
    """The first run that has left the old level."""
    last: StoredRun
    """The first run at the new level. In a step, that is `first`."""
    ratio: float
    """The new level's speed over the old one's, so below 1 is worse."""
    interval: tuple[float, float]
    lasts: bool
    """Whether the series has not come back since."""

    @property
    def is_slide(self) -> bool:
        return self.first is not self.last

    @property
    def is_fall(self) -> bool:
        return self.ratio < 1


@dataclass(frozen=True)
class EnvironmentChange:
    """A fact of the environment, or a label, that changed while a series shifted."""

    key: str
    is_label: bool
    before: str
    after: str


@dataclass
class Finding:
    """The shifts of one or more series that came at the same time, and so have one cause."""

    shifts: list[Shift]
    """The worst comes first. If all of them are rises, the largest does."""
    run: StoredRun
    """The first run that has left the old level."""
    nearby: list[StoredRun]
    """The runs by which it may be accepted, since further runs may move it to one of them."""
    changed: list[EnvironmentChange]
    command: list[str]
    """The command that would show whether what changed is the cause."""
    accepted_because: str = ""

    @property
    def worst(self) -> Shift:
        return self.shifts[0]

    @property
    def is_in_effect(self) -> bool:
        """Tell whether a series fell, has not come back, and nobody has accepted that."""
        if self.accepted_because:
            return False
        return any(shift.is_fall and shift.lasts for shift in self.shifts)


@dataclass(frozen=True)
class NothingMeasured:
    """The latest runs are all damaged."""

    runs: int
    latest_damage: str


@dataclass(frozen=True)
class FailingTest:
    """A test has failed in every run of it since some run."""

    test: str


@dataclass(frozen=True)
class MachineReplaced:
    """A machine is no longer measured, and the first run without it was on another."""

    machine: Machine
    replacement: Machine


@dataclass(frozen=True)
class NoLongerMeasured:
    """A machine still runs, but without some traffic that it used to measure."""

    traffic: Traffic


Stoppage = NothingMeasured | FailingTest | MachineReplaced | NoLongerMeasured


@dataclass
class Stop:
    """All that has failed, or has not been measured, from one run to the latest."""

    run: StoredRun
    nearby: list[StoredRun]
    """The runs by which it may be accepted. There are none if nothing at all is measured."""
    stoppages: list[Stoppage]
    accepted_because: str = ""


@dataclass(frozen=True)
class TooFewRuns:
    """No series of the latest run is long enough to be judged."""

    longest: int
    damage: str = ""
    """The error of a damaged run, which keeps a young history from passing."""


@dataclass(frozen=True)
class UnusuallySlow:
    """The latest run of a series is far slower than those before it, but is no step yet."""

    run: StoredRun
    traffic: Traffic
    ratio: float


Doubt = TooFewRuns | UnusuallySlow


@dataclass(frozen=True)
class ShortSeries:
    """Some series were too short to be judged, while others were judged."""

    short: int
    total: int


@dataclass(frozen=True)
class UnknownMetric:
    """A metric is left out, since no run says whether higher or lower is better."""

    name: str


@dataclass(frozen=True)
class NoFallToAccept:
    """An entry of --accepted names a run at which nothing fell or stopped."""

    run: str


@dataclass(frozen=True)
class FallTooDeep:
    """An entry of --accepted names a fall that is deeper than the entry allows."""

    run: str
    down_to: float


Note = ShortSeries | UnknownMetric | NoFallToAccept | FallTooDeep


@dataclass
class History:
    """The runs below some folders, and all that was found in them."""

    runs: list[StoredRun]
    """The runs that have figures, the oldest first."""
    series: list[Series]
    left_out: list[str]
    """Each file that is left out has the error here with which it was refused."""
    unfit: list[StoredRun]
    """The runs without figures that a history can use, whether or not they are damaged."""
    findings: list[Finding] = field(default_factory=list)
    """The falls that are in effect come first, and among those the worst."""
    stops: list[Stop] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    unjudged: TooFewRuns | None = None
    """Why nothing can be said of the latest run. By itself, that does not keep it from passing."""
    doubts: list[Doubt] = field(default_factory=list)
    """Any one of these keeps the history from passing."""

    @property
    def falls(self) -> list[Finding]:
        """Return the falls that are in effect."""
        return [finding for finding in self.findings if finding.is_in_effect]

    @property
    def open_stops(self) -> list[Stop]:
        """Return the stops that nobody has accepted."""
        return [stop for stop in self.stops if not stop.accepted_because]

    @property
    def verdict(self) -> Verdict:
        if self.falls or self.open_stops:
            return "fail"
        return "inconclusive" if self.doubts else "pass"


@dataclass(frozen=True)
class FolderBaseline:
    """A note on which runs of a folder serve as the baseline. Runs are given by their names."""

    folder: str
    chosen: tuple[str, ...]
    later: tuple[str, ...]
    """The runs after the chosen ones, which failed or fell."""
    left_out: tuple[str, ...]
    """Each file that cannot be compared has the error here with which it was refused."""
