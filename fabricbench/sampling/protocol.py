"""What a round does, as a value. Only the rounds of one protocol are ever pooled."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fabricbench.errors import FabricbenchError
from fabricbench.model.workloads import Length, Load, Reading
from fabricbench.sampling.timings import Slicing
from fabricbench.target.builds import Build
from fabricbench.target.connection import AgentConnection
from fabricbench.topology import Topology


class Side(NamedTuple):
    """A topology on a target."""

    connection: AgentConnection
    topology: Topology

    def __str__(self) -> str:
        return self.connection.naming(self.topology.name)

    def new_build(self) -> Build:
        return Build(self.connection, self.topology, *self.connection.sandbox_for(self.topology))


Cell = tuple[Side, Load]
Readings = dict[Cell, Reading]


@dataclass(frozen=True)
class Step:
    cells: tuple[Cell, ...]
    """They take turns with one another."""
    timing: Slicing | Length
    """A `Length` is one whole run of a tool for each. With no slices, flows are only started."""
    patience: float = 1
    """The share of the target's timeout for which a flow may be silent at its start."""


@dataclass(frozen=True)
class Protocol:
    """New builds of the sides pass the traffic check, and then take the steps in order."""

    sides: tuple[Side, ...]
    steps: tuple[Step, ...] = ()
    outlives_crashes: bool = False
    """A load under which a daemon dies ends its round, and does not break its side."""

    def as_far_as(self, cells: Collection[Cell]) -> Sequence[Step]:
        """A round may end early but never skips, so a step always has the same predecessors."""
        needed = (n for n, k in enumerate(self.steps, 1) if any(c in cells for c in k.cells))
        return self.steps[: max(needed, default=0)]

    def only_for(self, cells: Collection[Cell]) -> Sequence[Step]:
        """Return the steps that measure any of these cells."""
        return [step for step in self.steps if any(cell in cells for cell in step.cells)]

    def as_pilot(self, patience: float, outlives_crashes: bool) -> "Protocol":
        steps = (Step(each.cells, Slicing(0, 0, 0), patience) for each in self.steps)
        return replace(self, steps=tuple(steps), outlives_crashes=outlives_crashes)


@dataclass
class Round:
    number: int
    """No two rounds of a run have the same."""
    readings: Readings = field(default_factory=dict)
    deaths: dict[Cell, str] = field(default_factory=dict)
    """The symptom of each load that did not get through."""
    faults: dict[Side, FabricbenchError] = field(default_factory=dict)
    """What broke a side. It takes no further step."""
    crashes: dict[Side, Load] = field(default_factory=dict)
    """The load under which that was a daemon's death."""


@dataclass
class Samples:
    """All that one protocol has given in a run."""

    rounds: list[Round] = field(default_factory=list)
    deaths: dict[Cell, str] = field(default_factory=dict)
    further_seconds: float = 0
    """The time that has gone into rounds for checks that their least rounds left open."""

    def of(self, cells: Sequence[Cell]) -> list[Readings]:
        """The rounds in which all of `cells` were measured."""
        return [k.readings for k in self.rounds if all(map(k.readings.__contains__, cells))]

    def readings(self, cell: Cell) -> list[Reading]:
        return [each[cell] for each in self.of([cell])]
