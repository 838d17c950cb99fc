"""What builds and measures one topology. The registry writes it, and a target follows it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from fabricbench.model.target import Target
from fabricbench.model.workloads import Workload
from fabricbench.topology import Topology


class Preparer(ABC):
    """Work that a driver needs done outside the sandbox, such as making an image.

    One instance serves all builds on a target.
    """

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def prepare(self, topology: Topology) -> object:
        """Run before each build. A driver finds the result by its class, with `fabric.prepared`."""

    def close(self) -> None:  # noqa: B027 (most have nothing to undo)
        """Clean up, once the target has ended."""


@dataclass(frozen=True)
class Recipe:
    """The classes that build one topology, and the workloads that may then run on it."""

    preparers: tuple[type[Preparer], ...]
    drivers: tuple[type, ...]
    """The agent's `Driver`s, in the order in which they work."""
    workloads: Mapping[str, Workload]
