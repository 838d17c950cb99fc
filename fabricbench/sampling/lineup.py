"""The fabrics that share rounds: which stand together, and whose fault is whose."""

from collections.abc import Collection, Mapping, Sequence

from fabricbench.errors import FabricbenchError, MissingPrerequisite
from fabricbench.sampling.protocol import Side
from fabricbench.target.capacity import available_mib
from fabricbench.target.guest.machine import MEMORY_MIB as GUEST_MIB

_MOST_NODES = 200  # that are up at once
_FREE_MIB_A_NODE = 9  # twice what those of the main job take


class Lineup:
    """A test's outcome does not depend on the other tests' fabrics.

    One of those that breaks leaves the rounds, and its error waits for its own test. If that has
    run, the error is the running test's after all, so that none is lost.
    """

    def __init__(self, groups: Sequence[Sequence[Side]]) -> None:
        """The sides of a group are always up together."""
        self.groups = groups
        self.sides = tuple(dict.fromkeys(side for group in groups for side in group))
        self.broken: dict[Side, FabricbenchError] = {}
        self.unbuilt: set[Side] = set()
        """Those of the broken whose build failed."""
        self._tested: set[Side] = set()
        in_guest = any(side.connection.target.kernel for side in self.sides)
        free = GUEST_MIB if in_guest else available_mib()
        self._most_nodes = min(_MOST_NODES, free // _FREE_MIB_A_NODE)

    @property
    def is_heavy(self) -> bool:
        """Whether a round from new sandboxes takes many seconds to build."""
        return any(side.topology.is_slow_to_start or side.topology.counted for side in self.sides)

    @property
    def has_slow_rounds(self) -> bool:
        """Whether every round is slow. Containers start quickly in an engine that is kept."""
        return self.is_heavy and not all(map(_restarts_quickly, self.sides))

    def batches(self, sides: Collection[Side]) -> list[list[Side]]:
        """Those of `sides` that are whole, in sets that are up together."""
        batches: list[list[Side]] = []
        for group in self.groups:
            own = [side for side in group if side in sides and side not in self.broken]
            if batches and _can_stand_together([*batches[-1], *own], self._most_nodes):
                batches[-1] += own
            elif own:
                batches.append(own)
        return batches

    def report(self, faults: Mapping[Side, FabricbenchError], needed: Collection[Side]) -> None:
        """Note these faults, and raise any that is for the test which `needed` those sides."""
        self._tested |= {*needed}
        for side in faults.keys() & needed:
            if isinstance(faults[side], MissingPrerequisite):  # other metrics may do without
                raise faults[side]
        self.broken |= faults
        late = (k for k in faults if not isinstance(faults[k], MissingPrerequisite))
        for side in (*needed, *(each for each in late if each in self._tested)):
            if side in self.broken:
                raise self.broken[side]


def _can_stand_together(sides: Collection[Side], most_nodes: int) -> bool:
    topologies = [side.topology for side in sides]
    if any(each.needs_all_cores or each.is_slow_to_start for each in topologies):
        return False
    return sum(len(each.nodes) for each in topologies) <= most_nodes


def _restarts_quickly(side: Side) -> bool:
    topology = side.topology
    if topology.has_own_kernels or topology.counted:
        return False
    return not topology.is_slow_to_start or side.connection.keeps_residents_of(topology)
