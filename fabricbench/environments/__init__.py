"""The three environments in which a fabric can be measured. Only this file chooses among them."""

from collections.abc import Mapping

from fabricbench.environments.base import Environment
from fabricbench.environments.instruction_clock import InstructionClock
from fabricbench.environments.remote_ends import RemoteEnds
from fabricbench.environments.wall_clock import WallClock
from fabricbench.model.target import Target

__all__ = ["Environment", "environment_of", "environment_of_stored"]


def environment_of(target: Target) -> Environment:
    """Return the environment in which that target's fabrics are measured."""
    if target.existing:
        return RemoteEnds(target, target.existing)
    if target.clock == "instructions":
        return InstructionClock(target)
    return WallClock(target)


def environment_of_stored(facts: Mapping[str, str]) -> type[Environment]:
    """Return the class of the environment whose `facts` a stored run has recorded."""
    if facts.get("clock") == "instructions":
        return InstructionClock
    if "between" in facts:
        return RemoteEnds
    return WallClock
