"""What the engine asks of the environment in which a fabric is measured."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

from fabricbench.environments.timings import MOST_REPEATS, Timings
from fabricbench.model.plan import Plan
from fabricbench.model.target import Target
from fabricbench.model.workloads import Form

_TURNS_FACTOR_IF_PUBLISHED = 4
_TIME_FACTOR_IF_PUBLISHED = 10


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

    def __init__(self, target: Target) -> None:
        self.target = target

    def timings(self, plan: Plan) -> Timings:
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

    @abstractmethod
    def _usual_timings(self, plan: Plan) -> Timings:
        """Return the timings of the quick profile, with no --budget."""
