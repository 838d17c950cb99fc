"""Fabrics that are built on this machine or in a guest, and timed by an ordinary clock."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from fabricbench.environments.base import Environment
from fabricbench.environments.timings import Slicing, Timings

if TYPE_CHECKING:
    from fabricbench.model.plan import Plan

_PLAIN_RUN = Timings()
WITH_STANDARD_TOOLS = replace(_PLAIN_RUN, short=Slicing(16, 0.008, 0.002))
"""The tools are paused by signal, which is less exact, so they take more turns."""
# A comparison has some thirty loads, so each has just the slices that its limit needs.
_COMPARISON = replace(
    _PLAIN_RUN,
    short=Slicing(12, 0.004, 0.001),
    coarse=Slicing(5, 0.004, 0.001),
    long=Slicing(3, 0.026, 0.005),
    with_vms=Slicing(2, 0.15, 0.03),
)
# Running both sides at once is as exact as taking turns, in half the time.
_COMPARISON_ON_TWO_CORES = replace(
    _COMPARISON,
    short=Slicing(6, 0.009, 0.001, side_by_side=True),
    coarse=Slicing(2, 0.012, 0.001, side_by_side=True),
)
_SECONDS_FOR_OPEN_CHECKS_IN_A_GUEST = 600  # every repeat of a comparison is a new boot


class WallClock(Environment):
    """The machine's speed drifts, so the sides take turns of milliseconds or run side by side."""

    @property
    def reboots_between_repeats(self) -> bool:
        return bool(self.target.kernel)

    def _usual_timings(self, plan: "Plan") -> Timings:
        if plan.traffic == "tools":
            timings = WITH_STANDARD_TOOLS
        elif not plan.reference:
            timings = _PLAIN_RUN
        elif _can_run_side_by_side(plan):
            timings = _COMPARISON_ON_TWO_CORES
        else:
            timings = _COMPARISON
        if self.target.kernel:
            return replace(timings, seconds_for_open_checks=_SECONDS_FOR_OPEN_CHECKS_IN_A_GUEST)
        return timings


def _can_run_side_by_side(plan: "Plan") -> bool:
    """Tell whether there are just two sides, both on this kernel, and a core for each."""
    has_guest = any(target.kernel for target in plan.targets)
    return len(plan.targets) == 2 and not has_guest and len(os.sched_getaffinity(0)) > 1
