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
        self._is_unused = False
        self.is_sound = False
        """Nothing broke on them, so their sandboxes may serve again."""

    def has_unused(self, sides: Collection[Side]) -> bool:
        return self._is_unused and self.builds.keys() >= set(sides)

    def prepare(self, sides: Collection[Side]) -> dict[Side, FabricbenchError]:
        """Have an unused build of each side up, and return the errors of those that have none."""
        if self.has_unused(sides):
            return {}
        self._budget.require(self._build_seconds)
        start = clock.monotonic()
        if self.builds:
            self.tear_down(wait=False)
            self._reboot_guests()
        self.is_sound = False  # should this be interrupted
        self.builds = {side: side.new_build() for side in shuffled(sides)}
        errors = try_building([*self.builds.values()])
        faults = {side: errors[build] for side, build in self.builds.items() if build in errors}
        kill([self.builds.pop(side) for side in faults])
        reap(self._connections)
        self._is_unused = self.is_sound = True
        self._build_seconds = clock.monotonic() - start
        return faults

    def use(self) -> dict[Side, Build]:
        self._is_unused = self.is_sound = False
        return self.builds

    def tear_down(self, wait: bool = True) -> None:
        """Unless we `wait` for the daemons to go, the target's next build or its end does."""
        ending, self.builds = list(self.builds.values()), {}
        (retire if self.is_sound else kill)(ending)
        if wait:
            reap(self._connections)

    def _reboot_guests(self) -> None:
        """On the wall clock, boots differ from one another, so a comparison must replicate them."""
        for each in self._connections:
            if len(self._connections) > 1 and each.target.kernel and each.target.clock == "wall":
                each.stop()
