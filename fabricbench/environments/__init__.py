"""The three environments in which a fabric can be measured. Only this file chooses among them."""

from fabricbench.environments.base import Environment
from fabricbench.environments.instruction_clock import InstructionClock
from fabricbench.environments.remote_ends import RemoteEnds
from fabricbench.environments.wall_clock import WallClock
from fabricbench.model.target import Target

__all__ = ["Environment", "environment_of"]


def environment_of(target: Target) -> Environment:
    if target.existing:
        return RemoteEnds(target)
    if target.clock == "instructions":
        return InstructionClock(target)
    return WallClock(target)
