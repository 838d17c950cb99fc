"""The fabrics that share rounds: which are up together, and whose fault is whose."""

from collections.abc import Collection, Mapping, Sequence

from fabricbench.errors import FabricbenchError, MissingPrerequisite
from fabricbench.sampling.protocol import Side
from fabricbench.target.capacity import available_mib
from fabricbench.target.guest.machine import GUEST_MIB

_MOST_NODES_AT_ONCE = 200
_FREE_MIB_FOR_A_NODE = 9  # twice what those of the main job take


class FabricGroup:
    """The fabrics of several tests may share rounds, yet no test's outcome depends on another's.

    A fabric that breaks leaves the rounds, and its error waits for its own test. If that test has
    ended, the running test gets the error after all, so that none is lost.
    """

    def __init__(self, sets: Sequence[Sequence[Side]]) -> None:
        """The sides of one set are always up together."""
        self.sets = sets
        self.sides = tuple(dict.fromkeys(side for sides in sets for side in sides))
        self.broken: dict[Side, FabricbenchError] = {}
        self.unbuilt: set[Side] = set()
        """These broken sides failed while they were built, and not under traffic."""
        self._tested: set[Side] = set()
        is_in_a_guest = any(side.connection.target.kernel for side in self.sides)
        free_mib = GUEST_MIB if is_in_a_guest else available_mib()
        self._most_nodes = min(_MOST_NODES_AT_ONCE, free_mib // _FREE_MIB_FOR_A_NODE)

    @property
    def is_heavy(self) -> bool:
        """Whether a round in new sandboxes takes many seconds to build."""
        return any(side.topology.is_slow_to_start or side.topology.counted for side in self.sides)

    @property
    def has_slow_rounds(self) -> bool:
        """Whether every round is slow. Containers start quickly in an engine that is kept."""
        return not all(_restarts_quickly(side) for side in self.sides)

    def batches(self, sides: Collection[Side]) -> list[list[Side]]:
        """Divide those of `sides` that are not broken into batches that are up together."""
        batches: list[list[Side]] = []
        for together in self.sets:
            wanted = [side for side in together if side in sides and side not in self.broken]
            if batches and self._can_be_up_together([*batches[-1], *wanted]):
                batches[-1] += wanted
            elif wanted:
                batches.append(wanted)
        return batches

    def raise_if_broken(self, needed: Collection[Side]) -> None:
        """Raise the error of any side that the running test needs."""
        self._tested.update(needed)
        for side in needed:
            if side in self.broken:
                raise self.broken[side]

    def report(self, faults: Mapping[Side, FabricbenchError], needed: Collection[Side]) -> None:
        """Note these faults, and raise any that the running test must answer for."""
        self._tested.update(needed)
        for side, fault in faults.items():
            # The side is not marked as broken, since other metrics may do without the tool.
            if side in needed and isinstance(fault, MissingPrerequisite):
                raise fault
        self.broken.update(faults)
        self.raise_if_broken(needed)
        for side, fault in faults.items():
            if side in self._tested and not isinstance(fault, MissingPrerequisite):
                raise fault

    def _can_be_up_together(self, sides: Collection[Side]) -> bool:
        topologies = [side.topology for side in sides]
        if any(topology.needs_all_cores or topology.is_slow_to_start for topology in topologies):
            return False
        return sum(len(topology.nodes) for topology in topologies) <= self._most_nodes


def _restarts_quickly(side: Side) -> bool:
    topology = side.topology
    if topology.has_own_kernels or topology.counted:
        return False
    return not topology.is_slow_to_start or side.connection.keeps_residents_of(topology)
