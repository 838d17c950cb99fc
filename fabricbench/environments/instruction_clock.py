"""Fabrics in an emulated guest whose clock advances one nanosecond for each instruction."""

import math
from dataclasses import replace

from fabricbench.environments.base import Environment
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.model.plan import Plan
from fabricbench.model.workloads import Length

_PLAIN_RUN = Timings(
    tool_run=Length(offer_seconds=0.05),
    short=Slicing(7, 0.01, 0.002),
    long=Slicing(7, 0.01, 0.002),
    sustained_seconds=0.5,
    least_deviation=0.004,
    # A limit in seconds would make the verdict depend on the machine's other work after all.
    seconds_for_open_checks=math.inf,
    most_repeats=12,
)
# Slices are few and short, since each instruction is emulated.
_COMPARISON = replace(
    _PLAIN_RUN,
    short=Slicing(3, 0.003, 0.0003),
    coarse=Slicing(3, 0.001, 0.0003),
    long=Slicing(1, 0.008, 0.004),
    idle=Slicing(1, 0.1, 0.02),
    most_repeats=27,
)


class InstructionClock(Environment):
    """Nothing drifts, but the guest has one slow core, and all that runs on it must be ordered."""

    form_of_minimums = "quiet"  # a tool's run at full speed does not repeat on one core
    baseline_repeats = 3
    stored_repeats = 3
    feels_the_machine = False

    def has_steady_operations(self, in_lockstep: bool) -> bool:
        return True

    def _usual_timings(self, plan: Plan) -> Timings:
        if plan.reference and plan.traffic == "generator":
            return _COMPARISON
        return _PLAIN_RUN
