"""What a probe is."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from fabricbench.agent.probes.route import Route
from fabricbench.agent.program import Program, Task
from fabricbench.model.workloads import Length, Load, Reading

_LONGEST_DRAIN_SECONDS = 0.1


class Probe(ABC):
    """Measures one load along a route. One is made in the sandbox for each reading."""

    def __init__(self, route: Route, load: Load) -> None:
        self.route = route
        self.load = load
        self.senders: list[Program] = []
        self.receivers: list[Program] = []

    @abstractmethod
    def peak(self, length: Length) -> Reading:
        """A plain run, with the machine to itself."""

    def drain(self, seconds: float = _LONGEST_DRAIN_SECONDS) -> None:
        """What is still in the sender's socket must not be forwarded in the next fabric's turn."""
        deadline = time.monotonic() + seconds
        while any("R" in each.states() for each in self.downstream) and time.monotonic() < deadline:
            time.sleep(0.0003)

    @property
    def downstream(self) -> list[Task]:
        return [*self.route.fabric.switches, *tasks_of(self.receivers)]


def tasks_of(programs: Iterable[Program]) -> list[Task]:
    return list(dict.fromkeys(each.task for each in programs))
