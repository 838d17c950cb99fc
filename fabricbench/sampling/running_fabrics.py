"""The builds that are up. They stay after a round, so that a failure can be explained."""

from collections.abc import Collection

from fabricbench.environments import environment_of
from fabricbench.errors import FabricbenchError
from fabricbench.host.clock import clock
from fabricbench.sampling.budget import Budget
from fabricbench.sampling.protocol import Side
from fabricbench.sampling.rounds import shuffled
from fabricbench.target.builds import Build, kill, reap, retire, try_building
from fabricbench.target.connection import AgentConnection


class RunningFabrics:
    """Each side has at most one build up, and each build serves one repeat."""

    def __init__(self, connections: Collection[AgentConnection], budget: Budget) -> None:
        self.builds: dict[Side, Build] = {}
        self.are_sound = False
        """Nothing broke on these builds, so their sandboxes may serve again."""
        self._connections = connections
        self._budget = budget
        self._last_build_seconds = 0.0
        self._unused: set[Side] = set()

    def has_unused(self, sides: Collection[Side]) -> bool:
        return self._unused.issuperset(sides)

    def prepare(self, sides: Collection[Side]) -> dict[Side, FabricbenchError]:
        """Have an unused build of each side up, and return the errors of those that have none."""
        if self.has_unused(sides):
            return {}
        self._budget.require(self._last_build_seconds)
        start = clock.monotonic()
        # A preflight uses up the old side's build, while the new side's waits for its first repeat.
        topologies = {side.topology for side in sides}
        self._unused = {side for side in self._unused if side.topology in topologies}
        finished = [side for side in self.builds if side not in self._unused]
        if finished:
            self._end(finished)
            self._reboot_guests({side.connection for side in finished})

        self.are_sound = False  # in case this is interrupted
        started = {side: side.new_build() for side in shuffled(sides) if side not in self.builds}
        self.builds |= started
        errors = try_building(list(started.values()))
        faults = {side: errors[build] for side, build in started.items() if build in errors}
        kill([self.builds.pop(side) for side in faults])
        reap(self._connections)
        self._unused = set(self.builds)
        self.are_sound = True
        self._last_build_seconds = clock.monotonic() - start
        return faults

    def use(self, sides: Collection[Side]) -> dict[Side, Build]:
        """Return the builds of these sides, which will then serve no other repeat."""
        self._unused.difference_update(sides)
        self.are_sound = False
        return {side: build for side, build in self.builds.items() if side in sides}

    def tear_down(self, wait: bool = True) -> None:
        """End every build. Without `wait`, the target's next build waits for the daemons to go."""
        self._unused = set()
        self._end(list(self.builds))
        if wait:
            reap(self._connections)

    def _end(self, sides: Collection[Side]) -> None:
        builds = [self.builds.pop(side) for side in sides]
        if self.are_sound:
            retire(builds)
        else:
            kill(builds)

    def _reboot_guests(self, connections: Collection[AgentConnection]) -> None:
        """Stop the guests of a comparison whose boots differ. The next build starts them again."""
        if len(self._connections) == 1:
            return
        for connection in connections:
            if environment_of(connection.target).reboots_between_repeats:
                connection.stop()
