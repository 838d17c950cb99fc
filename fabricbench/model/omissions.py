"""What a comparison did not test, and why. `report/coverage.py` puts these into words."""

from dataclasses import dataclass
from typing import Literal

from fabricbench.model.workloads import Direction, Family, Form, Load, Stage

Reason = Literal[
    # Known before anything is measured:
    "unaffected",  # this kind of change cannot affect it
    "not_in_metrics",  # --metrics leaves it out
    "not_in_ip",  # --ip leaves it out
    "not_in_directions",  # --directions leaves it out
    "not_in_dport",  # --dport names no UDP port
    "needs_generator",  # --traffic tools cannot send it
    "has_no_ipv6",  # the workload has none, and --ip asks for nothing else
    "needs_tools",  # only the generator runs at the ends of an existing network
    "not_flushed",  # an existing network's caches stay warm
    "not_measured_by_baseline",  # a baseline holds only what its run measured
    "denied_by_rules",
    "too_few_ports",  # the rules permit fewer than it needs
    # Found out by measuring:
    "closed",  # no TCP gets along that path, on one side or on both
    "in_no_baseline",
    "not_carried_by_old",
    "crashes_old",  # a daemon of the old side dies under it
    "forgotten_by_old",  # the idle flow hangs on the old side too
    "held_back",  # by --max-rate, so that more speed was not tested
    "after_failure",  # a check had failed by the time of its turn
]


@dataclass(frozen=True)
class Omission:
    """One thing that was left out: a load, a whole workload, an IP version or a direction.

    Only the fields that single it out are set.
    """

    reason: Reason
    workload: str = ""
    form: Form | None = None
    direction: Direction | None = None
    ip: Family | None = None
    stage: Stage = "fresh"

    @classmethod
    def of_load(cls, reason: Reason, load: Load) -> "Omission":
        return cls(reason, load.workload, load.form, load.direction, load.ip, load.stage)
