"""The builds that are up. They stay after a round, so that a failure can be explained."""

from collections.abc import Collection

from fabricbench.errors import FabricbenchError
from fabricbench.host.clock import clock
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.rounds import shuffled
from fabricbench.target.builds import Build, kill, reap, retire, try_building
from fabricbench.target.connection import AgentConnection


class Stand:
    def __init__(self, connections: Collection[AgentConnection], budget: Budget) -> None:
        self.builds: dict[Side, Build] = {}
        self._connections, self._budget = connections, budget
        self._build_seconds = 0.0
        self._unused: set[Side] = set()
        self.is_sound = False
        """Nothing broke on them, so their sandboxes may serve again."""

    def has_unused(self, sides: Collection[Side]) -> bool:
        return self._unused.issuperset(sides)

    def prepare(self, sides: Collection[Side]) -> dict[Side, FabricbenchError]:
        """Have an unused build of each side up, and return the errors of those that have none."""
        if self.has_unused(sides):
            return {}
        self._budget.require(self._build_seconds)
        start = clock.monotonic()
        # A pilot takes one side of a fabric, and the other waits for its first sample.
        topologies = {side.topology for side in sides}
        self._unused = {side for side in self._unused if side.topology in topologies}
        if ending := [side for side in self.builds if side not in self._unused]:
            self._end(ending)
            self._reboot_guests({side.connection for side in ending})
        self.is_sound = False  # should this be interrupted
        new = {side: side.new_build() for side in shuffled(sides) if side not in self.builds}
        self.builds |= new
        errors = try_building([*new.values()])
        faults = {side: errors[build] for side, build in new.items() if build in errors}
        kill([self.builds.pop(side) for side in faults])
        reap(self._connections)
        self._unused, self.is_sound = set(self.builds), True
        self._build_seconds = clock.monotonic() - start
        return faults

    def use(self, sides: Collection[Side]) -> dict[Side, Build]:
        self._unused, self.is_sound = self._unused.difference(sides), False
        return {side: build for side, build in self.builds.items() if side in sides}

    def tear_down(self, wait: bool = True) -> None:
        """Unless we `wait` for the daemons to go, the target's next build or its end does."""
        self._unused = set()
        self._end(list(self.builds))
        if wait:
            reap(self._connections)

    def _end(self, sides: Collection[Side]) -> None:
        (retire if self.is_sound else kill)([self.builds.pop(side) for side in sides])

    def _reboot_guests(self, connections: Collection[AgentConnection]) -> None:
        """On the wall clock, boots differ from one another, so a comparison must replicate them."""
        for each in connections:
            if len(self._connections) > 1 and each.target.kernel and each.target.clock == "wall":
                each.stop()
