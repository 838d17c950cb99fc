"""A run's schedule, as a value. `schedule/making.py` makes it before anything is built."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from fabricbench.environments.timings import Timings
from fabricbench.model.omissions import Omission
from fabricbench.model.workloads import Load
from fabricbench.schedule.repeats import Grade, Repeats

PhaseName = Literal["minimums", "visits", "baseline", "fresh", "lasting"]
"""A plain run has `minimums`, or `visits` to an existing network. A comparison of two sides has
`fresh`, on new builds, and then `lasting`, which ages its builds with sustained traffic."""


@dataclass(frozen=True)
class Outline:
    """An outline is what is known of a test once pytest has collected it."""

    test: str
    metrics: tuple[str, ...]
    """These are the ones that --metrics asks for, or else the test's own."""
    timings: Timings
    is_brief: bool = False
    can_soak: bool = True
    fabric: str = ""
    """This is the name of the test's one fabric. It is empty if that is not known beforehand."""
    slow_by: float = 1
    """The test takes this many times as long as one of a few bridges."""


@dataclass(frozen=True)
class ScheduledLoad:
    """The load goes `forward` or in `reverse`. A fabric with named paths runs it along each."""

    load: Load
    grade: Grade
    repeats: Repeats
    section: str = ""
    """A load that looks harmed is always repeated after the earlier loads of its section."""

    @property
    def has_tail(self) -> bool:
        """Whether its repeats carry enough exchanges to judge the slowest few."""
        return self.grade not in ("side", "application", "brief")


@dataclass(frozen=True)
class Phase:
    """The loads of a phase share their builds, and run on each in this order."""

    name: PhaseName
    loads: tuple[ScheduledLoad, ...]
    alarm_share: float = 1
    """Its checks get this share of the test's rate of false alarms."""


@dataclass(frozen=True)
class ScheduledTest:
    outline: Outline
    phases: tuple[Phase, ...]
    omissions: tuple[Omission, ...] = ()
    soak_seconds: float = 0
    shared_loads: tuple[ScheduledLoad, ...] = ()
    """Brief tests of one fabric share their builds. These are the loads of all of them."""
    measures_for_others: bool = False
    """The first test that shares builds takes the repeats, and the others judge them."""

    @property
    def loads(self) -> Iterator[ScheduledLoad]:
        return (scheduled for phase in self.phases for scheduled in phase.loads)

    def narrowed_to(self, load: Load) -> "ScheduledTest":
        """Return the test with just that load of its first phase."""
        first = self.phases[0]
        loads = tuple(scheduled for scheduled in first.loads if scheduled.load == load)
        return replace(self, phases=(replace(first, loads=loads),))


@dataclass(frozen=True)
class Schedule:
    tests: dict[str, ScheduledTest]
    """They are keyed by their ids, in the order in which they run."""
    omissions: tuple[Omission, ...] = ()
    """These belong to tests that are left out whole."""
