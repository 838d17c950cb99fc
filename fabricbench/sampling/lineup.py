"""The fabrics of several tests, measured in the same rounds so that they can share a chart."""

from collections.abc import Collection, Sequence

from fabricbench.errors import DeadTraffic, FabricbenchError, MissingPrerequisite
from fabricbench.sampling.rounds import Side
from fabricbench.target.builds import Build
from fabricbench.target.capacity import available_mib

_MOST_NODES = 200  # that are up at once
_FREE_MIB_A_NODE = 9  # twice what those of the main job take
_MOST_DROPPED = 2  # what breaks more fabrics probably breaks all


class Lineup:
    """A test's outcome does not depend on the other tests' fabrics.

    One of those that breaks is dropped from the rounds, and its error waits for its own test. If
    that has run, the error is the running test's after all, so that none is lost.
    """

    def __init__(self, groups: Sequence[Sequence[Side]], without_peaks: Collection[Side]) -> None:
        """The sides of a group are always up together."""
        self.sides = [side for group in groups for side in group]
        self.without_peaks = without_peaks
        self.faults: list[str] = []
        """The first line of each error that was put off."""
        self._needed: Collection[Side] = ()
        self._tested: set[Side] = set()
        self.groups = groups
        self._most_nodes = min(_MOST_NODES, available_mib() // _FREE_MIB_A_NODE)
        self._dropped: set[Side] = set()
        self._unreported: dict[Side, tuple[FabricbenchError, Collection[str]]] = {}

    def start_test(self, sides: Collection[Side]) -> None:
        self._needed = sides
        self._tested |= {*sides}

    @property
    def present(self) -> list[Side]:
        is_over = len(self._dropped) > _MOST_DROPPED
        return [k for k in self.sides if k in self._needed or not (is_over or k in self._dropped)]

    def batches(self, sides: Collection[Side]) -> list[list[Side]]:
        batches: list[list[Side]] = []
        for group in filter(None, ([k for k in each if k in sides] for each in self.groups)):
            if batches and _can_stand_together([*batches[-1], *group], self._most_nodes):
                batches[-1] += group
            else:
                batches.append(group)
        return batches

    def excuses(self, error: FabricbenchError, workloads: Collection[str]) -> bool:
        """Drop the fabric that is at fault, and say whether the test can go on without it.

        `workloads` were being measured. There are none in a build or its traffic check.
        """
        if not isinstance(error.culprit, Build):
            return False
        side = Side(error.culprit.connection, error.culprit.topology)
        self._dropped.add(side)
        if isinstance(error, MissingPrerequisite):  # which its own test will meet again
            return side not in self._needed
        if side not in self._tested:
            self._unreported[side] = error, workloads
            self.faults.append(str(error).partition("\n")[0])
        return side not in self._tested

    def raise_unreported(self, workloads: Collection[str] = ()) -> None:
        """With no `workloads` the test is being set up, and dead traffic waits for its call."""
        for side in self._unreported.keys() & self._needed:
            error, struck = self._unreported[side]
            is_due = bool(workloads) or not isinstance(error, DeadTraffic)
            if {*struck} & {*workloads} if struck else is_due:
                del self._unreported[side]
                raise error


def _can_stand_together(sides: Collection[Side], most_nodes: int) -> bool:
    topologies = [side.topology for side in sides]
    if any(each.needs_all_cores or each.is_slow_to_start for each in topologies):
        return False
    return sum(len(each.nodes) for each in topologies) <= most_nodes
