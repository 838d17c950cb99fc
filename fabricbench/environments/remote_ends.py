"""An existing network, between two hosts, containers or namespaces that we did not build."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from fabricbench.environments.base import Environment
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.environments.wall_clock import WITH_STANDARD_TOOLS
from fabricbench.model.existing import ExistingNetwork
from fabricbench.model.target import Target

if TYPE_CHECKING:
    from fabricbench.model.plan import Plan

_TIMINGS = replace(
    WITH_STANDARD_TOOLS,
    short_tool_seconds=None,
    long=Slicing(4, 0.015, 0.005),
    # A bulk flow must outlast a shaper's burst, and fill the queues on its way.
    bulk=Slicing(1, 0.15, 0.05),
)


class RemoteEnds(Environment):
    """Only the generator runs at the ends, and nothing there can be placed, built or flushed."""

    builds_fabrics = False
    key_of_uncorrected_drift = "drift_if_existing"
    key_of_fixed_drift = "drift_if_existing"
    may_cap_the_sender = True

    def __init__(self, target: Target, network: ExistingNetwork) -> None:
        super().__init__(target)
        self.network = network

    @property
    def has_time_for_tails(self) -> bool:
        return False

    @property
    def known_datapath(self) -> None:
        return None

    def facts(self) -> dict[str, str]:
        return {**self.network.facts, "clock": self.target.clock}

    def other_path_in(self, stored_facts: Mapping[str, str]) -> str | None:
        if not self.network.addresses:  # none were chosen, so each end has only one
            return None
        stored = stored_facts.get("addresses", "not stated")
        chosen = [" and ".join(pair) for pair in self.network.addresses]
        return None if stored in chosen else stored

    def _usual_timings(self, plan: "Plan") -> Timings:
        return _TIMINGS
