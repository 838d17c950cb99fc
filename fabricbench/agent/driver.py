"""The base class of drivers, and the order in which they build a fabric."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.place import Endpoint
from fabricbench.model.evidence import BridgeHits, CounterName, Fill, Setting


class Driver:
    """Builds some kinds of node or link, and reads their state.

    A build has six steps, from `create_nodes` to `verify`. Every driver does one step before any
    does the next. A new driver is made in the sandbox for each build, and what it makes there
    needs no clean-up.
    """

    def __init__(self, fabric: LiveFabric) -> None:
        self.fabric = fabric
        self.topology = fabric.topology

    def create_nodes(self) -> None:
        """Create namespaces, bridges, containers and the like."""

    def create_links(self) -> None:
        """Create the links between the nodes."""

    def attach(self) -> None:
        """Plug the links into the nodes."""

    def configure(self) -> None:
        """Set addresses, offloads and rules."""

    def start(self) -> None:
        """Do whatever needs a working network."""

    def verify(self) -> None:
        """Raise if the fabric is not what its topology says. The tune script comes after."""

    def dismantle(self) -> None:
        """Undo what would outlast the fabric's namespaces, in a sandbox that will serve again."""

    def versions(self) -> dict[str, str]:
        """Return the versions that the running daemons report, by product."""
        return {}

    def settings(self) -> dict[str, str]:
        """Return state that may explain a slowdown. Each key is a place, a space, and a name."""
        return {}

    def configuration(self) -> Iterator[Setting]:
        """Yield state that may explain a slowdown, and that has a structure or counts its hits."""
        yield from ()

    def counters(self) -> dict[str, float]:
        """Return a few running totals, whose rise is stored with each measurement."""
        return {}

    def make_cold(self) -> None:
        """Forget what traffic has taught the path: neighbours, MACs and cached flows."""

    def cache_misses(self) -> int:
        """Return how many packets so far have found no flow in a datapath's cache."""
        return 0

    def statistics(self) -> dict[CounterName, int]:
        """Return every running total. These are read only for a diagnosis."""
        return {}

    def fills(self) -> dict[CounterName, Fill]:
        """Return how full each table is that traffic adds entries to."""
        return {}

    def clues(self, ends: Sequence[Endpoint]) -> Iterator[str]:
        """Yield anything that may explain why no traffic passes between these ends."""
        yield from ()

    def rules_hit(self) -> Iterator[BridgeHits]:
        """Yield the OpenFlow rules that the traffic has hit so far, for each bridge."""
        yield from ()

    def list_rules(self) -> Iterator[str]:
        """Yield listings of the rules that decide what gets through, without their counts."""
        yield from ()

    def inventory(self, namespace: str) -> dict[str, int]:
        """Count what is really in a namespace, such as its flows, ports or firewall rules."""
        return {}


def build_with(drivers: Sequence[Driver]) -> None:
    """Take all the drivers through the six steps of a build, one step at a time."""
    for driver in drivers:
        driver.create_nodes()
    for driver in drivers:
        driver.create_links()
    for driver in drivers:
        driver.attach()
    for driver in drivers:
        driver.configure()
    for driver in drivers:
        driver.start()
    for driver in drivers:
        driver.verify()
