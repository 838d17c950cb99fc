"""Many stored runs: what is kept of each, their series, and what was found in those."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fabricbench.stats.sequential import Verdict


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run without its figures."""

    path: Path
    started: str
    seconds: float
    """Of its start, since the epoch."""
    headline: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)
    """The subject's, on each machine of a fleet or on ``."""
    rerun: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    """As its figures name them."""
    is_red: bool = False
    host: tuple[str, ...] = ()
    """What even a run that built nothing knows of its machine."""
    tests: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    damage: str = ""
    """Why it has no figures, though it set out to have some."""
    unused_options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """This maps a test to the options of `rerun` that had no effect on it."""

    @property
    def name(self) -> str:
        return self.path.parent.name if self.path.name == "results.json" else self.path.name


class Figure(NamedTuple):
    """What is measured night after night. Series that differ in any of this are never mixed."""

    machine: str
    """In words: the CPU, clock, datapath and all else that makes runs comparable."""
    host: str
    """Its name in a fleet."""
    fabric: str
    topology: str
    metric: str
    traffic: str
    form: str
    unit: str
    higher_is_better: bool
    is_paired: bool
    """It was taken in turns with a reference."""
    writes: str = ""
    """Their size moves a single-core TCP flow's rate."""


@dataclass(eq=False)
class Series:
    figure: Figure
    test: str
    drift: float
    """By so much it may move, for good, with the machine."""
    runs: list[StoredRun]
    speeds: list[float]
    """Logarithms, less the core's own speed where that is known. Higher is better."""
    level: float
    """The latest value, in the figure's unit."""
    marks: list[int] = field(default_factory=list)
    """Where its findings start."""


@dataclass(frozen=True)
class Shift:
    """One series' part in a finding."""

    series: Series
    before: StoredRun
    first: StoredRun
    last: StoredRun
    ratio: float
    """Of speeds, so below 1 is worse."""
    interval: tuple[float, float]
    lasts: bool

    @property
    def is_slide(self) -> bool:
        return self.first is not self.last


@dataclass
class Finding:
    shifts: list[Shift]
    """The worst first; of rises alone, the largest."""
    run: StoredRun
    """The first at the new level, or of a slide."""
    nearby: list[StoredRun]
    """Further runs may move it to one of these."""
    changed: list[str]
    command: str
    accepted_because: str = ""

    @property
    def worst(self) -> Shift:
        return self.shifts[0]

    @property
    def is_in_effect(self) -> bool:
        """Of a fall that nobody has accepted."""
        return not self.accepted_because and any(k.lasts and k.ratio < 1 for k in self.shifts)


@dataclass
class Stop:
    """What has failed, or has not been measured, from one run to the latest."""

    run: StoredRun
    nearby: list[StoredRun]
    """By one of these it may be accepted. There are none if nothing at all is measured."""
    what: list[str]
    accepted_because: str = ""


@dataclass
class History:
    runs: list[StoredRun]
    """The oldest first."""
    series: list[Series]
    left_out: list[str]
    unfit: list[StoredRun]
    """Those that are left out, but for copies."""
    findings: list[Finding] = field(default_factory=list)
    """The worst first."""
    notes: list[str] = field(default_factory=list)
    unjudged: str = ""
    """Why nothing can be said of the latest run."""
    stops: list[Stop] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Each keeps it from passing. That a history is young is none."""

    @property
    def falls(self) -> list[Finding]:
        return [each for each in self.findings if each.is_in_effect]

    @property
    def open_stops(self) -> list[Stop]:
        return [each for each in self.stops if not each.accepted_because]

    @property
    def verdict(self) -> Verdict:
        return (
            "fail" if self.falls or self.open_stops else "inconclusive" if self.doubts else "pass"
        )
