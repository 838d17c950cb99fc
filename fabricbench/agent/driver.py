"""What a driver is."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import BridgeHits, Fill, Named, Setting


class Driver:
    """Builds some kinds of node or link. Every driver does a step before any does the next.

    One is made in the sandbox for each build. What it makes there needs no clean-up.
    """

    def __init__(self, fabric: LiveFabric) -> None:
        self.fabric = fabric
        self.topology = fabric.topology

    def create_nodes(self) -> None:
        pass

    def create_links(self) -> None:
        pass

    def attach(self) -> None:
        """Plug the links into the nodes."""

    def configure(self) -> None:
        """Addresses, offloads and rules."""

    def start(self) -> None:
        """Whatever needs a working network."""

    def verify(self) -> None:
        """Raise if the fabric is not what its topology says. The tune script comes after."""

    def dismantle(self) -> None:
        """Undo what would outlast the fabric's namespaces, in a sandbox that will serve again."""

    def versions(self) -> dict[str, str]:
        """What the running daemons report."""
        return {}

    def settings(self) -> dict[str, str]:
        """The state that may explain a slowdown. Each key is a place, a space, and a name."""
        return {}

    def configuration(self) -> Iterator[Setting]:
        """As `settings`, for state that has a structure or counts its hits."""
        yield from ()

    def counters(self) -> dict[str, float]:
        """A few running totals that are stored with each measurement."""
        return {}

    def make_cold(self) -> None:
        """Forget what traffic has taught the path: neighbours, MACs and cached flows."""

    def cache_misses(self) -> int:
        """The packets so far for which a datapath had no flow."""
        return 0

    def statistics(self) -> dict[Named, int]:
        """Every running total. These are read only for a diagnosis."""
        return {}

    def fills(self) -> dict[Named, Fill]:
        """How full the tables are that traffic fills."""
        return {}

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        """What may explain dead traffic between those ends."""
        yield from ()

    def rules_hit(self) -> Iterator[BridgeHits]:
        """By the traffic so far."""
        yield from ()

    def inventory(self, namespace: str) -> dict[str, int]:
        """What is really there."""
        return {}


def build_with(drivers: Sequence[Driver]) -> None:
    steps = [
        (each.create_nodes, each.create_links, each.attach, each.configure, each.start, each.verify)
        for each in drivers
    ]
    for of_every_driver in zip(*steps, strict=True):
        for step in of_every_driver:
            step()
