"""What the engine asks of the environment in which a fabric is measured."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from fabricbench.environments.timings import MOST_REPEATS, Slicing, Timings
from fabricbench.host.facts import cpu_model
from fabricbench.model.target import Datapath, Regime, Target
from fabricbench.model.workloads import Form

if TYPE_CHECKING:  # The agent imports this package, and should not load all that a plan holds.
    from fabricbench.model.plan import Plan

_TURNS_FACTOR_IF_PUBLISHED = 4
_TIME_FACTOR_IF_PUBLISHED = 10


class ProfileSettings(NamedTuple):
    """How a diagnosis profiles a load. The defaults suit the wall clock."""

    least_turns: Slicing = Slicing(40, 0.015, 0)
    """A flow is profiled for at least as long as these turns take."""
    most_repeats: int = 4
    shortest_period_nanoseconds: int = 250_000
    """Two samples are at least this far apart."""
    timer_rates: tuple[float, ...] = (1.0,)
    """perf samples by one timer for each of these relative rates."""


class Environment(ABC):
    """An environment owns the timings, the priors and the placement that suit its clock.

    The defaults are those of fabrics that are built on this machine, on the wall clock.
    """

    form_of_minimums: ClassVar[Form] = "peak"
    """Minimums and ratios between fabrics are judged in this form."""
    baseline_repeats: ClassVar[int] = 9
    """A run has this many repeats against baselines. Drift limits the answer, and not sampling."""
    stored_repeats: ClassVar[int] = 12
    """A plain run stores at most this many repeats of a single-core flow, as a baseline."""
    feels_the_machine: ClassVar[bool] = True
    """Other work on the machine, and the speed of its cores, move the figures."""
    builds_fabrics: ClassVar[bool] = True
    """Each repeat has a new fabric. Otherwise the repeats visit one that exists."""
    key_of_uncorrected_drift: ClassVar[str] = "drift_uncorrected"
    """This key of [baseline] says how far runs differ if the core's speed is not divided out."""
    key_of_fixed_drift: ClassVar[str | None] = None
    """This key of [history] says how far runs differ, if the core's speed plays no part in it."""
    profile_settings: ClassVar[ProfileSettings] = ProfileSettings()
    counts_instructions: ClassVar[bool] = False
    """A guest is booted with a clock that advances by its instructions."""
    real_seconds_per_second: ClassVar[float] = 1
    """One second on the target's clock takes at most this long."""
    counts_slower_slices: ClassVar[bool] = True
    """All slices of a single-core flow count. Otherwise only the faster half of them does."""
    tcp_write_bytes: ClassVar[int | None] = None
    """Bulk TCP writes this much at a time. With None, the flow chooses."""
    most_background_bytes: ClassVar[int | None] = None
    """A turn beside a bulk flow ends once that flow has sent about this much."""
    may_cap_the_sender: ClassVar[bool] = False
    """A sender that sets the rate was held back by --max-rate, and is not at its own limit."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def timings(self, plan: "Plan") -> Timings:
        """Return how long each load of that run lasts."""
        timings = self._usual_timings(plan)
        if plan.profile == "published":
            timings = replace(
                timings.as_published(),
                turns_factor=_TURNS_FACTOR_IF_PUBLISHED,
                seconds_for_open_checks=_TIME_FACTOR_IF_PUBLISHED * timings.seconds_for_open_checks,
            )
        if plan.budget_seconds:  # the user's time is then the only limit
            timings = replace(timings, most_repeats=MOST_REPEATS)
        return timings

    def has_steady_operations(self, in_lockstep: bool) -> bool:
        """Tell whether the machine's changes of speed leave an operation's ratio alone."""
        # On the kernel datapath, the switch's main thread cannot be held to a core.
        return in_lockstep and self.target.datapath == "userspace"

    @property
    def reboots_between_repeats(self) -> bool:
        """Whether a comparison must boot its guests anew, since one boot differs from the next."""
        return False

    @property
    def has_time_for_tails(self) -> bool:
        """Whether a turn with too few exchanges for a percentile may go on until it has enough."""
        return not self.target.emulated

    @property
    def has_floors(self) -> bool:
        """Whether minimums apply. An emulated guest's wall clock says nothing of speed."""
        return not self.target.emulated

    @property
    def regime(self) -> Regime:
        """The name of the tables that hold this environment's own limits in a limits file."""
        return self.target.datapath

    @property
    def known_datapath(self) -> Datapath | None:
        """The datapath that carries the traffic, or None if the network is not ours."""
        return self.target.datapath

    def facts(self) -> dict[str, str]:
        """Return the facts in which two runs must agree before they can be compared."""
        return {
            "cpu": self.cpu_name(),
            "datapath": self.target.datapath,
            "clock": self.target.clock,
        }

    def cpu_name(self) -> str:
        """Return the name under which the results record the CPU."""
        if self.target.emulated:
            return f"{cpu_model()} (emulating)"
        return cpu_model()

    def other_path_in(self, stored_facts: Mapping[str, str]) -> str | None:
        """Return the addresses of a stored run, if its traffic took another path than this one."""
        return None

    @abstractmethod
    def _usual_timings(self, plan: "Plan") -> Timings:
        """Return the timings of the quick profile, with no --budget."""
