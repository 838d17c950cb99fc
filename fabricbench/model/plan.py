"""What a run is asked to do, once its options have been read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from fabricbench.model.captured import Replay
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.history import FolderBaseline
from fabricbench.model.limits import Limits
from fabricbench.model.reachability import Expectations
from fabricbench.model.request import Request
from fabricbench.model.results import Results
from fabricbench.model.target import Target
from fabricbench.model.workloads import FAMILIES, WRITES, Direction, Family, TrafficSource

Profile = Literal["smoke", "quick", "published"]
PROFILES: tuple[Profile, ...] = ("smoke", "quick", "published")
Explain = Literal["always", "failures", "never"]
EXPLAIN_CHOICES: tuple[Explain, ...] = ("always", "failures", "never")


@dataclass(frozen=True)
class Candidate:
    """One of the targets that `fabricbench compare` ranks."""

    name: str
    """The script, kernel or prefix, as the user typed it."""
    target: Target


@dataclass(frozen=True)
class Plan:
    """The checked options of a run, in the form that the engine uses."""

    target: Target
    limits: Limits
    workloads: tuple[str, ...] = ()
    """The workloads that were asked for. With none, each experiment takes its own."""
    directions: tuple[Direction, ...] = ("forward",)
    profile: Profile = "quick"
    reference: Target | None = None
    """The old side of a comparison, whose new side is `target`."""
    baselines: dict[str, Results] = field(default_factory=dict)
    folder_baselines: tuple[FolderBaseline, ...] = ()
    """Which runs were taken from each folder of --baseline."""
    tolerance: float | None = None
    traffic: TrafficSource = "generator"
    families: tuple[Family, ...] = FAMILIES
    soak_seconds: float = 0
    budget_seconds: float | None = None
    precision: float | None = None
    """How far to either side of its value an interval may reach, as a fraction."""
    candidates: tuple[Candidate, ...] = ()
    """What `fabricbench compare` ranks. The first is also `reference`, and the second `target`."""
    explain: Explain = "failures"
    labels: dict[str, str] = field(default_factory=dict)
    request: Request = field(default_factory=Request)
    replay: Replay | None = None
    changes: frozenset[ChangeKind] = ANY_CHANGE
    """The kinds of change that the run judges. Without an old side to look at, they are all."""
    changes_only_policies: bool = False
    """Whether the change is to a node's policy files alone. Those count as the kind "tune"."""
    expectations: Expectations = field(default_factory=Expectations)
    only_prints_schedule: bool = False
    """With --plan, the run says what it would measure, and builds and writes nothing."""
    chooses_tests: bool = False
    """Whether `gate` or `bisect` chose the tests by their markers, and not the user."""
    stops_at_failure: bool = False
    """Whether the first failed check ends the run."""
    seed: int = 1
    """The walks make their scripts from this."""

    @property
    def targets(self) -> list[Target]:
        """Every target on which the run builds fabrics."""
        if self.candidates:
            return [candidate.target for candidate in self.candidates]
        if self.reference:
            return [self.target, self.reference]
        return [self.target]

    @property
    def judges_a_change(self) -> bool:
        return bool(self.reference or self.baselines)

    @cached_property
    def has_long_writes(self) -> bool:
        """Whether the baselines are so old that their single-core TCP flows made long writes.

        The size of a write moves such a flow's rate, so this run must use the same.
        """
        settings = [
            measurement.settings
            for results in self.baselines.values()
            for measurement in results.measurements
        ]
        return bool(settings) and not any(WRITES in names for names in settings)
