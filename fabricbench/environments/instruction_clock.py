"""Fabrics in an emulated guest whose clock advances one nanosecond for each instruction."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from fabricbench.environments.base import Environment, ProfileSettings
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.host.qemu import programs_need_v3
from fabricbench.model.target import Regime
from fabricbench.model.workloads import Length

if TYPE_CHECKING:
    from fabricbench.model.plan import Plan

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
    # A turn holds only a few pings, so one stall would be its median.
    under_load=Slicing(3, 0.06, 0.04),
    idle=Slicing(1, 0.1, 0.02),
    most_repeats=27,
)
_PROFILE_SETTINGS = ProfileSettings(
    least_turns=Slicing(6, 0.05, 0),
    most_repeats=2,  # further repeats would give the same profile
    shortest_period_nanoseconds=150_000,
    # Nothing jitters, so one timer falls into step with a flow, and meets it at the same few
    # places. Several, at unrelated rates, keep each other out of step.
    timer_rates=tuple(math.sqrt(prime) for prime in (2, 3, 5, 7)),
)


class InstructionClock(Environment):
    """Nothing drifts, but the guest has one slow core, and all that runs on it must be ordered."""

    form_of_minimums = "quiet"  # a tool's run at full speed does not repeat on one core
    baseline_repeats = 3
    stored_repeats = 3
    feels_the_machine = False
    key_of_fixed_drift = "drift_of_instructions"
    profile_settings = _PROFILE_SETTINGS
    counts_instructions = True
    real_seconds_per_second = 30  # for a billion instructions
    # A single-core flow is so short that one round of a daemon's housekeeping would be a few
    # percent of it. The unconstrained flow still sees stalls.
    counts_slower_slices = False
    # With 128K writes, a third of the instructions copy and clear memory. With these, a tenth do.
    tcp_write_bytes = 16 * 1024
    # Each byte is expensive to emulate. This is all that Linux lets one flow have under way, and
    # so fills any queue that it can fill.
    most_background_bytes = 4 << 20

    @property
    def has_floors(self) -> bool:
        return self.regime == "instructions"

    @property
    def regime(self) -> Regime:
        return "instructions" if self.target.datapath == "kernel" else super().regime

    def cpu_name(self) -> str:
        """Return only the emulated CPU's level, since it is the same on any machine."""
        return "emulated x86-64-v3" if programs_need_v3() else "emulated"

    def has_steady_operations(self, in_lockstep: bool) -> bool:
        return True

    def _usual_timings(self, plan: "Plan") -> Timings:
        if plan.reference and plan.traffic == "generator":
            return _COMPARISON
        return _PLAIN_RUN
