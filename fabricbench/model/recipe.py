"""What builds and measures one topology. The registry writes it, and a target follows it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from fabricbench.model.target import Target
from fabricbench.model.workloads import Workload
from fabricbench.topology import Topology


class Preparer(ABC):
    """What a driver needs done outside the sandbox, such as making an image. One serves a run."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def prepare(self, topology: Topology) -> object:
        """Before each build. The driver finds the result by its class, with `fabric.prepared`."""

    def close(self) -> None:  # noqa: B027 (most have nothing to undo)
        """Once the target has ended."""


@dataclass(frozen=True)
class Recipe:
    preparers: tuple[type[Preparer], ...]
    drivers: tuple[type, ...]
    """The agent's `Driver`s, in the order in which they work."""
    workloads: Mapping[str, Workload]
    probes: Mapping[str, type]
    """The agent's `Probe`s, by workload."""
