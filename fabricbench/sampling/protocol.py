"""The fabrics of a round and the steps that it takes, and the samples that rounds give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fabricbench.environments import Environment, environment_of
from fabricbench.environments.timings import Slicing
from fabricbench.errors import DaemonDied, FabricbenchError
from fabricbench.model.workloads import Length, Load, Reading
from fabricbench.target.builds import Build
from fabricbench.target.connection import AgentConnection
from fabricbench.topology import Topology

PATIENCE_IF_OPTIONAL = 0.35
"""A flow that a healthy fabric may lack is given up after this share of the target's timeout. That
outwaits a SYN which is lost twice, and sent again after 3 s."""
NO_TURNS = Slicing(0, 0, 0)
"""A step with this timing only starts its flows, to see whether they get through."""


class Side(NamedTuple):
    """A side is one topology on one target, such as the loaded switch under the new OVS."""

    connection: AgentConnection
    topology: Topology

    def __str__(self) -> str:
        return self.connection.labelled(self.topology.name)

    @property
    def environment(self) -> Environment:
        return environment_of(self.connection.target)

    def new_build(self) -> Build:
        return Build(self.connection, self.topology, *self.connection.sandbox_for(self.topology))


Cell = tuple[Side, Load]
"""A cell is one load on one side. Each round that measures it gives it one reading."""
Readings = dict[Cell, Reading]


@dataclass(frozen=True)
class Step:
    """The cells of a step take turns with one another, so that they meet the same machine."""

    cells: tuple[Cell, ...]
    timing: Slicing | Length
    """A `Length` gives each cell one whole run of a standard tool."""
    patience: float = 1
    """A flow may be silent at its start for this share of the target's timeout."""
    section: str = ""
    """Steps of one section belong together, and an earlier one may cause a later one's harm."""
    wants_tail: bool = True
    """Otherwise no tail is judged, and a flow need not carry the exchanges for one."""
    starts_cold: bool = False
    """The path first forgets what the earlier steps have taught it."""

    @property
    def load(self) -> Load:
        """The first of the step's loads. The others differ from it only in their direction."""
        return self.cells[0][1]

    def measures_any(self, cells: Collection[Cell]) -> bool:
        return any(cell in cells for cell in self.cells)


@dataclass(frozen=True)
class Protocol:
    """New builds of the sides pass the traffic check, and then take the steps in order."""

    sides: tuple[Side, ...]
    steps: tuple[Step, ...] = ()
    may_skip_steps: bool = False
    """Otherwise a round may only end early, so that a step always follows the same traffic."""
    outlives_crashes: bool = False
    """A load under which a daemon dies ends its round, and does not break its side."""

    def steps_for(self, cells: Collection[Cell], suspects: Collection[Cell] = ()) -> list[Step]:
        """Return the steps of a round that measures these cells.

        A suspect also gets the earlier steps of its section. They may be what harms it, and
        repeats without them would then average the harm away.
        """
        if not self.may_skip_steps:
            suspects = cells
        chosen = []
        suspect_sections = set()
        for step in reversed(self.steps):
            if step.measures_any(suspects):
                suspect_sections.add(step.section)
            if step.section in suspect_sections or step.measures_any(cells):
                chosen.append(step)
        return chosen[::-1]

    def as_preflight(self, patience: float, outlives_crashes: bool) -> "Protocol":
        """Return a protocol that starts the same flows, and measures none of them."""
        steps = tuple(Step(step.cells, NO_TURNS, patience) for step in self.steps)
        return replace(self, steps=steps, outlives_crashes=outlives_crashes)


@dataclass
class Round:
    """A round is one repeat of each of a protocol's sides."""

    number: int
    """No two rounds of a run have the same number."""
    readings: Readings = field(default_factory=dict)
    deaths: dict[Cell, str] = field(default_factory=dict)
    """Each load that did not get through is here, with its symptom."""
    faults: dict[Side, FabricbenchError] = field(default_factory=dict)
    """Each side that broke is here, with its error. It takes no further step."""
    broken_under: dict[Side, Load] = field(default_factory=dict)
    """This has the load under which each of those sides broke."""

    @property
    def crashes(self) -> dict[Side, Load]:
        """The sides that broke because a daemon died, each with the load under which it did."""
        broken = self.broken_under.items()
        return {side: load for side, load in broken if isinstance(self.faults[side], DaemonDied)}

    def add_fault(self, side: Side, load: Load, error: FabricbenchError) -> None:
        """Note what broke a side. Only the first error counts, since the rest follow from it."""
        self.faults.setdefault(side, error)
        self.broken_under.setdefault(side, load)


@dataclass
class Samples:
    """These are all the rounds that one protocol has had in a run."""

    rounds: list[Round] = field(default_factory=list)
    deaths: dict[Cell, str] = field(default_factory=dict)
    further_seconds: float = 0
    """This much time has gone into checks that their least repeats left open."""

    def of(self, cells: Sequence[Cell]) -> list[Readings]:
        """Return the readings of each round that measured all of these cells."""
        wanted = set(cells)
        return [past.readings for past in self.rounds if wanted <= past.readings.keys()]

    def readings(self, cell: Cell) -> list[Reading]:
        return [readings[cell] for readings in self.of([cell])]
