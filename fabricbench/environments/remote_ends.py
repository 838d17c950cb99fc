"""An existing network, between two hosts, containers or namespaces that we did not build."""

from dataclasses import replace

from fabricbench.environments.base import Environment
from fabricbench.environments.timings import Slicing, Timings
from fabricbench.environments.wall_clock import WITH_STANDARD_TOOLS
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

    def _usual_timings(self, plan: Plan) -> Timings:
        return _TIMINGS
