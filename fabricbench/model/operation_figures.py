"""The figures that an operation can give, with their units, descriptions and tolerances."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from fabricbench.model.workloads import Group, Metric

FigureName = Literal["time", "cpu", "memory", "gap"]

# A guest's clock also advances while it waits, so such a time is no count of instructions.
_GUESTS_TIME = "ms on the guest's clock"


@dataclass(frozen=True)
class Figure:
    """One figure, of which less is better. Together with an operation's name it makes a metric."""

    suffix: str
    """The metric is named after the operation, followed by this."""
    description: str
    """The words that go before the operation's own description."""
    wall_unit: str
    instruction_unit: str
    base: float
    """This is added to both sides of the ratio, so that a small figure may vary freely."""
    kind: str
    """The key of [tolerance] that overrides `tolerance` for every operation at once."""
    tolerance: float
    group: Group = "Operations"
    is_exact: bool = False

    def metric_of(self, operation: str, work: str, tolerance: float | None = None) -> Metric:
        """Return this figure's metric for the operation of that name, which does that `work`."""
        return Metric(
            operation + self.suffix,
            self.wall_unit,
            self.instruction_unit,
            higher_is_better=False,
            base=self.base,
            kind=self.kind,
            is_exact=self.is_exact,
            description=f"{self.description} {work}" if self.description and work else "",
            group=self.group,
            tolerance=self.tolerance if tolerance is None else tolerance,
        )


USUAL_FIGURES: dict[FigureName, Figure] = {
    "time": Figure(
        suffix="",
        description="the time for",
        wall_unit="ms",
        instruction_unit=_GUESTS_TIME,
        base=20,
        kind="operation_time",
        tolerance=0.4,  # daemons and tools wake one another, which takes varying times
    ),
    "cpu": Figure(
        suffix="_cpu",
        description="the CPU time for",
        wall_unit="ms of CPU",
        instruction_unit="Minstr",
        base=10,
        kind="operation_cpu",
        tolerance=0.25,  # real slowdowns cost a third or more
        group="Resources",
    ),
    # This is the most that the daemons grow by in one turn.
    "memory": Figure(
        suffix="_memory",
        description="the memory for",
        wall_unit="MB",
        instruction_unit="MB",
        base=20,
        kind="operation_memory",
        tolerance=0.25,
        group="Resources",
    ),
    "gap": Figure(
        suffix="_gap",
        description="the longest outage when",
        wall_unit="ms",
        instruction_unit=_GUESTS_TIME,
        base=20,
        kind="operation_gap",
        tolerance=0.5,  # one hiccup of the machine sets the longest gap
    ),
}


class Count(NamedTuple):
    """A figure of an operation's own, of which less is better. `run` puts it into `counts`."""

    name: str
    unit: str
    base: float
    """This is added to both sides of the ratio: 100 suits a count, and 20 a percentage."""
    description: str = ""
    """The words that go before the operation's own description: "the number of flows for"."""
    is_exact: bool = False
    """The count must be the same on both sides."""

    @property
    def figure(self) -> Figure:
        return Figure(
            suffix=f"_{self.name}",
            description=self.description,
            wall_unit=self.unit,
            instruction_unit=self.unit,
            base=self.base,
            kind="operation_count",
            tolerance=0.33,
            is_exact=self.is_exact,
        )
