"""What a run is asked to do, once its options have been read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from fabricbench.model.captured import Replay
from fabricbench.model.changes import ANY_CHANGE, ChangeKind
from fabricbench.model.limits import Limits
from fabricbench.model.request import Request
from fabricbench.model.results import Results
from fabricbench.model.target import Target
from fabricbench.model.workloads import FAMILIES, WRITES, Direction, Family, Load, TrafficSource

Profile = Literal["smoke", "quick", "published"]
PROFILES: tuple[Profile, ...] = ("smoke", "quick", "published")
Explain = Literal["always", "failures", "never"]
EXPLAIN_CHOICES: tuple[Explain, ...] = ("always", "failures", "never")


@dataclass(frozen=True)
class Candidate:
    name: str
    """As the user typed it."""
    target: Target


@dataclass(frozen=True)
class Plan:
    target: Target
    limits: Limits
    workloads: tuple[str, ...] = ()
    """Those that were asked for. With none, each experiment takes its own."""
    directions: tuple[Direction, ...] = ("forward",)
    profile: Profile = "quick"
    reference: Target | None = None
    baselines: dict[str, Results] = field(default_factory=dict)
    tolerance: float | None = None
    traffic: TrafficSource = "generator"
    families: tuple[Family, ...] = FAMILIES
    soak_seconds: float = 0
    budget_seconds: float | None = None
    precision: float | None = None
    """How far to either side of its value an interval may reach, as a fraction."""
    candidates: tuple[Candidate, ...] = ()
    """Those of `fabricbench compare`. The first is also `reference`, and the second `target`."""
    explain: Explain = "failures"
    labels: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What the user should know of how the options were taken."""
    request: Request = field(default_factory=Request)
    replay: Replay | None = None
    changes: frozenset[ChangeKind] = ANY_CHANGE
    """The kinds of change that the run judges. Without an old side to look at, they are all."""
    only_prints_schedule: bool = False
    """With --plan, the run says what it would measure, and builds and writes nothing."""

    @property
    def targets(self) -> list[Target]:
        usual = [each for each in (self.target, self.reference) if each]
        return [each.target for each in self.candidates] or usual

    @property
    def judges_a_change(self) -> bool:
        return bool(self.reference or self.baselines)

    @cached_property
    def has_long_writes(self) -> bool:
        """The size of a write moves a single-core TCP flow's rate, so a baseline's is kept."""
        stored = [each for results in self.baselines.values() for each in results.measurements]
        return bool(stored) and not any(WRITES in each.settings for each in stored)

    def limit_of_change(self, metric: str, load: Load) -> float:
        """The lowest ratio, new over old, that passes."""
        stated = self.limits.section("tolerance")
        limit = self._limit_when_fresh(metric, load)
        if load.ip == 6:
            limit = min(limit, 1 - stated.ipv6)
        return limit if load.stage == "fresh" else limit * (1 - stated[load.stage])

    def _limit_when_fresh(self, metric: str, load: Load) -> float:
        stated = self.limits.section("tolerance")
        usual = max(stated.default, stated.baseline if self.baselines else 0)
        for key in (f"{metric}_{load.form}", metric, self.limits.kind_of(metric)):
            if (own := stated.get(key)) is not None:
                # Who has widened the default has not asked for narrower ones beside it.
                least = 0 if stated.is_overridden(key) else usual
                return 1 - max(own, self.tolerance or least)
        return 1 - (self.tolerance or usual)
