"""The fabrics of several tests, measured in the same rounds so that they can share a chart."""

from collections.abc import Collection, Sequence

from fabricbench.errors import DeadTraffic, FabricbenchError, MissingPrerequisite
from fabricbench.sampling.rounds import Side
from fabricbench.target.builds import Build

_MOST_NODES = 200  # that are up at once: some 300 MB, with an OVS for each fabric
_MOST_DROPPED = 2  # what breaks more fabrics probably breaks all


class Lineup:
    """A test's outcome does not depend on the other tests' fabrics.

    One of those that breaks is dropped from the rounds, and its error waits for its own test.
    """

    def __init__(self, groups: Sequence[Sequence[Side]], without_peaks: Collection[Side]) -> None:
        """The sides of a group are always up together."""
        self.sides = [side for group in groups for side in group]
        self.without_peaks = without_peaks
        self.needed: Collection[Side] = ()
        """The sides of the test that is running."""
        self.broken: list[str] = []
        """The names of the fabrics that were dropped for a fault."""
        self._groups = groups
        self._dropped: set[Side] = set()
        self._unreported: dict[Side, FabricbenchError] = {}

    @property
    def present(self) -> list[Side]:
        is_over = len(self._dropped) > _MOST_DROPPED
        return [k for k in self.sides if k in self.needed or not (is_over or k in self._dropped)]

    def batches(self, sides: Collection[Side]) -> list[list[Side]]:
        batches: list[list[Side]] = []
        for group in filter(None, ([k for k in each if k in sides] for each in self._groups)):
            if batches and _can_stand_together([*batches[-1], *group]):
                batches[-1] += group
            else:
                batches.append(group)
        return batches

    def excuses(self, error: FabricbenchError) -> bool:
        """Drop the fabric that is at fault, and say whether the test can go on without it."""
        if not isinstance(error.culprit, Build):
            return False
        side = Side(error.culprit.connection, error.culprit.topology)
        self._dropped.add(side)
        if not isinstance(error, MissingPrerequisite):
            self.broken.append(side.topology.name)
        if side not in self.needed:
            self._unreported[side] = error
        return side not in self.needed

    def raise_unreported(self, while_building: bool = False) -> None:
        """Dead traffic is a test's failure, and so waits until its set-up is over."""
        for side in self._unreported.keys() & self.needed:
            if not (while_building and isinstance(self._unreported[side], DeadTraffic)):
                raise self._unreported.pop(side)


def _can_stand_together(sides: Collection[Side]) -> bool:
    topologies = [side.topology for side in sides]
    if any(each.needs_all_cores or each.is_slow_to_start for each in topologies):
        return False
    return sum(len(each.nodes) for each in topologies) <= _MOST_NODES
