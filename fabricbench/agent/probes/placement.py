"""What an environment adds to the usual placement of a fabric's threads."""

from contextlib import AbstractContextManager, nullcontext

from fabricbench.agent.fabric import LiveFabric
from fabricbench.agent.probes import scheduling
from fabricbench.agent.program import Task
from fabricbench.environments import environment_of
from fabricbench.environments.instruction_clock import InstructionClock
from fabricbench.model.workloads import Load


class Placement:
    """The wall clock and remote ends add nothing, so the fair scheduler orders what is left.

    An `item` is what a flow counts: "byte", "packet", "exchange", "ping" and so on.
    """

    def __init__(self, fabric: LiveFabric) -> None:
        self._fabric = fabric

    def needs_core_to_itself(self, load: Load, item: str) -> bool:
        """Tell whether nothing else may run on a flow's core unless the flow waits."""
        return False

    def put_off_housekeeping(self, item: str) -> None:
        """Keep the daemons' periodic work out of a single-core flow that has been placed."""

    def order_switch(self, workers: Task) -> None:
        """Fix the order in which a switch's threads run during an operation."""

    def release_switch(self, workers: Task) -> None:
        """Undo `order_switch`."""

    def running_a_client(self) -> AbstractContextManager[None]:
        """Return the context in which an operation runs a tool that talks to the switch."""
        return nullcontext()


class OrderedPlacement(Placement):
    """The instruction clock has one core, and all that runs on it gets a fixed order.

    The moments at which the fair scheduler happens to switch between a flow's ends, or to a
    daemon's housekeeping, would otherwise move an unconstrained flow by a third.
    """

    def needs_core_to_itself(self, load: Load, item: str) -> bool:
        if not self._orders_flows:
            return False
        # Housekeeping would be the whole tail of so few exchanges. Bystanders are meant to be
        # felt, however, so beside them the exchanges get no priority.
        has_tail = item == "exchange" and not self._fabric.bystanders
        return load.form != "quiet" or has_tail

    def put_off_housekeeping(self, item: str) -> None:
        if self._orders_flows and item != "ping":  # pings are there to feel the housekeeping
            scheduling.put_off_housekeeping(self._fabric.switches, self._fabric.slow_paths)

    def order_switch(self, workers: Task) -> None:
        scheduling.order_a_switch([workers], self._fabric.slow_paths)

    def release_switch(self, workers: Task) -> None:
        scheduling.release([workers, *self._fabric.slow_paths])

    def running_a_client(self) -> AbstractContextManager[None]:
        return scheduling.ahead_of_daemons()

    @property
    def _orders_flows(self) -> bool:
        """Whether the kernel forwards a flow within its sender's calls, so it needs no daemon."""
        fabric = self._fabric
        return fabric.target.datapath == "kernel" and not fabric.topology.needs_all_cores


def placement_of(fabric: LiveFabric) -> Placement:
    """Return the placement that suits a fabric's environment. Only this function chooses it."""
    if isinstance(environment_of(fabric.target), InstructionClock):
        return OrderedPlacement(fabric)
    return Placement(fabric)
